"""One network as frozen, hashable data."""

import itertools
from collections.abc import Hashable, Iterator
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import Discriminator, Field, Tag

from lspsearch.config.files import dump
from lspsearch.config.settings import Settings
from lspsearch.keys import content_key
from lspsearch.space.blocks import BLOCKS, AnyBlock, AnyHead, Custom, D, Ddm, Grouped, Lsp, Plain, Stem, UpHead


class Feature(NamedTuple):
    """A feature map's channels, and how many input pixels one of its steps covers."""

    width: int
    stride: int


class Widening(NamedTuple):
    """What a stride-1 block that changes the width must have in common with its trunk's."""

    width: int
    has_shortcut: bool


@cache
def block_name(stage: int, block: int) -> str:
    return f"stage{stage}_block{block}"


def _kind(block: Any) -> str:
    name = block.get("type") if isinstance(block, dict) else getattr(block, "type", None)
    return name if name in BLOCKS else "custom"


class Stage(Settings):
    blocks: tuple[
        Annotated[
            Annotated[Plain, Tag("plain")]
            | Annotated[D, Tag("d")]
            | Annotated[Lsp, Tag("lsp")]
            | Annotated[Ddm, Tag("ddm")]
            | Annotated[Custom, Tag("custom")],
            Discriminator(_kind),
        ],
        ...,
    ]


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
        return self.model_dump(mode="json", exclude_none=True)

    def as_yaml(self) -> str:
        """A file that gives exactly this architecture, as long as the code of any user's block stays as it is."""
        without_code = {"stages": {"__all__": {"blocks": {"__all__": {"code"}}}}}
        return dump({"network": self.model_dump(mode="json", exclude_none=True, exclude=without_code)})

    def blocks(self) -> Iterator[tuple[str, AnyBlock, Feature]]:
        """Each block's name, settings and input."""
        feature = Feature(self.stem.width, 2)
        for stage_number, stage in enumerate(self.stages, 1):
            for block_number, block in enumerate(stage.blocks, 1):
                yield block_name(stage_number, block_number), block, feature
                if block.stride > 1 or block.width != feature.width:
                    feature = Feature(block.width, feature.stride * block.stride)

    @property
    def has_own_blocks(self) -> bool:
        return any(isinstance(block, Custom) for stage in self.stages for block in stage.blocks)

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

    def trunk(self, stages: int) -> Architecture:
        """Without the blocks that are not in its skeleton, so that it favours no kind of them."""
        fixed = self.skeleton(stages)
        kept = (
            tuple(block for n, block in enumerate(stage.blocks, 1) if block_name(number, n) in fixed)
            for number, stage in enumerate(self.stages, 1)
        )
        return self.model_copy(update={"stages": tuple(Stage(blocks=blocks) for blocks in kept if blocks)})

    def opening(self) -> Hashable:
        """Equal for networks that are one and the same while their stride-1 blocks with a shortcut are bypassed."""
        path: list[Hashable] = [self.stem, self.attention, self.head]
        for name, block, before in self.blocks():
            if name.endswith("_block1"):
                path.append("stage")  # auxiliary losses are taken between stages
            if block.stride == 1 and isinstance(block, Grouped):  # its shortcut and its ReLU are left
                path.append("relu" if block.width == before.width else (name, block.width))
            elif not (isinstance(block, Ddm) and block.stride == 1 and block.width == before.width):
                path.append((name, block))  # a layer's first weights follow its name
        return tuple(step for step, _ in itertools.groupby(path))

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
