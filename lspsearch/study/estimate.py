"""What a dry run finds: the space's size, its range of costs, and how long the study would take."""

import statistics
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

from lspsearch.errors import TrialFailure, UserError
from lspsearch.executors import jobs
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.config import CONFIRMING_SHARE
from lspsearch.planning.kinds import AblationPlan, AnyPlan, SearchPlan
from lspsearch.planning.plan import Plan
from lspsearch.profiling import counts
from lspsearch.storage.database import Database
from lspsearch.storage.studies import StoredStudy
from lspsearch.study.ledger import Ledger
from lspsearch.training.recipe import Trained

_SAMPLE = 24
_TRIAL_STEPS = 10
_TYPICAL_FRONT = 8


@dataclass(frozen=True)
class Estimate:
    networks: int
    """In a search's space, or an ablation's variants with its baseline."""
    exact: bool
    """Whether `networks` was counted or estimated."""
    sampled: int
    within_limits: int
    """Of those sampled, by parameters and GFLOPs."""
    costs: dict[str, tuple[float, float]]
    """The lowest and highest of each cost in the sample."""
    latency_limit_ms: float | None
    trials_left: int
    trainings_left: int
    """With the baselines and every seed."""
    workers: int
    seconds: float


def estimate(plan: AnyPlan, database: Database | None, stored: StoredStudy | None) -> Estimate:
    """Profiles a few networks and trains them for a few steps. Nothing is stored."""
    workers = plan.pool.trainers
    try:
        return _ablation(plan, workers, database) if isinstance(plan, AblationPlan) else _search(plan, workers, stored)
    except TrialFailure as failure:
        raise UserError(f"a network failed in the dry run: {failure}") from None


def _search(plan: SearchPlan, workers: int, stored: StoredStudy | None) -> Estimate:
    search, screen, baselines = plan.search, plan.screen, len(plan.candidates.baselines)
    networks, exact = plan.candidates.size()
    drawn = plan.candidates.corners() + plan.candidates.sample()[:_SAMPLE]
    sample = sorted({candidate.identity: candidate for candidate in drawn}.values(), key=plan.gflops)
    allowed = [candidate for candidate in sample if screen.excess(candidate) <= 0]
    costs, profile_s = _costs(plan, sample)
    each_s, trunk_s = _training_s(plan, allowed or [plan.small])
    each_s /= workers
    done = sum(trial.state in ("COMPLETE", "FAIL") for trial in stored.trials.all()) if stored else 0
    left = max(0, min(search.trials or networks, networks) - done)
    fresh = search.confirm * (min(_TYPICAL_FRONT, left) + (0 if done else baselines))
    others = 0 if done else baselines
    if search.time:
        time_s = max(0, search.time - (stored.elapsed_s if stored else 0))
        fresh = min(fresh, int(CONFIRMING_SHARE * time_s / each_s))
        left = min(left, max(not done, int((time_s - fresh * each_s) / (each_s + profile_s)) - others))
    seconds = (left + others) * (each_s + profile_s) + fresh * each_s
    seconds += 0 if done else trunk_s * (1 + search.confirm / workers)
    limit_ms, trainings = plan.study.settings.limits.latency_ms, left + others + fresh
    return Estimate(networks, exact, len(sample), len(allowed), costs, limit_ms, left, trainings, workers, seconds)


def _ablation(plan: AblationPlan, workers: int, database: Database | None) -> Estimate:
    design, variants = plan.design()

    def is_left(candidate: Candidate) -> bool:
        return not database or "miou" not in Ledger(plan, database).measured(plan.link(candidate))

    left = [[one for n in range(design.seeds) if is_left(one := variant.later(n))] for variant in variants]
    trainings = sorted((one for seeds in left for one in seeds), key=plan.gflops)
    costs, profile_s = _costs(plan, sorted(variants, key=plan.gflops))
    each_s, trunk_s = _training_s(plan, trainings) if trainings else (0, 0)
    trials = sum(map(bool, left)) if design.seeds else len(variants)
    seconds = (len(trainings) * each_s + max(map(len, left)) * trunk_s) / workers + trials * profile_s
    count = len(variants)
    return Estimate(count, True, count, count, costs, None, trials, len(trainings), workers, seconds)


def _costs(plan: Plan, by_gflops: list[Candidate]) -> tuple[dict[str, tuple[float, float]], float]:
    """The range of each cost, and how long one profiling takes."""
    classes, latencies = len(plan.source.classes), []
    for candidate in (by_gflops[0], by_gflops[-1]):
        start = time.monotonic()
        job = partial(jobs.profile, candidate.architecture, classes, plan.input(candidate), plan.bench)
        latencies.append(plan.pool.ask("target", job)[1].median_ms)
        profile_s = time.monotonic() - start
    costs: dict[str, list[float]] = {
        "params": [counts.params(candidate.architecture, classes) for candidate in by_gflops],
        "gflops": list(map(plan.gflops, by_gflops)),
        "latency_ms": latencies,
    }
    return {name: (min(values), max(values)) for name, values in costs.items()}, profile_s


def _training_s(plan: Plan, by_gflops: list[Candidate]) -> tuple[float, float]:
    """How long a typical training takes, and how long a trunk does."""

    def timed(candidate: Candidate, trunk: bytes | None = None) -> Trained:
        return plan.pool.ask("train", plan.job(candidate.trained_with(steps=_TRIAL_STEPS), trunk))

    # Each worker takes an opening once, for all the networks that share it.
    alike = Counter((one.architecture.opening(), one.training, one.size, one.seed) for one in by_gflops)
    spared = sum(max(0, count - plan.pool.trainers) for count in alike.values()) / len(by_gflops)
    steps = statistics.fmean(candidate.training.steps for candidate in by_gflops)
    seconds, trunk_s = [], 0.0
    for share in (1 / 6, 1 / 2, 5 / 6):
        candidate, weights = by_gflops[int(share * len(by_gflops))], None
        if trunk := plan.trunk(candidate):
            trained = timed(trunk)
            trunk_s, weights = trained.step_s * trunk.training.steps + trained.scoring_s, trained.weights
        trained = timed(candidate, weights)
        seconds.append(trained.step_s * steps * (1 - spared * trained.opening_share) + trained.scoring_s)
    return statistics.fmean(seconds), trunk_s
