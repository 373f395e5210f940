"""Latency as the sum of a network's parts, each timed once. It screens candidates, and is never reported."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from lspsearch import devices, gate, pulse
from lspsearch.config.settings import Size
from lspsearch.errors import TrialFailure
from lspsearch.profiling import latency
from lspsearch.profiling.costs import Bench
from lspsearch.profiling.folding import fold
from lspsearch.profiling.parts import Part, parts
from lspsearch.space.architecture import Architecture

_TOGETHER = 12
_TURNS, _SLOW_MS = 4, 1000


Shares = dict[Part, float]
"""Each part's time over the reference network's."""


def timed(new: list[Part], bench: Bench) -> Shares:
    """ONNX Runtime fuses across parts, and exporting each would take minutes, so torch stands in for it."""
    if bench.provider:
        device = "cuda" if bench.device == "cuda" and torch.cuda.is_available() else "cpu"
        bench = replace(bench, device=device, runtime="torch", precision="fp32")
    shares: Shares = {}
    with gate.alone(), devices.threads(bench.threads), torch.random.fork_rng(devices=[]):
        for size, alike in itertools.groupby(sorted(new, key=lambda part: part.size), lambda part: part.size):
            for group in itertools.batched(alike, _TOGETHER):
                pulse.beat()
                shares |= _in_turns(group, size, bench)
    return shares


def _in_turns(group: Sequence[Part], size: Size, bench: Bench) -> Shares:
    """The parts take turns, so that each finds the processor's caches as it would inside a network."""
    try:
        with devices.memory_failures("timing"):
            passes = [latency.reference(size, bench), *(_deployed(part, bench) for part in group)]
            warming_ms = sum(run() for run in passes)
            turns = [[run() for run in passes] for _ in range(1 if warming_ms > _SLOW_MS else _TURNS)]
    except TrialFailure:
        return {part: _in_turns([part], size, bench)[part] if group[1:] else math.inf for part in group}
    reference, *times = map(min, zip(*turns, strict=True))
    return {part: time / reference for part, time in zip(group, times, strict=True)}


def _deployed(part: Part, bench: Bench) -> latency.Pass:
    fold(module := part.build())
    return latency.timed(module, part.shapes(batch=1), bench)


class Predictor:
    def __init__(self, classes: int, bench: Bench, timer: Callable[[list[Part], Bench], Shares] = timed) -> None:
        self.classes, self.bench, self.timer = classes, bench, timer
        self.shares: Shares = {}

    def ratios(self, networks: Sequence[tuple[Architecture, Size]]) -> list[float]:
        """What each one's Timing would have as its ratio. Infinite for one that does not fit in memory."""
        each = [list(parts(architecture, self.classes, size)) for architecture, size in networks]
        if new := list(dict.fromkeys(part for own in each for part in own if part not in self.shares)):
            self.shares |= self.timer(new, self.bench)
        return [sum(map(self.shares.__getitem__, own)) for own in each]
