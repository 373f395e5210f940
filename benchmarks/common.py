"""What the benchmarks share."""

import json
import random
import time
from contextlib import suppress
from functools import partial

import numpy as np

import lspsearch
from benchmarks import plain
from lspsearch import devices
from lspsearch.config.files import argument
from lspsearch.config.settings import Size
from lspsearch.data.cache import prepare
from lspsearch.errors import TrialFailure
from lspsearch.executors import jobs
from lspsearch.executors.local import Local
from lspsearch.planning.resources import batch_pixels, compute_for, workers_for
from lspsearch.profiling import latency
from lspsearch.profiling.costs import ProfileSettings
from lspsearch.progress import Progress
from lspsearch.space.resolve import Overrun
from lspsearch.space.space import Space
from lspsearch.training.metrics import scores
from lspsearch.training.recipe import TrainingSettings

SIZE = Size(*plain.SIZE)
BENCH = latency.bench_for(ProfileSettings(), argument(""))


def space(name):
    return Space.load(argument(name))


def drawn(name, count, seed=0):
    """Distinct random networks. A preset has one."""
    loaded, rng, found = space(name), random.Random(seed), {}
    while len(found) < (count if loaded.dimensions else 1):
        with suppress(Overrun):
            values = {key: rng.choice(parameter.ordered) for key, parameter in loaded.dimensions.items()}
            found[loaded.draw(values).architecture] = values
    return found


def cache_of(folder):
    return prepare(lspsearch.check_data(folder), SIZE, Progress())


def training(architecture, cache, seed, **settings):
    """A job, with the threads and precision that a study would choose."""
    training = TrainingSettings(**settings)
    compute = compute_for(training, batch_pixels(training, SIZE), argument(""))
    return partial(jobs.train, architecture, cache, training.resolved(), compute, seed)


def profiling(architecture):
    return partial(jobs.profile, architecture, plain.CLASSES, SIZE, BENCH)


def on_workers(workers, work):
    """Each job's result, in order."""
    results = {}
    for number, job in enumerate(work):
        workers.submit(number, "train", job)
    while left := [number for number in range(len(work)) if number not in results]:
        results.update(workers.finished(left, 1))
    for result in results.values():
        if isinstance(result, TrialFailure):
            raise result
    return [results[n] for n in range(len(work))]


def local(count=None):
    """By default, as many workers as a study would start."""
    pixels = batch_pixels(default := TrainingSettings(), SIZE)
    count = count or workers_for(pixels, compute_for(default, pixels, argument("")))
    return Local(Progress()).start(count, devices.gpus(BENCH.device))


def miou(trained):
    return scores(np.array(trained.confusion)).miou


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def finish(ratios):
    print(json.dumps({"ratios": {case: round(float(ratio), 3) for case, ratio in ratios.items()}}))
