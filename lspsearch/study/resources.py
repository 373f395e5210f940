"""How many workers fit this machine, and what each trains on."""

from collections.abc import Sequence

from lspsearch import devices, machine
from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.training.recipe import Compute, TrainingSettings

_MAX_WORKERS = 16
# A worker's memory: torch itself, and the activations of a large preset for each pixel of a batch.
_WORKER_BYTES, _BYTES_PER_PIXEL = 500e6, 4000


def compute_for(training: TrainingSettings, sizes: Sequence[Size], node: Node) -> Compute:
    device = devices.choose(training.device, node.at("device"))
    precision = devices.training_precision(device) if training.precision == "auto" else training.precision
    # Threads change a training's result, so they follow from the machine and not from --workers.
    threads = training.threads or (1 if device == "cuda" else machine.cores() // _workers_that_fit(training, sizes))
    return Compute(device, precision, threads)


def workers_for(training: TrainingSettings, sizes: Sequence[Size], compute: Compute) -> int:
    if compute.device == "cuda":
        return 1
    return max(1, min(_workers_that_fit(training, sizes), machine.cores() // compute.threads))


def _workers_that_fit(training: TrainingSettings, sizes: Sequence[Size]) -> int:
    pixels = max(crop.height * crop.width for crop in map(training.crop_for, sizes))
    needed = _WORKER_BYTES + _BYTES_PER_PIXEL * training.batch * pixels
    return max(1, min(_MAX_WORKERS, machine.cores(), int(0.8 * machine.memory_bytes() / needed)))
