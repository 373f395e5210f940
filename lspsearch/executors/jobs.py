"""What workers do: plain functions from a job to a result. They never open the database."""

from lspsearch import devices, gate
from lspsearch.config.settings import Size
from lspsearch.data.cache import Cache
from lspsearch.profiling import counts, latency
from lspsearch.profiling.costs import Bench, Counts, Timing
from lspsearch.space.architecture import Architecture
from lspsearch.training import loop
from lspsearch.training.recipe import Compute, Recipe, Trained, Trunk


def profile(architecture: Architecture, classes: int, size: Size, bench: Bench) -> tuple[Counts, Timing]:
    with devices.memory_failures("profiling"), devices.named(bench.device, bench.device_name):
        with gate.working(), devices.threads(1):
            counted = counts.count(architecture, classes, size)
        return counted, latency.measure(architecture, classes, size, bench)


def train(
    architecture: Architecture, cache: Cache, recipe: Recipe, compute: Compute, seed: int, trunk: Trunk | None = None
) -> Trained:
    with devices.memory_failures("training"):
        return loop.train(architecture, cache, recipe, compute, seed, trunk)
