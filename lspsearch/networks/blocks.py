"""The blocks. Each is a function of its settings and its input's width."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from torch import nn

from lspsearch.networks.layers import Normed, Residual, Split, SqueezeExcite, conv, normed_relu
from lspsearch.space import custom
from lspsearch.space.blocks import AnyBlock, Custom, D, Ddm, Grouped, Lsp, Plain, Stem


def stem(settings: Stem) -> nn.Module:
    return normed_relu(conv(3, settings.width, settings.kernel, stride=2))


def attention(width: int) -> nn.Module:
    return SqueezeExcite(width, max(1, width // 4))


def block(settings: AnyBlock, in_width: int) -> nn.Module:
    if isinstance(settings, Custom):
        return custom.build(settings.type, settings.code, in_width, settings.width, settings.stride, settings.arguments)
    return _BUILDERS[settings.type](settings, in_width)


def _plain(block: Plain, in_width: int) -> nn.Module:
    width, groups = block.width, block.width // block.group_width
    first = conv(in_width, width, block.kernel, stride=block.stride, groups=math.gcd(in_width, groups))
    second = conv(width, width, block.kernel, groups=groups)
    return _residual(block, in_width, width, first=normed_relu(first), second=normed_relu(second))


def _d(block: D, in_width: int) -> nn.Module:
    part = block.width // len(block.dilations)
    convs = (
        conv(part, part, block.kernel, stride=block.stride, dilation=dilation, groups=part // block.group_width)
        for dilation in block.dilations
    )
    # BatchNorm works channel by channel, so one for each branch equals one after the concatenation.
    dilated = Split([(part, normed_relu(layer)) for layer in convs])
    return _residual(block, in_width, block.width, expand=normed_relu(conv(in_width, block.width)), dilated=dilated)


def _lsp(block: Lsp, in_width: int) -> nn.Module:
    def grouped(width: int, kernel: tuple[int, int]) -> nn.Conv2d:
        return conv(width, width, kernel, groups=width // block.group_width, bias=True)

    long = round(in_width // block.group_width * block.split) * block.group_width
    square = in_width - long
    branches: list[tuple[int, nn.Module]] = []
    if square:
        branches.append((square, normed_relu(grouped(square, (3, 3)))))
    if long:
        column, row = grouped(long, (block.kernel, 1)), grouped(long, (1, block.kernel))
        branches.append((long, nn.Sequential(column, normed_relu(row))))
    depthwise = conv(in_width, in_width, block.depthwise_kernel, stride=block.stride, groups=in_width, bias=True)
    return _residual(block, in_width, in_width, depthwise=normed_relu(depthwise), lspconv=Split(branches))


def _ddm(block: Ddm, in_width: int) -> nn.Module:
    hidden = max(1, round(in_width * block.expansion))
    depthwise = conv(hidden, hidden, block.kernel, stride=block.stride, dilation=block.dilation, groups=hidden)
    body = _named(
        expand=Normed(conv(in_width, hidden), nn.PReLU(hidden)), depthwise=Normed(depthwise, nn.PReLU(hidden))
    )
    project = Normed(conv(hidden, block.width))
    if block.stride == 1 and block.width == in_width:
        return Residual(body, project, nn.Identity(), nn.Identity())
    return _named(body=body, project=project)


def _residual(block: Grouped, in_width: int, inner_width: int, **layers: nn.Module) -> nn.Module:
    """What RegSeg's and LightSeg's blocks share: squeeze-and-excitation, a 1x1, the shortcut and a ReLU."""
    if block.se:
        layers["se"] = SqueezeExcite(inner_width, max(1, round(in_width * block.se)))
    shortcut: dict[str, nn.Module] = {}
    if block.stride == 2:
        shortcut["pool"] = nn.AvgPool2d(2, ceil_mode=True)
    if block.stride == 2 or block.width != in_width:
        shortcut["project"] = Normed(conv(in_width, block.width))
    project = Normed(conv(inner_width, block.width))
    return Residual(_named(**layers), project, _named(**shortcut), nn.ReLU(inplace=True))


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


_BUILDERS: dict[str, Callable[[Any, int], nn.Module]] = {"plain": _plain, "d": _d, "lsp": _lsp, "ddm": _ddm}
