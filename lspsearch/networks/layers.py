"""The layers that blocks and heads share."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(
    in_width: int,
    width: int,
    kernel: int | tuple[int, int] = 1,
    *,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
    bias: bool = False,
) -> nn.Conv2d:
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    # Padding is given in numbers because fvcore counts a convolution with padding="same" as free.
    padding = (rows // 2 * dilation, columns // 2 * dilation)
    return nn.Conv2d(in_width, width, (rows, columns), stride, padding, dilation, groups, bias)


class Normed(nn.Sequential):
    """A convolution, BatchNorm and an optional activation. Every BatchNorm is in one, so all can be folded."""

    conv: nn.Conv2d
    norm: nn.Module

    def __init__(self, layer: nn.Conv2d, activation: nn.Module | None = None) -> None:
        super().__init__(OrderedDict(conv=layer, norm=nn.BatchNorm2d(layer.out_channels)))
        if activation is not None:
            self.add_module("activation", activation)


def normed_relu(layer: nn.Conv2d) -> Normed:
    return Normed(layer, nn.ReLU(inplace=True))


class Split(nn.Module):
    """Gives each branch its own share of the channels, and concatenates what they return."""

    def __init__(self, branches: list[tuple[int, nn.Module]]) -> None:
        super().__init__()
        self.widths = [width for width, _ in branches]
        self.branches = nn.ModuleList(branch for _, branch in branches)

    def forward(self, x: Tensor) -> Tensor:
        if len(self.widths) == 1:
            return self.branches[0](x)
        return torch.cat([branch(part) for branch, part in zip(self.branches, x.split(self.widths, 1), strict=True)], 1)


class SqueezeExcite(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.reduce = conv(width, hidden, bias=True)
        self.expand = conv(hidden, width, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.expand(self.reduce(self.pool(x)).relu()).sigmoid()


class Residual(nn.Module):
    """body, then `project`, plus the shortcut."""

    def __init__(self, body: nn.Module, project: Normed, shortcut: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.project = project
        self.shortcut = shortcut
        self.activation = activation
        self.bypassed = False

    def forward(self, x: Tensor) -> Tensor:
        if self.bypassed:
            # The activation would work in place, on the output of the block before.
            return self.shortcut(x).relu() if isinstance(self.activation, nn.ReLU) else self.shortcut(x)
        return self.activation(self.project(self.body(x)) + self.shortcut(x))


class Double(nn.Module):
    def forward(self, x: Tensor, size: tuple[int, ...]) -> Tensor:
        return upsample(x, 2, size)


class Resize(nn.Module):
    def forward(self, x: Tensor, size: tuple[int, ...]) -> Tensor:
        return resize(x, size)


def resize(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.interpolate(x, size, mode="bilinear", align_corners=False)


def upsample(x: Tensor, factor: int, size: tuple[int, ...]) -> Tensor:
    """Undoes a stride: enlarges by exactly that factor, then cuts off what overhangs.

    A stride rounds odd sizes up. Resizing straight to `size` would squeeze the map, so that features lay elsewhere
    in a whole picture than they did in the training crop.
    """
    x = functional.interpolate(x, scale_factor=factor, mode="bilinear", align_corners=False)
    # A slice's gradient is not channels-last, which slows the layers before it, so none is taken needlessly.
    return x if x.shape[-2:] == size else x[..., : size[0], : size[1]]
