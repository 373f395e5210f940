"""A study with everything checked and decided, short of running it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from lspsearch.config.settings import Size
from lspsearch.data.cache import Cache, prepare
from lspsearch.data.checking import check
from lspsearch.data.layouts import Layout
from lspsearch.data.source import Source
from lspsearch.keys import content_key
from lspsearch.profiling import latency
from lspsearch.profiling.costs import Bench
from lspsearch.progress import Progress
from lspsearch.storage.link import Link
from lspsearch.study.candidates import Candidate, Candidates
from lspsearch.study.config import StudyFile
from lspsearch.study.limits import Screen
from lspsearch.study.resources import compute_for, workers_for
from lspsearch.training.recipe import NUMERICS, Compute, Recipe


@dataclass
class Plan:
    study: StudyFile
    candidates: Candidates
    source: Source
    recipe: Recipe
    screen: Screen
    bench: Bench
    small: Candidate
    """A network within the limits."""
    compute: Compute
    caches: dict[Size, Cache]

    def adopt(self, stored: dict[str, Any]) -> None:
        """Keeps the threads and precision that a stored study was created with, unless the file sets them."""
        training = self.study.settings.training
        if stored["training"]["device"] == self.compute.device:
            precision = stored["training"]["precision"] if training.precision == "auto" else training.precision
            self.compute = Compute(self.compute.device, precision, training.threads or stored["training"]["threads"])

    def workers(self) -> int:
        return workers_for(self.study.settings.training, self.candidates.sizes, self.compute)

    def definition(self) -> dict[str, Any]:
        """What must not change during a study's life. The sampler, budget and baselines may."""
        settings, source = self.study.settings, self.source
        definition = {
            "space": self.candidates.space.as_data(),
            "data": {
                "format": source.format,
                "grouping": source.grouping,
                "intensity": source.intensity,
                "fingerprint": source.fingerprint,
                "classes": source.classes,
                "images": {name: len(split.pairs) for name, split in source.splits.items()},
                "size": [str(size) for size in self.candidates.sizes],
            },
            "training": self.recipe.model_dump() | asdict(self.compute) | {"numerics": NUMERICS},
            "profile": asdict(self.bench) | {"input": settings.profile.model_dump()["input"]},
            "objectives": settings.objectives,
            "limits": settings.limits.model_dump(exclude_none=True),
            "seed": settings.seed,
        }
        return json.loads(json.dumps(definition, default=str))

    def training_settings(self, candidate: Candidate) -> dict[str, Any]:
        """With the architecture and the seed, all that decides a training's result."""
        return {
            "data": self.source.fingerprint,
            "size": str(candidate.size),
            "recipe": self.recipe.model_dump() | {"crop": str(self.recipe.crop_for(candidate.size))},
            "compute": asdict(self.compute),
            "numerics": NUMERICS,
        }

    def link(self, candidate: Candidate) -> Link:
        architecture, size = candidate.identity
        counts = content_key(architecture, self.screen.input(candidate), len(self.source.classes))
        protocol = content_key(architecture, self.training_settings(candidate))
        timing, training = content_key(counts, self.bench.key), content_key(protocol, self.study.settings.seed)
        return Link(architecture, size, counts, timing, protocol, training)


def make_plan(study: StudyFile, candidates: Candidates, layout: Layout, progress: Progress) -> Plan:
    settings, root = study.settings, study.root
    compute = compute_for(settings.training, candidates.sizes, root.at("training"))
    bench = latency.bench_for(settings.profile, root.at("profile"))
    # What cannot be met with two classes cannot be met with more, so it is refused before the data is read.
    Screen(study, candidates, 2).small_network(bench)
    source = check(layout, settings.data, root.at("data"), progress)
    screen = Screen(study, candidates, len(source.classes))
    small = screen.small_network(bench)
    caches = {size: prepare(source, size, progress) for size in candidates.sizes}
    return Plan(
        study, candidates, source, settings.training.resolved(source.classes), screen, bench, small, compute, caches
    )


def differences(stored: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(stored, list) and isinstance(new, list) and len(stored) == len(new) and key.startswith("space.net"):
        stored, new = dict(enumerate(stored)), dict(enumerate(new))
    if isinstance(stored, dict) and isinstance(new, dict):
        for name in stored | new:
            yield from differences(stored.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif stored != new:
        was, now = ("not set" if value is None else json.dumps(value)[:100] for value in (stored, new))
        yield f"{key}: was {was}, now {now}"
