"""Figures made of images: predictions, and effective receptive fields."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from lspsearch.analysis.rows import Results
from lspsearch.data import samples
from lspsearch.data.labels import IGNORE
from lspsearch.data.palette import colours
from lspsearch.errors import UserError
from lspsearch.figures import style
from lspsearch.profiling.field import DECADES, Field

_NAMED_CLASSES = 15


@style.styled
def predictions(results: Results, *trials: int | str) -> Figure:
    """Validation images, their labels, and what each network predicts on its first seed. By default of six networks."""
    rows = results.picked(trials, 6)
    strips = [[samples.pixels(png) for png in results.exhibit(row).strips] for row in rows]
    images, truth, _ = strips[0]
    counts = np.bincount(truth.ravel(), minlength=256)
    palette = colours(counts[:IGNORE])
    shown = [("image", images), ("truth", palette[truth])]
    for row, (_, _, own) in zip(rows, strips, strict=True):
        alike = np.asarray(Image.fromarray(own).resize(truth.shape[::-1], Image.Resampling.NEAREST))
        shown.append((f"{style.short(style.named(row).strip(), 40)}: {row.miou:.1f} mIoU", palette[alike]))
    figure, count = _stacked(shown), len(samples.chosen(results.definition["data"]["images"]["val"]))
    for axes, n in itertools.product(figure.axes, range(1, count)):
        axes.axvline(n * truth.shape[1] / count - 0.5, color="white", linewidth=1.2)
    names = dict(enumerate(results.definition["data"]["classes"])) | {IGNORE: "ignored"}
    commonest = sorted(n for n in np.argsort(-counts)[:_NAMED_CLASSES].tolist() if counts[n])
    style.legend(figure, [Patch(color=palette[n] / 255, label=style.short(names[n], 16)) for n in commonest])
    return figure


@style.styled
def receptive_fields(fields: Sequence[Field]) -> Figure:
    """A row for each network and a column for each stage. Darker pixels count for more, on a log scale."""
    if not fields:
        raise UserError("there are no receptive fields to draw. Set `erf: true` in the study, and run it again.")
    stages, shown = max(field.stage for field in fields), []
    for network, group in itertools.groupby(fields, lambda field: field.network):
        own = list(group)
        gap = max(1, own[0].shades().shape[1] // 40)
        tiles = [np.pad(field.shades() / 1, ((0, 0), (0, gap)), constant_values=np.nan) for field in own]
        row = np.hstack(tiles + [tiles[0] * np.nan] * (stages - len(own)))[:, :-gap]
        shown.append((f"{style.short(network, 28)}{style.marked(own[0].protocol)}: stages 1 to {len(own)}", row))
    figure = _stacked(shown, cmap="Blues", vmin=0, vmax=255)
    figure.set_figheight(figure.get_figheight() + 0.5)
    scale = ScalarMappable(LogNorm(10**-DECADES, 1), "Blues")
    label, bar = "Gradient, against its peak", figure.add_subplot(figure.axes[0].get_gridspec()[-1])  # type: ignore[index]
    figure.colorbar(scale, bar, orientation="horizontal", format="%g", label=label).minorticks_off()
    return figure


def _stacked(strips: Sequence[tuple[str, np.ndarray]], **look: Any) -> Figure:
    """Each strip under its title, with a thin last row left free."""
    heights = [min(1.6, (style.COLUMN - 0.1) * pixels.shape[0] / pixels.shape[1]) for _, pixels in strips]
    figure = style.blank(sum(heights) + 0.25 * len(strips) + 0.1)
    grid = figure.add_gridspec(len(strips) + 1, height_ratios=[*heights, 0.07], hspace=0)
    for n, (title, pixels) in enumerate(strips):
        axes = figure.add_subplot(grid[n])
        axes.imshow(pixels, interpolation="none", **look)
        axes.set_title(title, loc="center")
        axes.set_axis_off()
    return figure
