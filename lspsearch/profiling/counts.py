"""Parameters and operations. Each distinct part is counted once, on a batch of no images, which costs no arithmetic."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lspsearch import devices
from lspsearch.config.settings import Size
from lspsearch.errors import TrialFailure, UserError
from lspsearch.networks.network import Network
from lspsearch.profiling.costs import Counts
from lspsearch.profiling.parts import Part, parts
from lspsearch.space.architecture import Architecture
from lspsearch.space.blocks import Custom

# fvcore's conventions, from an operator's arguments and its output.
_RULES: dict[str, Callable[[Sequence[Tensor], Tensor], int]] = {
    "conv2d": lambda inputs, output: inputs[1].numel() * math.prod(output.shape[2:]),
    "batch_norm": lambda inputs, output: 2 * math.prod(output.shape[1:]),
    "interpolate": lambda inputs, output: 4 * math.prod(output.shape[1:]),
    "adaptive_avg_pool2d": lambda inputs, output: math.prod(inputs[0].shape[1:]),
    "conv_transpose2d": lambda inputs, output: inputs[1].numel() * math.prod(inputs[0].shape[2:]),
    **dict.fromkeys(("linear", "matmul", "bmm"), lambda inputs, output: output.numel() * inputs[0].shape[-1]),
    **dict.fromkeys(("group_norm", "layer_norm", "instance_norm"), lambda inputs, output: 5 * output.numel()),
    "conv1d": lambda inputs, output: inputs[1].numel() * output.shape[2],
}
# Operators that fvcore has no rule for, and that published counts therefore leave out.
_FREE = frozenset(
    """
    abs add amax avg_pool2d cat channel_shuffle chunk clamp clone contiguous div dropout dropout2d elu exp expand
    expand_as flatten flip float gelu get getitem hardsigmoid hardswish hardtanh leaky_relu max max_pool2d maximum mean
    minimum mish mul narrow neg ones ones_like pad permute pixel_shuffle pixel_unshuffle pow prelu relu relu6 repeat
    reshape roll rsqrt rsub sigmoid silu softmax softplus sqrt square squeeze stack sub sum tanh to transpose truediv
    type_as unflatten unsqueeze var view where zeros zeros_like
    """.split()
)


def count(architecture: Architecture, classes: int, size: Size) -> Counts:
    return Counts(params(architecture, classes), flops(architecture, classes, size) / 1e9, architecture.receptive_field)


def of_parts(own: Sequence[Part]) -> tuple[int, float]:
    """Their parameters and GFLOPs."""
    return sum(map(_params, own)), sum(map(_flops, own)) / 1e9


def params(architecture: Architecture, classes: int) -> int:
    return sum(map(_params, parts(architecture, classes, Size(1, 1))))


def flops(architecture: Architecture, classes: int, size: Size) -> int:
    """fvcore's count for one image: a multiply-add counts once."""
    return sum(map(_flops, parts(architecture, classes, size)))


def gflops(architecture: Architecture, classes: int, size: Size) -> float:
    """Infinite for a network that is too large to count."""
    try:
        with devices.memory_failures("counting"):
            return flops(architecture, classes, size) / 1e9
    except TrialFailure:
        return math.inf


def thop_flops(architecture: Architecture, classes: int, size: Size) -> int:
    with torch.device("meta"):
        network, image = Network(architecture, classes), torch.zeros(1, 3, *size)
    with warnings.catch_warnings(action="ignore"):
        import thop

        return round(thop.profile(network, (image,), verbose=False)[0])


def module_flops(module: nn.Module, inputs: Sequence[Tensor]) -> int:
    """For each image of the batch."""
    module.eval()
    with torch.inference_mode(), _Counter() as counter:
        module(*inputs)
    return counter.total


class _Counter(TorchFunctionMode):
    total = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output, name = func(*args, **kwargs or {}), func.__name__.strip("_")
        if name in _RULES:
            self.total += _RULES[name](args, output)
        elif isinstance(output, Tensor) and name not in _FREE:
            raise UserError(f"cannot count the operations of `{name}`, which a block uses. See docs/own-blocks.md.")
        return output


class _Unset(TorchFunctionMode):
    """Leaves weights as they were allocated, so that a large one takes no time and touches no memory."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return None if func.__name__.endswith("uniform_") else func(*args, **kwargs or {})


@lru_cache(1 << 16)
def _params(part: Part) -> int:
    with torch.device("meta"), _Unset():
        return sum(parameter.numel() for parameter in part.build().parameters())


@lru_cache(1 << 16)
def _flops(part: Part) -> int:
    if isinstance(part.arguments[0], Custom):  # a user's code may not bear an empty batch
        with torch.random.fork_rng(devices=[]):
            return module_flops(part.build(), [torch.zeros(shape) for shape in part.shapes(batch=1)])
    with _Unset():
        module = part.build()
    return module_flops(module, [torch.empty(shape) for shape in part.shapes(batch=0)])
