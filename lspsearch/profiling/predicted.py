"""Latency as the sum of a network's parts, each timed once. It screens candidates, and is never reported."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from lspsearch import devices, gate
from lspsearch.config.settings import Size
from lspsearch.errors import TrialFailure
from lspsearch.profiling import latency
from lspsearch.profiling.costs import Bench
from lspsearch.profiling.folding import fold
from lspsearch.profiling.parts import Part, parts
from lspsearch.space.architecture import Architecture

_TOGETHER = 12
_TURNS, _SLOW_MS = 4, 1000


class Predictor:
    def __init__(self, classes: int, bench: Bench) -> None:
        """ONNX Runtime fuses across parts, and exporting each would take minutes, so torch stands in for it."""
        self.classes, self.bench = classes, bench
        if bench.provider:
            device = "cuda" if bench.device == "cuda" and torch.cuda.is_available() else "cpu"
            self.bench = replace(bench, device=device, runtime="torch", precision="fp32")
        self.shares: dict[Part, float] = {}
        """Each part's time over the reference network's."""

    def ratios(self, networks: Sequence[tuple[Architecture, Size]]) -> list[float]:
        """What each one's Timing would have as its ratio. Infinite for one that does not fit in memory."""
        each = [list(parts(architecture, self.classes, size)) for architecture, size in networks]
        if new := list(dict.fromkeys(part for own in each for part in own if part not in self.shares)):
            with gate.alone(), devices.threads(self.bench.threads), torch.random.fork_rng(devices=[]):
                for size, alike in itertools.groupby(sorted(new, key=lambda part: part.size), lambda part: part.size):
                    while group := list(itertools.islice(alike, _TOGETHER)):
                        self._time(group, size)
        return [sum(map(self.shares.__getitem__, own)) for own in each]

    def _time(self, group: list[Part], size: Size) -> None:
        """The parts take turns, so that each finds the processor's caches as it would inside a network."""
        try:
            with devices.memory_failures("timing"):
                passes = [latency.reference(size, self.bench), *map(self._deployed, group)]
                warming_ms = sum(run() for run in passes)
                turns = [[run() for run in passes] for _ in range(1 if warming_ms > _SLOW_MS else _TURNS)]
        except TrialFailure:
            for part in group:
                self.shares[part] = math.inf
                if len(group) > 1:
                    self._time([part], size)
            return
        reference, *times = map(min, zip(*turns, strict=True))
        self.shares.update(zip(group, (time / reference for time in times), strict=True))

    def _deployed(self, part: Part) -> latency.Pass:
        fold(module := part.build())
        return latency.timed(module, part.shapes(batch=1), self.bench)
