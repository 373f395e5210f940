"""A dataset that has been checked, with every question about how to read it settled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lspsearch.config.settings import Size
from lspsearch.data import pictures
from lspsearch.data.labels import Labels
from lspsearch.data.pairing import Pair
from lspsearch.errors import UserError


@dataclass(frozen=True)
class Split:
    pairs: list[Pair]
    pixels: list[int]
    """For each class, at the masks' own sizes."""
    ignored: int
    sizes: tuple[Size, ...]
    """The smallest, the median and the largest. Empty if there are no pairs."""
    digest: str


@dataclass(frozen=True)
class Source:
    root: Path
    format: str
    labels: Labels
    grouping: str | None
    """Of CamVid's 32 colours, where they are what is read."""
    exif: bool
    intensity: tuple[float, ...] | None
    splits: dict[str, Split]
    """`train` and `val`. `test` is there only if it was asked for."""
    test_images: int
    fingerprint: str
    """Changes with the contents and meaning of `train` and `val`, and not with where they lie."""
    notes: list[str]
    """The choices that were made in reading it."""
    left_out: list[str]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.labels.classes

    def remarks(self, at_most: int = 20) -> list[str]:
        """The notes, and the names of pairs that are left out."""
        more = [f"and {len(self.left_out) - at_most:,} more, which `lspsearch data check --json` lists"]
        left_out = self.left_out[:at_most] + more * (len(self.left_out) > at_most)
        return self.notes + [f"Left out: {line}" for line in left_out]

    def require_labels(self) -> None:
        for name in ("train", "val"):
            if (classes := np.count_nonzero(self.splits[name].pixels)) < 2:
                raise UserError(
                    f"{self.root}: a study needs at least two classes in the {name} split, and its "
                    f"{len(self.splits[name].pairs):,} pairs hold {classes}"
                )

    def read(self, pair: Pair, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """The image at `size`, and its class indices at their own size."""
        path = self.root / pair.image
        try:
            image = pictures.read_image(path, size, self.exif, self.intensity)
            with pictures.opened(path := self.root / pair.mask) as mask:
                labels = self.labels.apply(pictures.read_mask(mask, path))
                return image, pictures.upright(labels, pictures.orientation(mask) if self.exif else 1)
        except pictures.DECODE_ERRORS as error:
            raise UserError(f"{path}: cannot be read: {error}") from None
