"""The overlay sheet: only an eye can tell that a mask with the right name and values is of the wrong picture."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lspsearch.config.settings import Size
from lspsearch.data import palette
from lspsearch.data.cache import resized_labels
from lspsearch.data.labels import IGNORE
from lspsearch.data.source import Source
from lspsearch.errors import UserError

_COLUMNS, _ROWS_A_SPLIT, _WIDTH, _MAX_LEGEND = 3, 2, 256, 36


def draw(source: Source, path: Path) -> None:
    """Each image beside itself under its labels, as training will see them."""
    rows = []
    for name, split in source.splits.items():
        count = min(len(split.pairs), _COLUMNS * _ROWS_A_SPLIT)
        chosen = [split.pairs[index * len(split.pairs) // count] for index in range(count)]
        rows += [(name, chosen[start : start + _COLUMNS]) for start in range(0, count, _COLUMNS)]
    typical = source.splits["train"].sizes[1]
    size = Size(int(np.clip(_WIDTH * typical.height / typical.width, 64, 384)), _WIDTH)
    colours = palette.colours(source.splits["train"].pixels) / 255
    figure = Figure(figsize=(15, len(rows) * (2.45 * size.height / _WIDTH + 0.3) + 1.3), layout="constrained")
    shown = np.zeros(256, np.int64)
    for line, (split_name, pairs) in zip(figure.subplots(len(rows), _COLUMNS, squeeze=False), rows, strict=True):
        for axes in line:
            axes.set_axis_off()
        for axes, pair in zip(line, pairs, strict=False):
            image, labels = source.read(pair, size)
            labels = resized_labels(labels, size)
            shown += np.bincount(labels.ravel(), minlength=256)
            axes.imshow(np.hstack([image / 255, 0.4 * image / 255 + 0.6 * colours[labels]]), interpolation="nearest")
            axes.set_title(f"{split_name}: {_short(pair.image, 56)}", fontsize=9, parse_math=False)
    names = dict(enumerate(source.classes)) | {IGNORE: "ignored"}
    listed = sorted(index for index in np.argsort(-shown)[:_MAX_LEGEND].tolist() if shown[index])
    handles = [Patch(color=colours[index]) for index in listed]
    legend = figure.legend(
        handles, [_short(names[i], 18) for i in listed], loc="outside lower center", ncols=9, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
            figure.savefig(path, dpi=100)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None


def _short(text: str, length: int) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length // 2) :]}"
