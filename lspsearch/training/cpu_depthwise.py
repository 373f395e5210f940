"""Gradients of depthwise convolutions, of which oneDNN has fast ones for only the plainest.

The rest are treated as groups of 16 with a diagonal weight: 16 times the arithmetic, in a fraction of the time. With
only AVX2 that gains little, and at a stride of 1 they are taken as forward passes instead.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lspsearch.training.cpu_dilated import input_gradient, weight_gradient

_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"
_GROUP = 16


def is_slow(layer: nn.Conv2d) -> bool:
    same = tuple((size - 1) / 2 * step for size, step in zip(layer.kernel_size, layer.dilation, strict=True))
    usual = type(layer) is nn.Conv2d and layer.padding == same and layer.padding_mode == "zeros"  # a user's may not be
    depthwise = layer.groups == layer.in_channels == layer.out_channels
    plainest = layer.dilation == (1, 1) and (layer.kernel_size == (3, 3) if layer.stride == (1, 1) else _AVX2)
    return usual and depthwise and layer.groups % _GROUP == 0 and not plainest


def convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    bias = None if layer.bias is None else layer.bias.to(x.dtype)
    return _Depthwise.apply(x, layer.weight.to(x.dtype), bias, (layer.stride, layer.padding, layer.dilation))


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = geometry
        stride, padding, dilation = geometry
        return functional.conv2d(x, weight, bias, stride, padding, dilation, len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        x, weight = ctx.saved_tensors
        stride, padding, dilation = ctx.geometry
        width, strided, biased = len(weight), stride != (1, 1), ctx.needs_input_grad[2]
        if strided or not _AVX2:
            diagonal = torch.eye(_GROUP, dtype=weight.dtype).repeat(width // _GROUP, 1)[:, :, None, None]
            grouped = (weight * diagonal).contiguous(memory_format=torch.channels_last)
            operands = grad, x, grouped, ctx.geometry, width // _GROUP
            grad_weight = (weight_gradient(*operands) * diagonal).sum(1, keepdim=True)
        else:
            # Each image is convolved with its own gradient, in strides of the dilation.
            pairs = zip(x.split(1), grad[:, :, None], strict=True)
            each = [functional.conv2d(image, own, None, dilation, padding, 1, width) for image, own in pairs]
            grad_weight = torch.stack(each).sum(0).view_as(weight)
        if strided:
            grad_x = input_gradient(*operands)
        else:
            grad_x = functional.conv2d(grad, weight.flip(2, 3), None, 1, padding, dilation, width)
        return grad_x, grad_weight, grad.sum((0, 2, 3)) if biased else None, None
