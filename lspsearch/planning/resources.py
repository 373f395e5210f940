"""How many workers fit this machine, and what each trains on."""

import math

from lspsearch import devices, machine
from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.training.recipe import Compute, TrainingSettings

_MAX_WORKERS = 16
# A worker's memory: torch itself, and the activations of a large preset for each pixel of a batch.
_WORKER_BYTES, _BYTES_PER_PIXEL = 500e6, 4000


def batch_pixels(training: TrainingSettings, size: Size) -> int:
    return training.batch * math.prod(training.crop_for(size))


def compute_for(training: TrainingSettings, pixels: int, node: Node) -> Compute:
    device = devices.choose(training.device, node.at("device"))
    precision = devices.training_precision(device) if training.precision == "auto" else training.precision
    # Threads change a training's result, so they follow from the machine and not from --workers.
    threads = training.threads or (1 if device == "cuda" else machine.cores() // _workers_that_fit(pixels))
    return Compute(device, precision, threads)


def workers_for(pixels: int, compute: Compute) -> int:
    if compute.device == "cuda":
        return devices.gpus(compute.device)
    return max(1, min(_workers_that_fit(pixels), machine.cores() // compute.threads))


def _workers_that_fit(pixels: int) -> int:
    needed = _WORKER_BYTES + _BYTES_PER_PIXEL * pixels
    return max(1, min(_MAX_WORKERS, machine.cores(), int(0.8 * machine.memory_bytes() / needed)))
