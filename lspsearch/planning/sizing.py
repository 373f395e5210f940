"""Fits a study to a dataset, this machine and a length of time, by timing a few training steps."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lspsearch import devices
from lspsearch.config.files import argument
from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.data import cache
from lspsearch.data.source import Source
from lspsearch.executors import jobs
from lspsearch.planning.config import CONFIRMING_SHARE
from lspsearch.planning.resources import batch_pixels, compute_for, workers_for
from lspsearch.profiling import latency
from lspsearch.profiling.costs import Bench, ProfileSettings
from lspsearch.progress import Progress
from lspsearch.space.space import Space
from lspsearch.training.recipe import TrainingSettings

_BASE_AREA, _BASE_STEPS, _RUNS = 180 * 240, 200, 56
_MIN_SIDE, _MIN_STEPS, _MAX_STEPS, _MAX_TRIALS = 96, 100, 20_000, 200
_PROFILING_S = 1.3
_FULL_SIZE_CROP = 225
_SAMPLE = 8
_TRAINING = TrainingSettings.model_validate({"steps": 10})


@dataclass(frozen=True)
class Sizing:
    space: str
    baselines: list[str]
    size: Size
    steps: int
    trials: int
    bench: Bench


def fit(source: Source, seconds: float, max_latency: Node, latency_ms: float | None) -> Sizing:
    """Aims at 30 trials, with their baselines and fresh seeds.

    Time to spare goes to resolution and steps alike, and a lack of it is taken from both.
    """
    native, bench = source.splits["train"].sizes[1], latency.bench_for(ProfileSettings(), max_latency)
    size = _scaled(native, _BASE_AREA)
    space = "lightseg-small"
    step_s, fixed_s = _cost(source, space, size)
    room = max(0.0, 0.9 * seconds / _RUNS - fixed_s) / (step_s * _BASE_STEPS)
    size = _scaled(native, size.height * size.width * math.sqrt(room))
    if devices.choose("auto", max_latency) == "cuda" and min(_TRAINING.crop_for(size)) >= _FULL_SIZE_CROP:
        space = "lightseg-full"
    if latency_ms:
        space, size = _within(source, space, size, bench, latency_ms, max_latency)
    step_s, fixed_s = _cost(source, space, size)
    steps = round((0.9 * seconds / _RUNS - fixed_s) / step_s / 10) * 10
    steps = min(_MAX_STEPS, max(_MIN_STEPS, steps))
    runs = int(0.9 * seconds / (steps * step_s + fixed_s))
    baselines = ["lightseg-base", "regseg"] if space == "lightseg-full" else ["lightseg-cpu", "regseg-cpu", "dsnet-cpu"]
    baselines = baselines[: runs // 10]
    trials = int(runs * (1 - CONFIRMING_SHARE)) - len(baselines)
    return Sizing(space, baselines, size, steps, min(_MAX_TRIALS, max(2, trials)), bench)


def _scaled(native: Size, area: float) -> Size:
    """The pictures' own shape at about this area. They are enlarged only to reach what the networks need."""
    scale = max(min(1.0, math.sqrt(area / (native.height * native.width))), _MIN_SIDE / min(native))
    sides = native if scale == 1 else (max(_MIN_SIDE, int(side * scale / 16 + 0.5) * 16) for side in native)
    return Size(*(min(side, 2048) for side in sides))


def _cost(source: Source, space: str, size: Size) -> tuple[float, float]:
    """What a typical trial adds to the study's wall time: for each step, and apart from its steps."""
    pixels = batch_pixels(_TRAINING, size)
    compute = compute_for(_TRAINING, pixels, argument(""))
    architecture = Space.load(argument(space)).draw({}).architecture
    with tempfile.TemporaryDirectory() as folder:
        cache.write(source, size, Path(folder), Progress(), at_most=_SAMPLE)
        sample = cache.cache_at(Path(folder), source, size)
        trained = jobs.train(architecture, sample, _TRAINING.resolved(), compute, seed=0)
        scoring_s = trained.scoring_s * len(source.splits["val"].pairs) / len(sample.images("val"))
    workers = workers_for(pixels, compute)
    return trained.step_s / workers, scoring_s / workers + _PROFILING_S


def _within(source: Source, space: str, size: Size, bench: Bench, limit_ms: float, node: Node) -> tuple[str, Size]:
    """Shrinks the study until the space's smallest network leaves the search room under the limit."""
    while True:
        loaded = Space.load(argument(space))
        smallest = loaded.draw({name: parameter.ordered[0] for name, parameter in loaded.dimensions.items()})
        fastest_ms = latency.glance(smallest.architecture, len(source.classes), size, bench)
        smaller = _scaled(source.splits["train"].sizes[1], 0.7 * size.height * size.width)
        if fastest_ms <= limit_ms / 2:
            return space, size
        if space != "lightseg-small":
            space = "lightseg-small"
        elif smaller != size:
            size = smaller
        elif fastest_ms <= limit_ms:
            return space, size
        else:
            raise node.error(
                f"nothing meets {limit_ms:g} ms: the smallest network at {size} takes {fastest_ms:.3g} ms on {bench}"
            )
