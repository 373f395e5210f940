"""Trains a sample of a study's networks briefly in several ways, and twice at length."""

import itertools
import math
import random
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lspsearch.analysis.calibration import Calibration, Reference, Tried, assess, conclude
from lspsearch.analysis.verdicts import family_size
from lspsearch.config.files import argument
from lspsearch.config.settings import Size
from lspsearch.data.cache import prepare
from lspsearch.errors import UserError
from lspsearch.planning.candidate import Candidate, check_training
from lspsearch.planning.kinds import AblationPlan, AnyPlan, SearchPlan
from lspsearch.planning.resources import batch_pixels
from lspsearch.progress import Progress
from lspsearch.storage import schema
from lspsearch.storage.database import Database, Record
from lspsearch.study import lookup, resuming, runner
from lspsearch.study.driver import Task

_FACTORS = (0.5, 1, 2)
_NOISE_DF, _MOST_SEEDS = 10, 4
_COMPARISONS = 8
# The long runs have seeds of their own. With the short runs' seed they would share its luck, and agree too well.
_LONG_SEEDS = (1000, 1001)


@dataclass(frozen=True)
class _Way:
    factor: float
    protocol: str

    def of(self, network: Candidate) -> Candidate:
        return network.trained_with(steps=math.ceil(network.training.steps * self.factor), protocol=self.protocol)


@dataclass(frozen=True)
class _Network:
    """All the trainings of one network."""

    long: list[Candidate]
    short: dict[_Way, list[Candidate]]
    """Like `long`, one for each seed."""

    def trainings(self) -> list[Candidate]:
        return [*self.long, *itertools.chain.from_iterable(self.short.values())]


def calibrate(plan: AnyPlan, count: int, longer: int, workers: int | None, progress: Progress) -> Calibration:
    with Database(lookup.location(plan.study), create=True) as database:
        resuming.adopt(plan, database)
        sample = _sample(plan, count)
        ways, remarks = _ways(plan, sample)
        seeds = min(_MOST_SEEDS, 1 + math.ceil(_NOISE_DF / (len(sample) - 1)))
        networks = [
            _Network(
                [_long(plan, one, longer).later(seed) for seed in _LONG_SEEDS],
                {way: [way.of(one).later(seed) for seed in range(seeds if n <= _NOISE_DF else 1)] for way in ways},
            )
            for n, one in enumerate(sample)
        ]
        failures = _train(plan, database, networks, workers, progress)
        networks = [one for n, one in enumerate(networks) if str(n) not in failures]
        repeated = [one for one in networks if len(one.short[ways[0]]) > 1]
        if failures:
            remarks.append(f"{len(sample) - len(networks)} of {len(sample)} networks failed: {min(failures.values())}.")
            if len(repeated) < 2:
                raise UserError(remarks[-1])
        stored, (comparisons, family, per_trunk) = _Stored(plan, database), _usage(plan)
        references = [stored.reference(one.long) for one in networks]
        options = [
            assess(
                stored.tried(way, [one.short[way][0] for one in networks], per_trunk),
                np.array([stored.miou(one.short[way]) for one in repeated]),
                references,
                comparisons,
                family,
            )
            for way in ways
        ]
    sizes = " or ".join(map(str, sorted({one.long[0].size for one in networks})))
    return conclude(options, references, comparisons, longer * plan.base.training.steps, sizes, remarks)


def _train(
    plan: AnyPlan, database: Database, networks: list[_Network], workers: int | None, progress: Progress
) -> dict[str, str]:
    long = [network.long[0] for network in networks]
    plan.caches |= {size: prepare(plan.source, size, progress) for size in {one.size for one in long}}
    plan.batch_pixels = max(plan.batch_pixels, *(batch_pixels(one.training, one.size) for one in long))
    tasks = [
        Task(
            f"network {n}, {run.training.steps} steps, seed {run.seed}",
            run,
            plan.link(run),
            series=str(n),
            to_time=False,
        )
        for n, network in enumerate(networks)
        for run in network.trainings()
    ]
    trials = sum(task.candidate.training.steps for task in tasks) / plan.base.training.steps
    progress.note(
        f"Calibrating {plan.study.name} on {len(networks)} networks: {len(tasks)} trainings, with the steps of "
        f"{trials:.0f} trials{'. So few networks will show the noise, but not the ranking.' * (len(networks) < 5)}"
    )
    return runner.train_all(plan, database, tasks, workers, progress)


def _sample(plan: AnyPlan, count: int) -> list[Candidate]:
    """An ablation's variants, or a random sample of the space within its limits on params and GFLOPs."""
    drawn = plan.design()[1] if isinstance(plan, AblationPlan) else plan.candidates.sample()
    drawn = list({plan.link(one).training: one for one in drawn}.values())
    random.Random(f"calibrate {plan.study.settings.seed}").shuffle(drawn)
    allowed = (one for one in drawn if isinstance(plan, AblationPlan) or plan.screen.excess(one) <= 0)
    networks = list(itertools.islice(allowed, count))
    if len(networks) < 2:
        raise plan.study.root.at("space").error("calibrate ranks networks, and found fewer than two within the limits")
    return networks


def _ways(plan: AnyPlan, networks: list[Candidate]) -> tuple[list[_Way], list[str]]:
    ways = [_Way(factor, "scratch") for factor in _FACTORS]
    try:
        for network in networks:
            check_training(network.trained_with(protocol="trunk"), plan.base, argument(""), "one of these")
    except UserError as error:
        return ways, [f"A trunk was not tried: {str(error).partition(': ')[2]}"]
    return ways + [_Way(factor, "trunk") for factor in _FACTORS], []


def _long(plan: AnyPlan, network: Candidate, longer: int) -> Candidate:
    """Every block from its first step, at the size that will ship, with a crop that covers the same share of it."""
    size = plan.input(network)
    crop = Size(*(cut * new // old for cut, new, old in zip(network.crop, size, network.size, strict=True)))
    return replace(_Way(longer, "scratch").of(network), size=size).trained_with(crop=crop, delay=0)


def _usage(plan: AnyPlan) -> tuple[int, int, int]:
    """The comparisons that the study makes, the questions that it asks, and the trainings that share a trunk."""
    if isinstance(plan, SearchPlan):
        return _COMPARISONS, _COMPARISONS, plan.search.trials or 40
    design, _ = plan.design()
    return len(design.variants) - 1, family_size(design), len(design.variants)


class _Stored:
    def __init__(self, plan: AnyPlan, database: Database) -> None:
        self.plan, self.database = plan, database

    def miou(self, candidates: Iterable[Candidate]) -> list[float]:
        return [self._record(candidate)["miou"] for candidate in candidates]

    def reference(self, long: list[Candidate]) -> Reference:
        first = long[0]
        return Reference(first.architecture.digest, dict(first.parameters), self.plan.gflops(first), self.miou(long))

    def tried(self, way: _Way, runs: list[Candidate], per_trunk: int) -> Tried:
        plan, recipe = self.plan, self.plan.recipe(way.of(self.plan.base))
        changes = [f"training.steps={recipe.steps}", f"training.protocol={recipe.protocol}"]
        seconds = statistics.fmean(map(self._seconds, runs))
        if trunk := plan.trunk(runs[0]):
            changes.append(f"training.trunk_steps={recipe.trunk_steps}")
            seconds += self._seconds(trunk) / per_trunk
        own = way == _Way(1, plan.base.training.protocol)
        return Tried(recipe.steps, recipe.protocol, own, changes, seconds, self.miou(runs))

    def _seconds(self, candidate: Candidate) -> float:
        record = self._record(candidate)
        return record["step_s"] * candidate.training.steps + record["scoring_s"]

    def _record(self, candidate: Candidate) -> Record:
        record = self.database.get(schema.trainings, self.plan.link(candidate).training)
        assert record
        return record
