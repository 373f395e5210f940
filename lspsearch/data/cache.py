"""A dataset decoded once into uint8 arrays, which every worker maps from disk."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from lspsearch import machine
from lspsearch.config.settings import Size
from lspsearch.data import parallel
from lspsearch.data.folders import built_once
from lspsearch.data.pairing import Pair
from lspsearch.data.source import Source
from lspsearch.errors import UserError
from lspsearch.keys import content_key
from lspsearch.progress import Progress

_VERSION = 1


@dataclass(frozen=True)
class Cache:
    """Images and training labels are resized. Validation labels keep their own sizes, end to end in one array."""

    folder: Path
    """Absolute, or else among the decoded datasets of whichever machine reads it."""
    size: Size
    classes: tuple[str, ...]
    train_pixels: list[int]
    intensity: tuple[float, ...] | None
    exif: bool

    def images(self, split: str) -> np.ndarray:
        return self._mapped(f"{split}.images").reshape(-1, *self.size, 3)

    def train_labels(self) -> np.ndarray:
        return self._mapped("train.labels").reshape(-1, *self.size)

    def val_labels(self) -> list[np.ndarray]:
        sizes = np.fromfile(self._file("val.sizes"), np.int64).reshape(-1, 2)
        parts = np.split(self._mapped("val.labels"), sizes.prod(1).cumsum()[:-1])
        return [part.reshape(size) for part, size in zip(parts, sizes.tolist(), strict=True)]

    def _mapped(self, name: str) -> np.ndarray:
        return np.memmap(self._file(name), np.uint8, "r")

    def _file(self, name: str) -> Path:
        return machine.cache_folder("decoded") / self.folder / name


def prepare(source: Source, size: Size, progress: Progress) -> Cache:
    source.require_labels()
    folder = machine.cache_folder("decoded") / content_key(_VERSION, source.fingerprint, size)
    with built_once(folder, f"{source.root.resolve()} at {size}") as scratch:
        if scratch:
            _check_space(source, size, scratch)
            write(source, size, scratch, progress)
    return cache_at(Path(folder.name), source, size)


def cache_at(folder: Path, source: Source, size: Size) -> Cache:
    return Cache(folder, size, source.classes, source.splits["train"].pixels, source.intensity, source.exif)


def write(source: Source, size: Size, folder: Path, progress: Progress, at_most: int | None = None) -> None:
    for split in ("train", "val"):
        pairs = source.splits[split].pairs
        _write_split(
            source, split, pairs[:: math.ceil(len(pairs) / at_most)] if at_most else pairs, size, folder, progress
        )


def resized_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """By nearest neighbour: any blend of two classes would be a third."""
    return np.asarray(Image.fromarray(np.ascontiguousarray(labels)).resize(size[::-1], Image.Resampling.NEAREST))


def _write_split(source: Source, split: str, pairs: list[Pair], size: Size, folder: Path, progress: Progress) -> None:
    def decode(pair: Pair) -> tuple[np.ndarray, ...]:
        image, labels = source.read(pair, size)
        if split == "train":
            labels = resized_labels(labels, size)
        return image, labels, np.array(labels.shape, np.int64)

    def store(arrays: tuple[np.ndarray, ...]) -> None:
        for file, array in zip((images, labels, sizes), arrays, strict=True):
            file.write(array.tobytes())

    with (
        (folder / f"{split}.images").open("wb") as images,
        (folder / f"{split}.labels").open("wb") as labels,
        (folder / f"{split}.sizes").open("wb") as sizes,
    ):
        parallel.each(pairs, decode, store, f"Decoding {split} at {size}", progress)


def _check_space(source: Source, size: Size, folder: Path) -> None:
    train, val = source.splits["train"], source.splits["val"]
    needed = (4 * len(train.pairs) + 3 * len(val.pairs)) * size.height * size.width + sum(val.pixels) + val.ignored
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"{folder.parent}: decoding the data at {size} needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are "
            "free. Lower data.size, run `lspsearch cache clear`, or set XDG_CACHE_HOME to a larger disk."
        )
