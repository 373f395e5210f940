"""The few validation images on which predictions are shown. Imports no torch."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from lspsearch.config.settings import Size
from lspsearch.data.cache import Cache, resized_labels

_COUNT, _LONGEST = 4, 320


def chosen(images: int) -> list[int]:
    """Spread over the split, since neighbours are often frames of one scene."""
    count = min(_COUNT, images)
    return [(2 * n + 1) * images // (2 * count) for n in range(count)]


def images(cache: Cache) -> bytes:
    val, size = cache.images("val"), _shrunk(cache.size)
    return png(np.hstack([np.asarray(Image.fromarray(val[n]).resize(size[::-1])) for n in chosen(len(val))]))


def truth(cache: Cache) -> bytes:
    val = cache.val_labels()
    return labels([val[n] for n in chosen(len(val))], cache.size)


def labels(maps: Sequence[np.ndarray], size: Size) -> bytes:
    """Side by side, like the images."""
    return png(np.hstack([resized_labels(one.astype(np.uint8), _shrunk(size)) for one in maps]))


def png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


def pixels(png: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(png)))


def _shrunk(size: Size) -> Size:
    return Size(*(max(1, side * min(_LONGEST, max(size)) // max(size)) for side in size))
