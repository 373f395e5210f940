"""A trial's training: one network from its first step to its score."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from lspsearch import devices, gate
from lspsearch.data.cache import Cache
from lspsearch.space.architecture import Architecture
from lspsearch.training import openings, weights
from lspsearch.training.fitting import Fitting
from lspsearch.training.recipe import Compute, Recipe, Trained, Trunk
from lspsearch.training.scoring import recompute_norms, validate
from lspsearch.training.trunk import graft, temper


def train(
    architecture: Architecture, cache: Cache, recipe: Recipe, compute: Compute, seed: int, trunk: Trunk | None = None
) -> Trained:
    with working(compute) as give_way:
        start = partial(graft, architecture, len(cache.classes), trunk, recipe.trunk_stages or 0) if trunk else None
        fitting = Fitting(architecture, cache, recipe, compute, seed, start)
        openings.fit(fitting, architecture, give_way)
        if trunk:
            temper(fitting.network)
        return scored(fitting, architecture, give_way)


@contextmanager
def working(compute: Compute) -> Iterator[Callable[[], None]]:
    """Yields what lets a timing through. The caller's threads and random state are put back afterwards."""
    with (
        devices.threads(compute.threads),
        devices.repeatable(compute.device),
        gate.working(lambda: devices.synchronize(compute.device)) as give_way,
    ):
        yield give_way


def scored(fitting: Fitting, architecture: Architecture, give_way: Callable[[], None]) -> Trained:
    network, cache, start = fitting.network, fitting.cache, time.perf_counter()
    recompute_norms(network, cache, fitting.recipe.batch, fitting.compute, give_way)
    matrix, predictions = validate(network, cache, fitting.recipe.batch, fitting.compute, give_way)
    scoring_s = time.perf_counter() - start
    card = weights.Card(
        network=architecture, classes=cache.classes, size=cache.size, intensity=cache.intensity, exif=cache.exif
    )
    saved = weights.dump(network, card)
    return Trained(
        matrix.tolist(), fitting.losses, fitting.step_s, scoring_s, saved, predictions, fitting.opening_share
    )
