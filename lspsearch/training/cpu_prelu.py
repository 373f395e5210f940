"""PReLU's gradients in five passes over the map, of which only one rounds a number.

Rounding to bf16 can be most of what a pass costs. The others work on the bits, which as an integer have the same sign.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def activate(layer: nn.PReLU, x: Tensor) -> Tensor:
    slopes = layer.weight.to(x.dtype)
    return _PRelu.apply(x, slopes.expand(x.shape[1])) if x.ndim == 4 else functional.prelu(x, slopes)


class _PRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slopes: Tensor) -> Tensor:
        ctx.save_for_backward(x, slopes)
        return functional.prelu(x, slopes)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, slopes = ctx.saved_tensors
        integer = _INTEGERS[x.itemsize]
        x, grad = (whole.contiguous(memory_format=torch.channels_last) for whole in (x, grad))
        bits = x.view(integer).clamp(max=0)
        grad_slopes = _channel_products(grad, bits.view(x.dtype))
        below, above = (side.view(integer).view(-1, 1, 1) for side in (slopes, torch.ones_like(slopes)))
        positive = torch.clamp(x.view(integer), 0, 1, out=bits)
        factors = torch.addcmul(below, positive, above - below, out=bits).view(x.dtype)
        return factors.mul_(grad), grad_slopes


def _channel_products(first: Tensor, second: Tensor) -> Tensor:
    """(first * second).sum((0, 2, 3)) in one pass: it is the gradient of a BatchNorm's weight."""
    ones, wanted = first.new_ones(first.shape[1]), [False, True, False]
    return torch.ops.aten.native_batch_norm_backward(first, second, ones, None, None, ones * 0, ones, True, 0, wanted)[
        1
    ]
