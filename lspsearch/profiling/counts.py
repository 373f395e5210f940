"""Parameters and operations. Networks in a space share most blocks, so each distinct one is counted once."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lspsearch import devices
from lspsearch.config.settings import Size
from lspsearch.errors import TrialFailure
from lspsearch.networks import blocks, heads
from lspsearch.networks.layers import upsample
from lspsearch.networks.network import Network
from lspsearch.profiling.costs import Counts
from lspsearch.space.architecture import Architecture, Feature
from lspsearch.space.blocks import AnyHead

# Operators that fvcore has no rule for, and that published counts therefore leave out.
_FREE = {"aten::add", "aten::avg_pool2d", "aten::mul", "aten::prelu", "aten::sigmoid"}


class _Part(NamedTuple):
    build: Callable[..., nn.Module]
    arguments: tuple[Any, ...]
    inputs: tuple[Feature, ...]


def count(architecture: Architecture, classes: int, size: Size) -> Counts:
    return Counts(params(architecture, classes), flops(architecture, classes, size) / 1e9, architecture.receptive_field)


def params(architecture: Architecture, classes: int) -> int:
    return sum(_params(part) for part in _parts(architecture, classes, Size(1, 1)))


def flops(architecture: Architecture, classes: int, size: Size) -> int:
    """fvcore's count for one image: a multiply-add counts once."""
    return sum(_flops(part, size) for part in _parts(architecture, classes, size))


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


def fvcore_flops(module: nn.Module, inputs: tuple[Tensor, ...]) -> int:
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        from fvcore.nn import FlopCountAnalysis

        analysis = FlopCountAnalysis(module.eval(), inputs)
        total = analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False).total()
    if unknown := analysis.unsupported_ops().keys() - _FREE:
        raise RuntimeError(f"fvcore cannot count {', '.join(sorted(unknown))}")
    return int(total)


def _parts(architecture: Architecture, classes: int, size: Size) -> Iterator[_Part]:
    yield _Part(blocks.stem, (architecture.stem,), (Feature(3, 1),))
    for _, block, before in architecture.blocks():
        yield _Part(blocks.block, (block, before.width), (before,))
    inputs = tuple(architecture.head_inputs())
    if architecture.attention:
        yield _Part(blocks.attention, (inputs[-1].width,), inputs[-1:])
    yield _Part(_FullSizeHead, (architecture.head, inputs, classes, size), inputs)


class _FullSizeHead(nn.Module):
    def __init__(self, head: AnyHead, inputs: tuple[Feature, ...], classes: int, size: Size) -> None:
        super().__init__()
        self.head = heads.head(head, [feature.width for feature in inputs], classes)
        self.stride, self.size = inputs[0].stride, size

    def forward(self, *features: Tensor) -> Tensor:
        return upsample(self.head(*features), self.stride, self.size)


@lru_cache(4096)
def _params(part: _Part) -> int:
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in part.build(*part.arguments).parameters())


@lru_cache(4096)
def _flops(part: _Part, size: Size) -> int:
    inputs = tuple(torch.zeros(1, width, *size.at_stride(stride)) for width, stride in part.inputs)
    return fvcore_flops(part.build(*part.arguments), inputs)
