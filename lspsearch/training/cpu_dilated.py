"""Gradients of dilated convolutions.

Once the padding is half of a map's height, oneDNN takes the weight's gradient by a route that is several times
slower. It keeps to its fast one if those rows of zeros are really there. Without AVX-512 it has no fast one.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def may_be_slow(layer: nn.Conv2d) -> bool:
    usual = type(layer) is nn.Conv2d and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return usual and layer.dilation[0] > 1 and layer.bias is None


def convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    if not _overhangs(x, layer.padding):
        return nn.Conv2d.forward(layer, x)
    return _Dilated.apply(x, layer.weight.to(x.dtype), (layer.stride, layer.padding, layer.dilation), layer.groups)


def weight_gradient(grad: Tensor, x: Tensor, weight: Tensor, geometry: Any, groups: int) -> Tensor:
    stride, padding, dilation = geometry
    if _overhangs(x, padding):
        x, padding = functional.pad(x, (0, 0, padding[0], padding[0])), (0, padding[1])
    return _gradient(1, grad, x, weight, (stride, padding, dilation), groups)


def input_gradient(grad: Tensor, x: Tensor, weight: Tensor, geometry: Any, groups: int) -> Tensor:
    return _gradient(0, grad, x, weight, geometry, groups)


def _gradient(which: int, grad: Tensor, x: Tensor, weight: Tensor, geometry: Any, groups: int) -> Tensor:
    wanted = [n == which for n in range(3)]
    return torch.ops.aten.convolution_backward(grad, x, weight, None, *geometry, False, [0, 0], groups, wanted)[which]


def _overhangs(x: Tensor, padding: Any) -> bool:
    return _AVX512 and 2 * padding[0] >= x.shape[2]


class _Dilated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, geometry: Any, groups: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry, ctx.groups = geometry, groups
        stride, padding, dilation = geometry
        return functional.conv2d(x, weight, None, stride, padding, dilation, groups)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        x, weight = ctx.saved_tensors
        operands = grad, x, weight, ctx.geometry, ctx.groups
        return input_gradient(*operands), weight_gradient(*operands), None, None
