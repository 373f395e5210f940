"""One stage's effective receptive field. Imports no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

DECADES = 3
"""How far below its peak a field is drawn."""
_LONGEST = 512


@dataclass(frozen=True)
class Field:
    network: str
    protocol: str
    stage: int
    input: str
    side_50: int
    side_90: int
    """In pixels, of the smallest central squares that hold half and nine tenths of the influence."""
    gridding: float
    """The largest factor by which the influence rises again on the way out from the middle. 1 if it never does."""
    influence: np.ndarray
    """Of each input pixel. It adds up to 1."""

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "influence"}

    def shades(self) -> np.ndarray:
        """A small picture of the influence on a log scale, with its peak at 255."""
        factor = -(-max(self.influence.shape) // _LONGEST)
        small = np.asarray(Image.fromarray(self.influence.astype(np.float32)).reduce(factor))
        return (255 * (1 + np.log10(small / small.max() + 1e-30) / DECADES).clip(0)).round().astype(np.uint8)

    @classmethod
    def restored(cls, figures: dict[str, Any], shades: np.ndarray) -> Field:
        influence = 10 ** (DECADES * (shades / 255 - 1))
        return cls(**figures, influence=influence / influence.sum())
