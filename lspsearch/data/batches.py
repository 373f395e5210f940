"""Augmented batches, cut straight from the cache."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lspsearch.config.settings import Size
from lspsearch.data.augmentation import Augmentation, Augmenter
from lspsearch.data.cache import Cache

MEAN, SPREAD = 127.5, 64
_MAX_RESIDENT_BYTES = 1 << 30
_PLAIN = Augmentation()


def network_input(images: Tensor) -> Tensor:
    """From uint8 (batch, height, width, 3) to what a network takes, which is then already channels-last."""
    return images.permute(0, 3, 1, 2).float().sub_(MEAN).div_(SPREAD)


def training_batches(
    cache: Cache,
    batch: int,
    crop: Size,
    flip: bool,
    seed: int,
    device: str,
    augmentation: Augmentation = _PLAIN,
    first_step: int = 0,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless random crops. The stream depends on the seed alone, so every network sees the same one."""
    images, labels = cache.images("train"), cache.train_labels()
    augmenter = Augmenter(images, labels, crop, augmentation) if augmentation != _PLAIN else None
    arrays = [] if augmenter else [_resident(array, device) for array in (images, labels)]
    draws = enumerate(_draws(len(images), batch, cache.size, crop, seed))
    with ThreadPoolExecutor() as pool:
        each: Any = pool.map if device == "cuda" else map  # on a CPU, the training has all the cores
        for step, (windows, half) in itertools.islice(draws, first_step, None):
            if augmenter:
                rngs = (np.random.default_rng([seed, step, n]) for n in range(batch))
                crops = list(zip(*each(augmenter.sample, (window[0] for window in windows), rngs), strict=True))
            else:
                crops = [tuple(array[window] for window in windows) for array in arrays]
            x, y = (_stacked(own).to(device) for own in crops)
            if flip:
                x[:half], y[:half] = x[:half].flip(2), y[:half].flip(2)
            yield network_input(x), y


def _draws(images: int, batch: int, size: Size, crop: Size, seed: int) -> Iterator[tuple[list[Any], int]]:
    """For each step, an index and a window for each image, and how many of them to mirror."""
    rng = np.random.default_rng(seed)
    order: list[int] = []
    while True:
        while len(order) < batch:
            order += rng.permutation(images).tolist()
        chosen, order = order[:batch], order[batch:]
        tops, lefts = (rng.integers(0, full - cut + 1, batch) for full, cut in zip(size, crop, strict=True))
        windows = [
            np.s_[i, y : y + crop.height, x : x + crop.width] for i, y, x in zip(chosen, tops, lefts, strict=True)
        ]
        # Half of each batch is mirrored. The order is random, so any half will do; an odd one out is drawn by lot.
        yield windows, (batch + int(rng.integers(2))) // 2


def _resident(array: np.ndarray, device: str) -> np.ndarray | Tensor:
    """A small dataset is kept on a GPU, since a copy from the host at each step would wait for the step before."""
    return torch.tensor(array, device=device) if device == "cuda" and array.nbytes <= _MAX_RESIDENT_BYTES else array


def _stacked(crops: tuple[Any, ...]) -> Tensor:
    return torch.stack(crops) if isinstance(crops[0], Tensor) else torch.from_numpy(np.stack(crops))
