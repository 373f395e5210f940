"""One network as frozen, hashable data."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from lspsearch.config.settings import Settings
from lspsearch.keys import content_key
from lspsearch.space.blocks import AnyBlock, AnyHead, Grouped, Stem, UpHead


class Feature(NamedTuple):
    """A feature map's channels, and how many input pixels one of its steps covers."""

    width: int
    stride: int


class Widening(NamedTuple):
    """What a stride-1 block that changes the width must have in common with its trunk's."""

    width: int
    has_shortcut: bool


def block_name(stage: int, block: int) -> str:
    return f"stage{stage}_block{block}"


class Stage(Settings):
    blocks: tuple[Annotated[AnyBlock, Field(discriminator="type")], ...]


class Architecture(Settings):
    stem: Stem
    stages: tuple[Stage, ...]
    attention: bool = False
    head: Annotated[AnyHead, Field(discriminator="type")]

    @property
    def digest(self) -> str:
        # Defaults are left out so that a block type can gain a setting without renaming stored networks.
        return content_key(self.model_dump(mode="json", exclude_defaults=True))

    def as_data(self) -> dict[str, Any]:
        """The `network` section of a file that gives exactly this architecture."""
        return self.model_dump(mode="json", exclude_none=True)

    def blocks(self) -> Iterator[tuple[str, AnyBlock, Feature]]:
        """Each block's name, settings and input."""
        feature = Feature(self.stem.width, 2)
        for stage_number, stage in enumerate(self.stages, 1):
            for block_number, block in enumerate(stage.blocks, 1):
                yield block_name(stage_number, block_number), block, feature
                if block.stride > 1 or block.width != feature.width:
                    feature = Feature(block.width, feature.stride * block.stride)

    def features(self) -> list[Feature]:
        """The last feature map at each resolution, finest first."""
        widths = {2: self.stem.width} | {before.stride * b.stride: b.width for _, b, before in self.blocks()}
        return [Feature(width, stride) for stride, width in widths.items()]

    def stage_outputs(self) -> list[Feature]:
        after = [Feature(block.width, before.stride * block.stride) for _, block, before in self.blocks()]
        return [after[end - 1] for end in itertools.accumulate(len(stage.blocks) for stage in self.stages)]

    def skeleton(self, stages: int) -> dict[str, AnyBlock | Widening]:
        """The blocks that a trunk fixes: all of the first stages, and those after them that change the shape."""
        early = sum(len(stage.blocks) for stage in self.stages[:stages])
        fixed: dict[str, AnyBlock | Widening] = {}
        for index, (name, block, before) in enumerate(self.blocks()):
            if index < early or block.stride == 2:
                fixed[name] = block
            elif block.width != before.width:
                fixed[name] = Widening(block.width, isinstance(block, Grouped))
        return fixed

    def trunk(self, stages: int) -> "Architecture":
        """Without the blocks that are not in its skeleton, so that it favours no kind of them."""
        fixed = self.skeleton(stages)
        kept = (
            tuple(block for n, block in enumerate(stage.blocks, 1) if block_name(number, n) in fixed)
            for number, stage in enumerate(self.stages, 1)
        )
        return self.model_copy(update={"stages": tuple(Stage(blocks=blocks) for blocks in kept if blocks)})

    def head_inputs(self) -> list[Feature]:
        return self.features()[-3 if isinstance(self.head, UpHead) else -1 :]

    @property
    def receptive_field(self) -> int:
        """The side, in input pixels, of what the encoder's convolutions can see. Global pooling is not counted."""
        field, stride = 1, 1
        for window in self.stem.windows() + [w for _, block, _ in self.blocks() for w in block.windows()]:
            field += 2 * window.reach * stride
            stride *= window.stride
        return field
