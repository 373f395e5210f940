"""A study's `data` section."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from lspsearch.config.node import Node
from lspsearch.config.settings import ImageSize, Settings
from lspsearch.data.source import Source


class DataSettings(Settings):
    format: Literal["camvid", "synthetic"] = "camvid"
    path: Any = None
    size: Annotated[tuple[ImageSize, ...], Field(min_length=1, max_length=16)]
    """One size, or several for the search to choose among."""

    @field_validator("size", mode="before")
    @classmethod
    def _listed(cls, size: object) -> object:
        return size if isinstance(size, list) else [size]


def open_source(settings: DataSettings, node: Node) -> Source:
    from lspsearch.data import camvid, synthetic

    path = node.at("path")
    if settings.format == "synthetic":
        if path.value is not None:
            raise path.error("synthetic data is generated, so it takes no path. For CamVid, set data.format to camvid.")
        return synthetic.generate()
    if path.value is None or isinstance(path.value, dict | list):
        raise path.error("must name the dataset's folder, for example with --set data.path=~/data/CamVid")
    if not path.path().is_dir():
        raise path.error(f"there is no folder at {path.path().absolute()}")
    try:
        return camvid.find(path.path())
    except ValueError as error:
        raise path.error(str(error)) from None
