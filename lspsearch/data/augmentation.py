"""One training sample, resized at random, cropped and distorted. Imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from lspsearch.config.settings import Size
from lspsearch.data.labels import IGNORE

_GREY = (128, 128, 128)
_OPERATIONS = 2
_DEGREES = 30

# RegSeg's reduced RandAugment, but for the rotation, which moves the labels too. The amount is from -1 to 1.
_COLOURING: list[Callable[[Image.Image, float], Image.Image]] = [
    lambda image, _: ImageOps.autocontrast(image),
    lambda image, _: ImageOps.equalize(image),
    lambda image, amount: ImageEnhance.Color(image).enhance(1 + 0.9 * amount),
    lambda image, amount: ImageEnhance.Contrast(image).enhance(1 + 0.9 * amount),
    lambda image, amount: ImageEnhance.Brightness(image).enhance(1 + 0.9 * amount),
    lambda image, amount: ImageEnhance.Sharpness(image).enhance(1 + 0.9 * amount),
]


@dataclass(frozen=True)
class Augmentation:
    scale: tuple[float, ...] = (1, 1)
    magnitude: float = 0
    class_uniform: float = 0


class Augmenter:
    def __init__(self, images: np.ndarray, labels: np.ndarray, crop: Size, settings: Augmentation) -> None:
        self.images, self.labels, self.crop, self.settings = images, labels, crop, settings
        self.holders: dict[int, list[int]] = {}
        """For each class, the images that have it."""
        for index, one in enumerate(labels if settings.class_uniform else ()):
            for label in np.flatnonzero(Image.fromarray(one).histogram()[:IGNORE]).tolist():
                self.holders.setdefault(label, []).append(index)

    def sample(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Of that image, or else around a pixel of a class that is drawn evenly, from an image that has it."""
        pixel = None
        if self.holders and rng.random() < self.settings.class_uniform:
            label = int(rng.choice(list(self.holders)))
            index = self.holders[label][rng.integers(len(self.holders[label]))]
            pixel = np.divmod(rng.choice(np.flatnonzero(self.labels[index] == label)), self.labels.shape[2])
        image, labels = self._cut(index, rng.uniform(min(self.settings.scale), max(self.settings.scale)), pixel, rng)
        for operation in rng.integers(len(_COLOURING) + 1, size=_OPERATIONS if self.settings.magnitude else 0):
            amount = self.settings.magnitude * rng.choice((-1, 1))
            if operation < len(_COLOURING):
                image = _COLOURING[operation](image, amount)
            else:
                image = image.rotate(_DEGREES * amount, Image.Resampling.BILINEAR, fillcolor=_GREY)
                labels = labels.rotate(_DEGREES * amount, fillcolor=IGNORE)
        return np.asarray(image), np.asarray(labels)

    def _cut(
        self, index: int, factor: float, pixel: tuple[int, int] | None, rng: np.random.Generator
    ) -> tuple[Image.Image, Image.Image]:
        """Only the part that the crop covers is resized. Where the image is too small, the rest is ignored."""
        size, crop = np.array(self.labels.shape[1:]), np.array(self.crop)
        covered = np.clip((size * factor).astype(int), 1, crop)
        window = np.minimum(size, covered / factor)
        low, high = np.zeros(2), size - window
        if pixel is not None:
            low, high = (np.add(pixel, 1) - window).clip(low, high), np.minimum(high, pixel)
        corner, offset = low + rng.random(2) * (high - low), rng.integers(crop - covered + 1)
        box = (*corner[::-1].tolist(), *np.minimum(size, corner + window)[::-1].tolist())
        cut = []
        for pixels, resampling, fill in (
            (self.images[index], Image.Resampling.BILINEAR, _GREY),
            (self.labels[index], Image.Resampling.NEAREST, IGNORE),
        ):
            part = Image.fromarray(pixels).resize(covered[::-1].tolist(), resampling, box)
            cut.append(Image.new(part.mode, self.crop[::-1], fill))
            cut[-1].paste(part, offset[::-1].tolist())
        return cut[0], cut[1]
