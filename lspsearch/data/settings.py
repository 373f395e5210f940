"""A study's `data` section."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from lspsearch.config.settings import ImageSize, Number, Settings, Share

Format = Literal[
    "auto", "folders", "cityscapes", "camvid", "ade20k", "sunrgbd", "voc", "cvat", "labelme", "roboflow", "synthetic"
]


class ReadSettings(Settings):
    """How a dataset is found and read. `path`, `classes` and `ignore` are checked where they are used."""

    path: Any = None
    format: Format = "auto"
    images: str | None = None
    masks: str | None = None
    classes: Any = None
    ignore: Any = None
    grouping: Literal["segnet", "mathworks", "strict"] = "segnet"
    exif: Literal["auto", "apply", "ignore"] = "auto"
    intensity: Annotated[tuple[Number, ...], Field(min_length=2, max_length=2)] | None = None
    val_share: Annotated[Number, Field(gt=0, le=0.5)] = 0.2
    group_by: Annotated[str, Field(max_length=200)] | None = None
    max_unusable: Share = 0.05

    @field_validator("intensity")
    @classmethod
    def _rising(cls, ends: tuple[float, ...]) -> tuple[float, ...]:
        if ends[0] >= ends[1]:
            raise ValueError("must be [black, white], with the lower value first")
        return ends

    @field_validator("group_by")
    @classmethod
    def _a_pattern(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern


class DataSettings(ReadSettings):
    size: Annotated[tuple[ImageSize, ...], Field(min_length=1, max_length=16)]
    """One size, or several for the search to choose among."""

    @field_validator("size", mode="before")
    @classmethod
    def _listed(cls, size: object) -> object:
        if isinstance(size, list) and len(size) == 2 and all(isinstance(side, int) for side in size):
            raise ValueError(f"must be HEIGHTxWIDTH: write {size[0]}x{size[1]}")
        return size if isinstance(size, list) else [size]
