"""Augmented batches, cut straight from the cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lspsearch.config.settings import Size
from lspsearch.data.cache import Cache

_MAX_RESIDENT_BYTES = 1 << 30


def network_input(images: Tensor) -> Tensor:
    """From uint8 (batch, height, width, 3) to what a network takes, which is then already channels-last."""
    return images.permute(0, 3, 1, 2).float().sub_(127.5).div_(64)


def training_batches(
    cache: Cache, batch: int, crop: Size, flip: bool, seed: int, device: str
) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless random crops. The stream depends on the seed alone, so every network sees the same one."""
    rng = np.random.default_rng(seed)
    images, labels = (_resident(array, device) for array in (cache.images("train"), cache.train_labels()))
    order: list[int] = []
    while True:
        while len(order) < batch:
            order += rng.permutation(len(images)).tolist()
        chosen, order = order[:batch], order[batch:]
        tops, lefts = (rng.integers(0, full - cut + 1, batch) for full, cut in zip(cache.size, crop, strict=True))
        windows = [
            np.s_[i, y : y + crop.height, x : x + crop.width] for i, y, x in zip(chosen, tops, lefts, strict=True)
        ]
        x, y = (_stacked([array[w] for w in windows]).to(device) for array in (images, labels))
        # Half of each batch is mirrored. The order is random, so any half will do; an odd one out is drawn by lot.
        half = (batch + int(rng.integers(2))) // 2
        if flip:
            x[:half], y[:half] = x[:half].flip(2), y[:half].flip(2)
        yield network_input(x), y


def _resident(array: np.ndarray, device: str) -> np.ndarray | Tensor:
    """A small dataset is kept on a GPU, since a copy from the host at each step would wait for the step before."""
    return torch.tensor(array, device=device) if device == "cuda" and array.nbytes <= _MAX_RESIDENT_BYTES else array


def _stacked(crops: list[Any]) -> Tensor:
    return torch.stack(crops) if isinstance(crops[0], Tensor) else torch.from_numpy(np.stack(crops))
