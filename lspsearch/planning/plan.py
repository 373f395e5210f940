"""A study with everything checked and decided, short of running it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from lspsearch.config.settings import Size
from lspsearch.data.cache import Cache
from lspsearch.data.source import Source
from lspsearch.executors import jobs
from lspsearch.executors.pool import Pool
from lspsearch.keys import content_key
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.config import StudyFile
from lspsearch.profiling import counts
from lspsearch.profiling.costs import Bench
from lspsearch.storage.link import Link, cost_keys
from lspsearch.training.recipe import NUMERICS, Compute, Recipe, Trained, Trunk


@dataclass
class Plan:
    study: StudyFile
    pool: Pool
    space: dict[str, Any]
    """What must not change about the space."""
    base: Candidate
    """An ablation's baseline, or the defaults of a search's space."""
    source: Source
    bench: Bench
    compute: Compute
    batch_pixels: int
    """Of the largest batch that it trains on."""
    caches: dict[Size, Cache]

    def adopt(self, stored: dict[str, Any]) -> None:
        """Keeps the threads and precision that a stored study was created with, unless the file sets them."""
        training = self.study.settings.training
        if stored["training"]["device"] == self.compute.device:
            precision = stored["training"]["precision"] if training.precision == "auto" else training.precision
            self.compute = Compute(self.compute.device, precision, training.threads or stored["training"]["threads"])

    def definition(self) -> dict[str, Any]:
        """What must not change during a study's life. A search's budget and an ablation's variants may."""
        settings, source = self.study.settings, self.source
        definition = {
            "kind": "ablation" if settings.ablation else "search",
            "space": self.space,
            "data": {
                "format": source.format,
                "grouping": source.grouping,
                "intensity": source.intensity,
                "fingerprint": source.fingerprint,
                "classes": source.classes,
                "images": {name: len(split.pairs) for name, split in source.splits.items()},
                "size": [str(size) for size in sorted(set(settings.data.size))],
            },
            "training": self.recipe(self.base).model_dump() | asdict(self.compute) | {"numerics": NUMERICS},
            "profile": asdict(self.bench) | {"input": settings.profile.model_dump()["input"]},
            "objectives": settings.objectives,
            "limits": settings.limits.model_dump(exclude_none=True),
            "seed": settings.seed,
        }
        return json.loads(json.dumps(definition, default=str))

    def input(self, candidate: Candidate) -> Size:
        """The size at which its costs are taken."""
        return self.study.settings.profile.size_for(candidate.size)

    def gflops(self, candidate: Candidate) -> float:
        return counts.gflops(candidate.architecture, len(self.source.classes), self.input(candidate))

    def recipe(self, candidate: Candidate) -> Recipe:
        steps = candidate.training.trunk_steps or 2 * self.base.training.steps
        explicit = candidate.trained_with(trunk_stages=candidate.frozen_stages(self.base), trunk_steps=steps)
        return explicit.training.resolved(self.source.classes)

    def trunk(self, candidate: Candidate) -> Candidate | None:
        """The training that it starts from, if any."""
        if candidate.training.protocol != "trunk":
            return None
        network, steps = (
            self.base.architecture.trunk(candidate.frozen_stages(self.base)),
            self.recipe(candidate).trunk_steps,
        )
        base = replace(self.base, architecture=network, size=candidate.size, seed=candidate.seed)
        aux_loss = base.training.aux_loss[-len(network.stages) :]
        return base.trained_with(protocol="scratch", steps=steps, crop=candidate.crop, aux_loss=aux_loss)

    def job(self, candidate: Candidate, weights: bytes | None = None) -> partial[Trained]:
        """Its training, given its trunk's weights if it has one."""
        trunk = self.trunk(candidate)
        start = Trunk(trunk.architecture, weights) if trunk and weights else None
        inputs = (self.caches[candidate.size], self.recipe(candidate), self.compute, candidate.seed, start)
        return partial(jobs.train, candidate.architecture, *inputs)

    def training_settings(self, candidate: Candidate) -> dict[str, Any]:
        """With the architecture and the seed, all that decides a training's result."""
        trunk = self.trunk(candidate)
        return {
            "data": self.source.fingerprint,
            "size": str(candidate.size),
            "recipe": self.recipe(candidate).model_dump() | {"crop": str(candidate.crop)},
            "trunk": trunk and self.link(trunk).protocol,
            "compute": asdict(self.compute),
            "numerics": NUMERICS,
        }

    def link(self, candidate: Candidate) -> Link:
        architecture, size = candidate.identity
        counted, timing = cost_keys(architecture, self.input(candidate), len(self.source.classes), self.bench.key)
        protocol = content_key(architecture, self.training_settings(candidate))
        return Link(architecture, size, counted, timing, protocol, content_key(protocol, candidate.seed))
