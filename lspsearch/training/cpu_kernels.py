"""The same maths by faster routes, for layers whose backward pass is slow on a CPU.

oneDNN has fast gradients for only the plainest depthwise convolutions, but for all grouped ones. So the rest are
treated as groups of 16 with a diagonal weight: 16 times the arithmetic, in a fraction of the time.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lspsearch.networks.layers import Double, Split, SqueezeExcite, upsample
from lspsearch.training.resampling import by_matrices, doubled

_GROUP = 16
_MAX_DOUBLED = 64


def speed_up(network: nn.Module) -> None:
    """Changes how the network computes, and none of its parameters or their names."""
    for layer in network.modules():
        if isinstance(layer, nn.PReLU):
            layer.forward = partial(_prelu, layer)  # type: ignore[method-assign]
        elif isinstance(layer, SqueezeExcite):
            layer.forward = partial(_excite, layer)  # type: ignore[method-assign]
        elif isinstance(layer, Split):
            # A slice of the channels would be copied by the convolution, and again by its backward pass.
            for branch in layer.branches:
                branch.register_forward_pre_hook(lambda _, x: x[0].contiguous(memory_format=torch.channels_last))
        elif isinstance(layer, Double):
            layer.forward = _double  # type: ignore[method-assign]
        elif isinstance(layer, nn.Conv2d) and _is_slow_depthwise(layer):
            layer.forward = partial(_depthwise, layer)  # type: ignore[method-assign]


def _is_slow_depthwise(layer: nn.Conv2d) -> bool:
    plainest = layer.kernel_size == (3, 3) and layer.dilation == layer.stride == (1, 1)
    same = tuple((size - 1) / 2 * step for size, step in zip(layer.kernel_size, layer.dilation, strict=True))
    usual = type(layer) is nn.Conv2d and layer.padding == same and layer.padding_mode == "zeros"  # a user's may not be
    depthwise = layer.groups == layer.in_channels == layer.out_channels
    return usual and depthwise and layer.groups % _GROUP == 0 and not plainest


def _prelu(layer: nn.PReLU, x: Tensor) -> Tensor:
    return torch.addcmul(x, (-x).relu(), (1 - layer.weight).to(x.dtype).view(-1, *[1] * (x.ndim - 2)))


def _excite(layer: SqueezeExcite, x: Tensor) -> Tensor:
    """With the channels as the last axis, so that the pooling's gradient lies in memory as the others do."""
    pixels = x.permute(0, 2, 3, 1)
    pooled = pixels.sum((1, 2)) / (x.shape[2] * x.shape[3])
    hidden = functional.linear(pooled, layer.reduce.weight.flatten(1), layer.reduce.bias).relu()
    gate = functional.linear(hidden, layer.expand.weight.flatten(1), layer.expand.bias).sigmoid()
    return (pixels * gate[:, None, None]).permute(0, 3, 1, 2)


def _double(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return upsample(x, 2, size) if max(x.shape[2:]) > _MAX_DOUBLED else by_matrices(doubled, x, size)


def _depthwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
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
        width, strided = len(weight), stride != (1, 1)
        diagonal = torch.eye(_GROUP, dtype=weight.dtype).repeat(width // _GROUP, 1)[:, :, None, None]
        grouped = (weight * diagonal).contiguous(memory_format=torch.channels_last)
        wanted = [strided, True, ctx.needs_input_grad[2]]
        grad_x, grad_grouped, grad_bias = torch.ops.aten.convolution_backward(
            grad, x, grouped, [width], stride, padding, dilation, False, [0, 0], width // _GROUP, wanted
        )
        if not strided:
            grad_x = functional.conv2d(grad, weight.flip(2, 3), None, 1, padding, dilation, width)
        return grad_x, (grad_grouped * diagonal).sum(1, keepdim=True), grad_bias, None
