"""An Architecture as a module."""

from torch import Tensor, nn

from lspsearch.networks import blocks, heads
from lspsearch.networks.layers import upsample
from lspsearch.space.architecture import Architecture


class Network(nn.Module):
    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        inputs = architecture.head_inputs()
        layout = list(architecture.blocks())
        self.strides = [before.stride * block.stride for _, block, before in layout]
        self.head_strides = [feature.stride for feature in inputs]
        self.logit_stride = inputs[0].stride
        self.stem = blocks.stem(architecture.stem)
        self.blocks = nn.ModuleDict({name: blocks.block(block, before.width) for name, block, before in layout})
        self.attention = blocks.attention(inputs[-1].width) if architecture.attention else nn.Identity()
        self.head = heads.head(architecture.head, [feature.width for feature in inputs], classes)

    def coarse_logits(self, images: Tensor) -> Tensor:
        """Logits at the head's own resolution."""
        x = self.stem(images)
        features = {2: x}
        for stride, block in zip(self.strides, self.blocks.values(), strict=True):
            x = features[stride] = block(x)
        return self.head(*(features[stride] for stride in self.head_strides[:-1]), self.attention(x))

    def forward(self, images: Tensor) -> Tensor:
        return upsample(self.coarse_logits(images), self.logit_stride, images.shape[-2:])
