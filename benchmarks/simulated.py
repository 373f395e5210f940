"""Studies whose scores and timings are made up, so that thousands of trials can be stored in minutes."""

from pathlib import Path
from typing import ClassVar
from unittest.mock import patch

import numpy as np
from PIL import Image

import lspsearch
from lspsearch.api import SILENT
from lspsearch.config.files import dump
from lspsearch.data import samples
from lspsearch.errors import TrialFailure
from lspsearch.executors import jobs
from lspsearch.executors.local import Local
from lspsearch.planning import placement
from lspsearch.profiling import anchor, counts, latency
from lspsearch.profiling.costs import Timing
from lspsearch.training.recipe import LOSS_STEPS, Trained

_SIZE = (96, 128)


class InlineWorkers(Local):
    """Runs jobs in this process, in the order that they were given."""

    jobs: ClassVar = []
    count = trainers = 1

    def start(self, count, gpus):
        self.count, self.trainers, self.queue, self.held = count, count, {}, {}

    def submit(self, key, role, job, keep=None):
        self.used = True
        self.queue[key] = job

    def finished(self, keys, timeout_s):
        if (key := next(iter(keys))) not in self.held:
            self.jobs.append(job := self.queue.pop(key))
            try:
                self.held[key] = job()
            except TrialFailure as failure:
                self.held[key] = failure
        yield key, self.held[key]
        del self.held[key]


def study(name, classes, progress=SILENT, **sections):
    """Runs a study of `lightseg-small` in the working folder, on noise with these class names."""
    folder = Path(f"data-{len(classes)}")
    if not folder.exists():
        write_data(folder, len(classes))
    data = {"path": str(folder), "size": "{}x{}".format(*_SIZE), "classes": list(classes)}
    Path("simulated.yaml").write_text(dump({"name": name, "space": "lightseg-small", "data": data} | sections))
    with (
        patch.object(placement, "Local", InlineWorkers),
        patch.object(jobs, "train", train),
        patch.object(latency, "measure", measure),
        patch.object(latency, "glance", lambda *_: 0),
        patch.object(anchor, "reference_ms", lambda *_: 1.0),
    ):
        return lspsearch.run("simulated.yaml", workers=1, progress=progress)


def write_data(folder, classes):
    rng = np.random.default_rng(0)
    for split in ("train", "val"):
        for n in range(6):
            mask = np.resize(rng.permutation(classes), (12, 16)).astype(np.uint8).repeat(8, 0).repeat(8, 1)
            for kind, pixels in (("images", rng.integers(0, 256, (*_SIZE, 3), np.uint8)), ("masks", mask)):
                (folder / kind / split).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(folder / kind / split / f"{split}{n}.png")


def measure(architecture, classes, size, bench):
    luck = np.random.default_rng(int(architecture.digest, 16)).lognormal(0, 0.1)
    ratio = luck * (25 * counts.gflops(architecture, classes, size) + 0.1 * len(list(architecture.blocks())))
    return Timing(ratio, ratio / 50, ratio, 1, 20)


def train(architecture, cache, recipe, compute, seed, trunk, diverging=True):
    """IoU rises with the logarithm of GFLOPs. One network in fifty diverges."""
    digest, classes = int(architecture.digest, 16), len(cache.classes)
    if diverging and digest % 50 == 7:
        raise TrialFailure("diverged: the loss was nan by step 20")
    rng = np.random.default_rng([digest, seed])
    level = 0.75 + 0.04 * np.log(counts.gflops(architecture, classes, cache.size)) + rng.normal(0, 0.006)
    recall = (level + np.random.default_rng(0).uniform(-0.3, 0.3, classes) + rng.normal(0, 0.01, classes)).clip(0, 1)
    matrix = 1e5 * (np.diag(recall) + np.roll(np.diag(1 - recall), 1, 1))
    steps = np.arange(0, recipe.steps, LOSS_STEPS)
    losses = 1 - level + 2 * np.exp(-5 * steps / recipe.steps) + rng.normal(0, 0.02, len(steps))
    return Trained(matrix.astype(int).tolist(), losses.tolist(), 0.01, 0, b"weights", samples.truth(cache))
