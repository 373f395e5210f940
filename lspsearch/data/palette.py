"""Colours for classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, colors

# Okabe and Ito's seven come first, since colour-blind readers can tell them apart.
_FIRST = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#f0e442", "#d55e00", "#e4e4e4", "#6a3d9a", "#8c8c8c")


def colours(pixels: Sequence[int] | np.ndarray) -> np.ndarray:
    """uint8 RGB by label. The commonest classes get the most distinct colours, and ignored pixels are black."""
    more = [colormaps[name](np.arange(20)[::step]) for name, step in (("tab20b", 2), ("tab20b", -2), ("tab20", -2))]
    palette = 255 * np.vstack([colors.to_rgba_array(_FIRST), *more])[:, :3]
    table = np.zeros((256, 3), np.uint8)
    table[np.argsort(-np.asarray(pixels), kind="stable")] = np.resize(palette.round(), (len(pixels), 3))
    return table
