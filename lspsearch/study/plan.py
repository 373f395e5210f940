"""A study with everything checked and decided, short of running it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from lspsearch import devices, machine
from lspsearch.config.settings import Size
from lspsearch.data.cache import Cache, prepare
from lspsearch.data.source import Source
from lspsearch.keys import content_key
from lspsearch.profiling import latency
from lspsearch.profiling.costs import Bench
from lspsearch.storage.link import Link
from lspsearch.study.candidates import Candidate, Candidates
from lspsearch.study.config import StudyFile
from lspsearch.study.limits import Screen
from lspsearch.training.recipe import NUMERICS, Compute

_MAX_WORKERS = 16
# A worker's memory: torch itself, and the activations of a large preset for each pixel of a batch.
_WORKER_BYTES, _BYTES_PER_PIXEL = 500e6, 4000


@dataclass
class Plan:
    study: StudyFile
    candidates: Candidates
    source: Source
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
        if self.compute.device == "cuda":
            return 1
        return max(1, min(_workers_that_fit(self.study), machine.cores() // self.compute.threads))

    def definition(self) -> dict[str, Any]:
        """What must not change during a study's life. The sampler, budget and baselines may."""
        settings, source = self.study.settings, self.source
        definition = {
            "space": self.candidates.space.as_data(),
            "data": {
                "name": source.name,
                "fingerprint": source.fingerprint,
                "classes": source.classes,
                "images": {"train": len(source.train), "val": len(source.val)},
                "size": [str(size) for size in self.candidates.sizes],
            },
            "training": settings.training.resolved().model_dump() | asdict(self.compute) | {"numerics": NUMERICS},
            "profile": asdict(self.bench) | {"input": settings.profile.model_dump()["input"]},
            "objectives": settings.objectives,
            "limits": settings.limits.model_dump(exclude_none=True),
            "seed": settings.seed,
        }
        return json.loads(json.dumps(definition, default=str))

    def training_settings(self, candidate: Candidate) -> dict[str, Any]:
        """With the architecture and the seed, all that decides a training's result."""
        recipe = self.study.settings.training.resolved()
        return {
            "data": self.source.fingerprint,
            "size": str(candidate.size),
            "recipe": recipe.model_dump() | {"crop": str(recipe.crop_for(candidate.size))},
            "compute": asdict(self.compute),
            "numerics": NUMERICS,
        }

    def link(self, candidate: Candidate) -> Link:
        architecture, size = candidate.identity
        counts = content_key(architecture, self.screen.input(candidate), len(self.source.classes))
        protocol = content_key(architecture, self.training_settings(candidate))
        timing, training = content_key(counts, self.bench.key), content_key(protocol, self.study.settings.seed)
        return Link(architecture, size, counts, timing, protocol, training)


def make_plan(study: StudyFile, candidates: Candidates, source: Source) -> Plan:
    training = study.settings.training
    device = devices.choose(training.device, study.root.at("training", "device"))
    precision = devices.training_precision(device) if training.precision == "auto" else training.precision
    # Threads change a training's result, so they follow from the machine and not from --workers.
    threads = training.threads or (1 if device == "cuda" else machine.cores() // _workers_that_fit(study))
    bench = latency.bench_for(study.settings.profile, study.root.at("profile"))
    screen = Screen(study, candidates, len(source.classes))
    small = screen.small_network(bench)
    caches = {size: prepare(source, size) for size in candidates.sizes}
    return Plan(study, candidates, source, screen, bench, small, Compute(device, precision, threads), caches)


def differences(stored: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(stored, list) and isinstance(new, list) and len(stored) == len(new) and key.startswith("space.net"):
        stored, new = dict(enumerate(stored)), dict(enumerate(new))
    if isinstance(stored, dict) and isinstance(new, dict):
        for name in stored | new:
            yield from differences(stored.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif stored != new:
        was, now = ("not set" if value is None else json.dumps(value)[:100] for value in (stored, new))
        yield f"{key}: was {was}, now {now}"


def _workers_that_fit(study: StudyFile) -> int:
    training = study.settings.training
    pixels = max(crop.height * crop.width for crop in map(training.crop_for, study.settings.data.size))
    needed = _WORKER_BYTES + _BYTES_PER_PIXEL * training.batch * pixels
    return max(1, min(_MAX_WORKERS, machine.cores(), int(0.8 * machine.memory_bytes() / needed)))
