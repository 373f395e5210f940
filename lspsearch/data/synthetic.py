"""A generated dataset for the demo, in which two classes can be told apart only by distant context.

Grey wires cross a noisy background. Each carries one coloured plug, and its class is the plug's colour. Far from the
plug the two kinds of wire look the same, and both kinds are in every picture, so global pooling is of little help:
a network labels as much of a wire as its kernels and dilations let it see along.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from lspsearch.data.folders import built_once
from lspsearch.machine import cache_folder

CLASSES = ("background", "plug", "red wire", "blue wire")
HEIGHT, WIDTH = 96, 320
_COUNTS = {"train": 400, "val": 100}
_VERSION = 1


def generate() -> Path:
    folder = cache_folder("datasets") / f"synthetic-{_VERSION}"
    with built_once(folder, "synthetic wires") as scratch:
        if scratch:
            rng = np.random.default_rng(0)
            for split, count in _COUNTS.items():
                (scratch / split).mkdir()
                for index in range(count):
                    for pixels, ending in zip(picture(rng), (".bmp", "_mask.png"), strict=True):
                        Image.fromarray(pixels).save(scratch / split / f"{index:03}{ending}")
    return folder


def picture(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    image = np.empty((HEIGHT, WIDTH, 3))
    image[:] = rng.uniform(30, 90, 3)
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    lane = HEIGHT // 3
    for row, red in enumerate(rng.permutation([True, False, rng.random() < 0.5])):
        thickness = rng.integers(10, 18)
        top = row * lane + rng.integers(4, lane - thickness - 4)
        rows, left = slice(top, top + thickness), rng.integers(0, WIDTH - 16)
        image[rows], mask[rows] = rng.uniform(150, 200), 2 if red else 3
        image[rows, left : left + 16], mask[rows, left : left + 16] = (230, 40, 40) if red else (40, 80, 240), 1
    return (image + rng.normal(0, 8, image.shape)).clip(0, 255).astype(np.uint8), mask
