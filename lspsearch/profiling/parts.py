"""A network as the parts that its costs add up from. Networks in a space share most of them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from torch import Tensor, nn

from lspsearch.config.settings import Size
from lspsearch.networks import blocks, heads
from lspsearch.networks.layers import upsample
from lspsearch.space.architecture import Architecture, Feature
from lspsearch.space.blocks import AnyHead


class Part(NamedTuple):
    builder: Callable[..., nn.Module]
    arguments: tuple[Any, ...]
    inputs: tuple[Feature, ...]
    size: Size

    def build(self) -> nn.Module:
        return self.builder(*self.arguments)

    def shapes(self, batch: int) -> list[tuple[int, ...]]:
        return [(batch, width, *self.size.at_stride(stride)) for width, stride in self.inputs]


def parts(architecture: Architecture, classes: int, size: Size) -> Iterator[Part]:
    yield Part(blocks.stem, (architecture.stem,), (Feature(3, 1),), size)
    for _, block, before in architecture.blocks():
        yield Part(blocks.block, (block, before.width), (before,), size)
    inputs = tuple(architecture.head_inputs())
    if architecture.attention:
        yield Part(blocks.attention, (inputs[-1].width,), inputs[-1:], size)
    yield Part(_FullSizeHead, (architecture.head, inputs, classes, size), inputs, size)


class _FullSizeHead(nn.Module):
    def __init__(self, head: AnyHead, inputs: tuple[Feature, ...], classes: int, size: Size) -> None:
        super().__init__()
        self.head = heads.head(head, [feature.width for feature in inputs], classes)
        self.stride, self.size = inputs[0].stride, size

    def forward(self, *features: Tensor) -> Tensor:
        return upsample(self.head(*features), self.stride, self.size)
