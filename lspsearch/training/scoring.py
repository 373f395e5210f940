"""A network's confusion matrix on the validation split."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from lspsearch import devices
from lspsearch.config.settings import Size
from lspsearch.data import samples
from lspsearch.data.batches import network_input
from lspsearch.data.cache import Cache
from lspsearch.errors import TrialFailure
from lspsearch.networks.layers import resize
from lspsearch.networks.network import Network
from lspsearch.training.recipe import Compute

_MAX_LOGITS = 1 << 25
_NORM_IMAGES = 96


@torch.no_grad()
def recompute_norms(network: Network, cache: Cache, batch: int, compute: Compute, give_way: Callable[[], None]) -> None:
    """BatchNorm's running statistics lag behind the weights and depend on the last few crops.

    They are taken again from whole training images, the same ones for every network and seed. Frozen ones stay.
    """
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d) and layer.training:
            layer.reset_running_stats()
            layer.momentum = None
    images = cache.images("train")
    chosen = np.random.default_rng(0).permutation(len(images))[:_NORM_IMAGES]
    for part in np.array_split(chosen, max(1, len(chosen) // batch)):
        give_way()
        with devices.autocast(compute.device, compute.precision):
            network.coarse_logits(network_input(torch.from_numpy(images[part]).to(compute.device)))


@torch.inference_mode()
def validate(
    network: Network, cache: Cache, batch: int, compute: Compute, give_way: Callable[[], None]
) -> tuple[np.ndarray, bytes]:
    """The matrix, and the predictions on the samples. Logits are enlarged to each mask's size; no mask is shrunk."""
    network.eval()
    classes, images, labels = len(cache.classes), cache.images("val"), cache.val_labels()
    matrix, shown = np.zeros((classes, classes), np.int64), []
    for start in range(0, len(images), batch):
        with devices.autocast(compute.device, compute.precision):
            logits = network.coarse_logits(
                network_input(torch.tensor(images[start : start + batch]).to(compute.device))
            )
        if not logits.isfinite().all():
            raise TrialFailure("diverged: the trained network's outputs are not finite")
        for n, one in enumerate(logits.float().split(1), start):
            give_way()
            predicted = predict(one, network.logit_stride, cache.size, labels[n].shape)
            matrix += confusion(labels[n], predicted, classes)
            if n in samples.chosen(len(images)):
                shown.append(predicted.cpu().numpy())
    return matrix, samples.labels(shown, cache.size)


def confusion(truth: np.ndarray, predicted: Tensor, classes: int) -> np.ndarray:
    """Rows are the truth. Pixels whose truth is no class are left out. It is counted where the prediction lies."""
    cells = predicted.add(torch.from_numpy(truth.copy()).to(predicted.device), alpha=classes)
    return cells.flatten().bincount(minlength=classes**2)[: classes**2].view(classes, classes).cpu().numpy()


def predict(logits: Tensor, stride: int, image_size: Size, mask_size: tuple[int, ...]) -> Tensor:
    """One image's classes at its mask's size. Logits overhang an image that their stride does not divide."""
    sides = zip(logits.shape[2:], image_size, mask_size, strict=True)
    covered = tuple(round(cells * stride * mask / image) for cells, image, mask in sides)
    # Many classes at a large mask's size would take gigabytes, so they are enlarged a few at a time.
    at_once = max(1, _MAX_LOGITS // math.prod(covered))
    if at_once >= logits.shape[1]:
        classes = _enlarged(logits, covered)[1]
    else:
        classes, best = logits.new_zeros((), dtype=torch.long), logits.new_full((), -math.inf)
        for first in range(0, logits.shape[1], at_once):
            full, own = _enlarged(logits[:, first : first + at_once], covered)
            top = full.gather(2, own)
            classes, best = torch.where(top > best, own + first, classes), torch.maximum(best, top)
    return classes[: mask_size[0], : mask_size[1], 0]


def _enlarged(logits: Tensor, size: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """With the classes as the last axis, and each pixel's best one."""
    full = resize(logits.contiguous(memory_format=torch.channels_last), size)[0].permute(1, 2, 0)
    if full.is_cuda:
        return full, full.argmax(2, keepdim=True)
    return full, torch.from_numpy(full.numpy().argmax(2, keepdims=True))  # over a short axis, far faster than torch's
