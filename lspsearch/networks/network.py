"""An Architecture as a module."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

from lspsearch.networks import blocks, heads
from lspsearch.networks.layers import upsample
from lspsearch.space.architecture import Architecture, block_name


class Network(nn.Module):
    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        inputs = architecture.head_inputs()
        layout = list(architecture.blocks())
        self.strides = [before.stride * block.stride for _, block, before in layout]
        self.head_strides = [feature.stride for feature in inputs]
        self.logit_stride = inputs[0].stride
        self.stage_ends = [block_name(n, len(stage.blocks)) for n, stage in enumerate(architecture.stages, 1)]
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

    @contextmanager
    def tapped(self) -> Iterator[list[Tensor]]:
        """Collects the output of each stage from the passes made inside it."""
        outputs: list[Tensor] = []
        with ExitStack() as hooks:
            for name in self.stage_ends:
                hooks.enter_context(self.blocks[name].register_forward_hook(lambda _, __, x: outputs.append(x)))
            yield outputs

    def forward(self, images: Tensor) -> Tensor:
        return upsample(self.coarse_logits(images), self.logit_stride, images.shape[-2:])
