"""Resizing and pooling as a matrix on each side of a map.

Their gradients are then matrix products too. Torch's own are slow on a CPU, and on CUDA they add in no fixed order.
"""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

Along = Callable[[Tensor, int], Tensor]
"""Brings the last axis to a new length."""


def doubled(x: Tensor, length: int) -> Tensor:
    return functional.interpolate(x, scale_factor=2, mode="linear")[..., :length]


def resized(x: Tensor, length: int) -> Tensor:
    return functional.interpolate(x, length, mode="linear")


def pooled(x: Tensor, length: int) -> Tensor:
    return functional.adaptive_avg_pool1d(x, length)


def by_matrices(along: Along, x: Tensor, size: Sequence[int]) -> Tensor:
    down, across = (_matrix(along, old, new, x.dtype, x.device) for old, new in zip(x.shape[2:], size, strict=True))
    wide = across @ x.permute(0, 2, 3, 1)
    return (down @ wide.flatten(2)).unflatten(2, wide.shape[2:]).permute(0, 3, 1, 2)


def convolved(along: Along, x: Tensor, size: Sequence[int], weight: Tensor) -> Tensor:
    """The resized map, convolved. Each tap mixes the channels of the small map, and is then resized into its place."""
    (batch, _, rows, columns), (width, _, taps, _) = x.shape, weight.shape
    plain = (_matrix(along, old, new, x.dtype, x.device) for old, new in zip((rows, columns), size, strict=True))
    down, across = (functional.pad(one, (0, 0, taps // 2, taps // 2)).unfold(0, taps, 1).flatten(1) for one in plain)
    mixed = functional.linear(x.permute(0, 2, 3, 1), weight.permute(3, 2, 0, 1).flatten(0, 2))
    wide = across @ mixed.view(batch, rows, columns * taps, taps * width)
    wide = wide.unflatten(3, (taps, width)).transpose(2, 3).reshape(batch, rows * taps, -1)
    return (down @ wide).unflatten(2, (-1, width)).permute(0, 3, 1, 2)


@cache
@torch.inference_mode(False)  # one that is first made for a validation may later serve a training
def _matrix(along: Along, old: int, new: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return along(torch.eye(old, dtype=torch.float64)[None], new)[0].T.to(device, dtype).contiguous()
