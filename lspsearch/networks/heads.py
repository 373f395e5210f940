"""The heads. Each takes its feature maps, finest first, and returns logits at the finest one's resolution."""

import torch
from torch import Tensor, nn

from lspsearch.networks.layers import Double, Resize, conv, normed_relu
from lspsearch.space.blocks import AnyHead, MultiScaleHead, UpHead


def head(settings: AnyHead, in_widths: list[int], classes: int) -> nn.Module:
    if isinstance(settings, UpHead):
        return Decoder(settings, in_widths, classes)
    return _MultiScaleHead(settings, in_widths[0], classes)


class Decoder(nn.Module):
    def __init__(self, head: UpHead, in_widths: list[int], classes: int) -> None:
        super().__init__()
        deep, skip = head.deep_width or 2 * head.width, head.skip_width or max(1, head.width // 8)
        self.fine = normed_relu(conv(in_widths[0], skip))
        self.middle = normed_relu(conv(in_widths[1], deep))
        self.coarse = normed_relu(conv(in_widths[2], deep))
        self.mix_middle = normed_relu(conv(deep, head.width, head.kernel))
        self.mix_fine = normed_relu(conv(head.width + skip, head.width, head.kernel))
        self.enlarge = Double()
        self.classifier = conv(head.width, classes, bias=True)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        x = self.mix_middle(self.middle(middle) + self.enlarge(self.coarse(coarse), middle.shape[-2:]))
        return self.classifier(self.joined(x, self.fine(fine)))

    def joined(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.mix_fine(torch.cat([self.enlarge(x, skip.shape[-2:]), skip], 1))


class _MultiScaleHead(nn.Module):
    def __init__(self, head: MultiScaleHead, in_width: int, classes: int) -> None:
        super().__init__()
        pooled = max(1, head.width // 4)
        self.reduce = normed_relu(conv(in_width, head.width))
        self.dilated = nn.ModuleList(normed_relu(conv(head.width, head.width, 3, dilation=r)) for r in head.rates)
        # No BatchNorm after pooling: a 1x1 map gives it too few values in a small batch.
        self.pooled = nn.ModuleList(
            nn.Sequential(nn.AdaptiveAvgPool2d(bins), conv(head.width, pooled, bias=True), nn.ReLU(inplace=True))
            for bins in head.pools
        )
        self.spread = Resize()
        self.fuse = normed_relu(conv(head.width * (1 + len(head.rates)) + pooled * len(head.pools), head.width))
        self.classifier = conv(head.width, classes, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x)
        scales = [x, *(branch(x) for branch in self.dilated), *(self.spread(b(x), x.shape[-2:]) for b in self.pooled)]
        return self.classifier(self.fuse(torch.cat(scales, 1)))
