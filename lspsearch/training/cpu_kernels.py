"""The same maths by faster routes, for layers whose backward pass is slow on a CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lspsearch.networks.heads import Decoder
from lspsearch.networks.layers import Double, Split, SqueezeExcite, upsample
from lspsearch.training import cpu_depthwise, cpu_dilated, cpu_prelu
from lspsearch.training.resampling import by_matrices, convolved, doubled

_MAX_DOUBLED = 64


def speed_up(network: nn.Module) -> None:
    """Changes how the network computes, and none of its parameters or their names."""
    for layer in network.modules():
        if type(layer) is nn.PReLU:
            layer.forward = partial(_cast, cpu_prelu.activate, layer)  # type: ignore[method-assign]
        elif isinstance(layer, SqueezeExcite):
            layer.forward = partial(_excite, layer)  # type: ignore[method-assign]
        elif isinstance(layer, Split):
            # A slice of the channels would be copied by the convolution, and again by its backward pass.
            for branch in layer.branches:
                branch.register_forward_pre_hook(lambda _, x: x[0].contiguous(memory_format=torch.channels_last))
        elif isinstance(layer, Double):
            layer.forward = _double  # type: ignore[method-assign]
        elif isinstance(layer, Decoder):
            layer.joined = partial(_joined, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.Conv2d) and cpu_depthwise.is_slow(layer):
            layer.forward = partial(_cast, cpu_depthwise.convolve, layer)  # type: ignore[method-assign]
        elif isinstance(layer, nn.Conv2d) and cpu_dilated.may_be_slow(layer):
            layer.forward = partial(_cast, cpu_dilated.convolve, layer)  # type: ignore[method-assign]


def _cast(route: Callable[[Any, Tensor], Tensor], layer: nn.Module, x: Tensor) -> Tensor:
    """As autocast does for torch's own layer. A user's block may give it fp32."""
    return route(layer, x.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else x)


def _excite(layer: SqueezeExcite, x: Tensor) -> Tensor:
    """With the channels as the last axis, so that the pooling's gradient lies in memory as the others do."""
    pixels = x.permute(0, 2, 3, 1)
    pooled = pixels.sum((1, 2)) / (x.shape[2] * x.shape[3])
    hidden = functional.linear(pooled, layer.reduce.weight.flatten(1), layer.reduce.bias).relu()
    gate = functional.linear(hidden, layer.expand.weight.flatten(1), layer.expand.bias).sigmoid()
    return (pixels * gate[:, None, None]).permute(0, 3, 1, 2)


def _double(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return upsample(x, 2, size) if max(x.shape[2:]) > _MAX_DOUBLED else by_matrices(doubled, x, size)


def _joined(head: Decoder, x: Tensor, skip: Tensor) -> Tensor:
    """A quarter of the convolution's arithmetic, and more for the matrices. It pays for a wide, small map."""
    _, width, rows, columns = x.shape
    if 3 * columns + 2 * rows > (2 if x.dtype == torch.bfloat16 else 4) * width:
        return Decoder.joined(head, x, skip)
    conv, (_, norm, activation) = head.mix_fine.conv, head.mix_fine
    own, skips = conv.weight.split([width, skip.shape[1]], 1)
    mixed = convolved(doubled, x, skip.shape[2:], own) + functional.conv2d(skip, skips, padding=conv.padding)
    return activation(norm(mixed))
