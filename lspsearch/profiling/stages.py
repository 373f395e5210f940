"""A network's costs, stage by stage."""

import itertools
import statistics
from dataclasses import dataclass

from torch import nn

from lspsearch import devices, gate
from lspsearch.config.settings import Size
from lspsearch.profiling import counts, latency
from lspsearch.profiling.costs import Bench
from lspsearch.profiling.folding import fold
from lspsearch.profiling.parts import Part, parts
from lspsearch.space.architecture import Architecture, Feature

_TURNS = 15


@dataclass(frozen=True)
class Stage:
    name: str
    output: str
    """CHANNELSxHEIGHTxWIDTH."""
    params: int
    gflops: float
    latency_share: float | None


def stages(architecture: Architecture, classes: int, size: Size, bench: Bench | None) -> list[Stage]:
    left, outputs = parts(architecture, classes, size), architecture.stage_outputs()
    layout = [
        ("stem", 1, Feature(architecture.stem.width, 2)),
        *((f"stage {n}", len(s.blocks), outputs[n - 1]) for n, s in enumerate(architecture.stages, 1)),
        *[("attention", 1, architecture.features()[-1])] * architecture.attention,
        ("head", 1, Feature(classes, 1)),
    ]
    groups = [list(itertools.islice(left, count)) for _, count, _ in layout]
    shares = _shares(groups, bench) if bench else [None] * len(groups)
    return [
        Stage(name, f"{output.width}x{size.at_stride(output.stride)}", *counts.of_parts(group), share)
        for (name, _, output), group, share in zip(layout, groups, shares, strict=True)
    ]


def _shares(groups: list[list[Part]], bench: Bench) -> list[float]:
    """Each stage is timed by itself, in turns with the others."""
    with gate.alone(), devices.threads(bench.threads):
        passes = []
        for group in groups:
            fold(module := nn.Sequential(*(part.build() for part in group)) if group[1:] else group[0].build())
            passes.append(latency.timed(module, group[0].shapes(batch=1), bench))
        turns = [[run() for run in passes] for _ in range(_TURNS)]
    medians = list(map(statistics.median, zip(*turns, strict=True)))
    return [median / sum(medians) for median in medians]
