"""One network as frozen, hashable data."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from lspsearch.config.settings import Settings
from lspsearch.keys import content_key
from lspsearch.space.blocks import AnyBlock, AnyHead, Stem, UpHead


class Feature(NamedTuple):
    """A feature map's channels, and how many input pixels one of its steps covers."""

    width: int
    stride: int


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
                yield f"stage{stage_number}_block{block_number}", block, feature
                feature = Feature(block.width, feature.stride * block.stride)

    def features(self) -> list[Feature]:
        """The last feature map at each resolution, finest first."""
        widths = {2: self.stem.width} | {before.stride * b.stride: b.width for _, b, before in self.blocks()}
        return [Feature(width, stride) for stride, width in widths.items()]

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
