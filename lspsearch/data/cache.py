"""A dataset decoded once into uint8 arrays, which every worker maps from disk."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from lspsearch import machine
from lspsearch.config.settings import Size
from lspsearch.data.folders import built_once
from lspsearch.data.source import IGNORE, Pair, Source
from lspsearch.errors import UserError
from lspsearch.keys import content_key

_VERSION = 1


@dataclass(frozen=True)
class Cache:
    """Images and training labels are resized. Validation labels keep their own sizes, end to end in one array."""

    folder: Path
    size: Size
    classes: tuple[str, ...]
    pixels: dict[str, list[int]]
    """For each split, a count for each class at the labels' own size."""
    val_sizes: list[Size]

    def images(self, split: str) -> np.ndarray:
        return self._mapped(f"{split}.images").reshape(-1, *self.size, 3)

    def train_labels(self) -> np.ndarray:
        return self._mapped("train.labels").reshape(-1, *self.size)

    def val_labels(self) -> list[np.ndarray]:
        parts = np.split(self._mapped("val.labels"), np.cumsum([h * w for h, w in self.val_sizes[:-1]], dtype=int))
        return [part.reshape(size) for part, size in zip(parts, self.val_sizes, strict=True)]

    def _mapped(self, name: str) -> np.ndarray:
        return np.memmap(self.folder / name, np.uint8, "r")


def prepare(source: Source, size: Size) -> Cache:
    folder = machine.cache_folder("decoded") / content_key(_VERSION, source.fingerprint, size)
    with built_once(folder) as scratch:
        if scratch:
            index = {split: _write(source, split, size, scratch) for split in ("train", "val")}
            (scratch / "index.json").write_text(json.dumps(index))
    index = json.loads((folder / "index.json").read_text())
    pixels = {split: entry["pixels"] for split, entry in index.items()}
    return Cache(folder, size, source.classes, pixels, [Size(*pair) for pair in index["val"]["sizes"]])


def _write(source: Source, split: str, size: Size, folder: Path) -> dict[str, object]:
    pairs = source.train if split == "train" else source.val
    table = np.full(256, -1, np.int16)
    table[list(source.labels)] = list(source.labels.values())

    def decode(pair: Pair) -> tuple[Image.Image, Image.Image, np.ndarray]:
        image, mask = _open(pair.image), _labels(pair.mask, table)
        if image.size != mask.size:
            sizes = [Size(picture.height, picture.width) for picture in (mask, image)]
            raise UserError(f"{pair.mask}: is {sizes[0]}, but its image {pair.image.name} is {sizes[1]}")
        counts = np.array(mask.histogram()[: len(source.classes)])
        if split == "train":
            mask = mask.resize(size[::-1], Image.Resampling.NEAREST)
        return image.convert("RGB").resize(size[::-1], Image.Resampling.BILINEAR), mask, counts

    pixels, sizes = np.zeros(len(source.classes), np.int64), []
    with (
        ThreadPoolExecutor(machine.cores()) as pool,
        (folder / f"{split}.images").open("wb") as images,
        (folder / f"{split}.labels").open("wb") as labels,
    ):
        for image, mask, counts in pool.map(decode, pairs):
            images.write(image.tobytes())
            labels.write(mask.tobytes())
            pixels += counts
            sizes.append((mask.height, mask.width))
    if not pixels.any():
        raise UserError(f"{pairs[0].mask.parent}: every pixel of the {split} split is ignored (value {IGNORE})")
    return {"pixels": pixels.tolist(), "sizes": sizes}


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: cannot be read as an image: {error}") from None
    if image.mode not in ("L", "P", "RGB", "RGBA"):
        raise UserError(f"{path}: has pixel format {image.mode}, where 8 bits a channel are expected")
    return image


def _labels(path: Path, table: np.ndarray) -> Image.Image:
    mask = _open(path)
    if mask.mode not in ("L", "P"):
        raise UserError(f"{path}: is a colour image, where a mask of class indices is expected")
    values = np.asarray(mask)
    labels = table[values]
    if labels.min() < 0:
        known = np.flatnonzero(table >= 0)
        raise UserError(f"{path}: holds the value {values[labels < 0][0]}; valid ones are {known[0]} to {known[-1]}")
    return Image.fromarray(labels.astype(np.uint8))
