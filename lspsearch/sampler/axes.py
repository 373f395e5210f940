"""Parameters as numbered levels, and levels as the features that the model sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

INACTIVE = -1
"""The level of a parameter that has no effect."""

Choice = tuple[int, ...]
"""A level on each axis."""

_MAX_SHAPES = 6


class Axis:
    def __init__(self, values: Sequence[Any]) -> None:
        self.values, count = values, len(values)
        self.ordered = count > 1 and all(isinstance(v, int | float) and not isinstance(v, bool) for v in values)
        ranks = np.argsort(np.argsort(values)) / (count - 1) if self.ordered else np.zeros(count)
        rising = 2 * ranks + 1.6 * ranks * (1 - ranks)
        alike = np.exp(-2 * np.abs(ranks[:, None] - ranks)) if self.ordered else np.eye(count)
        centring = np.eye(count) - 1 / count
        weights, vectors = np.linalg.eigh(centring @ alike @ centring)
        shapes = (vectors * np.sqrt(weights.clip(0)))[:, -_MAX_SHAPES if self.ordered else 0 :]
        # Each has one row more, of zeros, which INACTIVE picks.
        self.slope = np.append(rising - rising.mean(), 0)
        """Rises with a number, by less and less, as the returns on width and depth do."""
        self.shapes = np.vstack([shapes, np.zeros(shapes.shape[1])])
        """A row for each level. The product of two rows is how alike the levels are expected to score."""
