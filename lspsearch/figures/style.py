"""What all figures share: their size, colours, labels and files."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from lspsearch.analysis.rows import Row

COLUMN = 3.3
"""Inches. With the font sizes below, a figure is legible as it is in a paper of two columns."""

# Okabe and Ito's palette, which colour-blind readers can tell apart. Markers and dashes repeat what it says.
BLUE, RED, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8c8c8c"
COLOURS = (BLUE, RED, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000", GREY)
MARKERS = "osD^vPX<"

_OPTIONAL = "_optional"  # the underscore keeps it out of a legend
_LETTERS = 56  # that fit across a column
_SETTINGS: dict[Any, Any] = {
    "font.size": 7,
    "axes.labelsize": 7.5,
    "axes.titlesize": 7,
    "axes.titlelocation": "left",
    "axes.titlepad": 3,
    "axes.titley": 1,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.6,
    "text.parse_math": False,  # names are the user's, and may hold dollar signs
    "text.hinting": "none",  # so that a label is as wide in print as when it was laid out
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "lspsearch",
}
_UNDATED: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "png": {"Software": None},
}


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Draws in our style whatever the user's is, and settles the layout once for all formats."""

    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with _style():
            figure = draw(*args, **kwargs)
            if engine := figure.get_layout_engine():
                engine.execute(figure)
                figure.set_layout_engine(None)
            for axes in figure.axes:
                _place_labels(axes)
        return figure

    return drawn


def rendered(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    with _style():
        figure.savefig(file, format=format, dpi=300, metadata=_UNDATED[format])
    return file.getvalue()


def blank(height: float, layout: Any = "constrained") -> Figure:
    figure = Figure(figsize=(COLUMN, height), layout=layout)
    FigureCanvasAgg(figure)
    return figure


def plot(height: float = 2.4) -> tuple[Figure, Axes]:
    figure = blank(height)
    axes = figure.subplots()
    # Left to itself, the number of ticks follows the layout, and their labels may then outgrow it.
    axes.locator_params("x", nbins=6, steps=(1, 2, 5, 10))
    axes.locator_params("y", nbins=9, steps=(1, 2, 5, 10))
    return figure, axes


def listing(labels: Sequence[str], row_height: float = 0.14) -> tuple[Figure, Axes]:
    """A plot with a labelled row at each of 0, 1, 2 and so on, from the top."""
    labels = [wrapped(label, 24, 3) for label in labels]
    lines = max(label.count("\n") for label in labels)
    figure, axes = plot(0.6 + max(2, len(labels)) * max(row_height, 0.14 + 0.12 * lines))
    axes.set(ylim=(len(labels) - 0.5, -0.5), yticks=[])
    axes.locator_params("x", nbins=4)
    # Ticks would do, at five times the cost.
    for place, label in enumerate(labels):
        axes.text(-0.025, place, label, transform=axes.get_yaxis_transform(), ha="right", va="center")
    axes.hlines(range(len(labels)), 0, 1, "#eeeeee", linewidth=0.5, zorder=0.4, transform=axes.get_yaxis_transform())
    return figure, axes


def points(axes: Axes, rows: Iterable[Row], x: str, y: str, prefix: str = "", **look: Any) -> None:
    if rows := list(rows):
        places = ([getattr(row, name) for row in rows] for name in (x, y))
        look = dict[str, Any](marker="o", zorder=3) | look
        axes.plot(*places, linestyle="none", gid=keyed(f"{x}-{y}", rows, prefix), **look)


def keyed(name: str, rows: Iterable[Row], prefix: str = "") -> str:
    """The id of a group of points in an SVG. It lists their rows' keys, by which the page names a point."""
    return ".".join([f"rows-{name}", *(prefix + row.key for row in rows)])


def series(n: int) -> dict[str, Any]:
    return {"color": COLOURS[n % len(COLOURS)], "marker": MARKERS[(n + n // len(MARKERS)) % len(MARKERS)]}


def annotate(axes: Axes, text: str, place: tuple[float, float], colour: str) -> None:
    """A label that is placed once the layout is settled."""
    look: dict[str, Any] = {"color": colour, "fontsize": 6.5, "in_layout": False}
    axes.annotate(short(text, 20), place, (0, 0), textcoords="offset points", label=_OPTIONAL, **look)


def legend(figure: Figure, handles: Sequence[Any] = ()) -> None:
    """Under the plot, which keeps its height."""
    handles = handles or figure.axes[0].get_legend_handles_labels()[0]
    labels = [" " + short(str(handle.get_label()).strip(), 40) for handle in handles]
    widths = [5 + len(label) for label in labels]
    columns = len(labels) if sum(widths) <= _LETTERS else max(1, _LETTERS // max(widths))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.135 * math.ceil(len(labels) / columns))
    spacing: dict[str, Any] = {"handletextpad": 0.1, "columnspacing": 1, "labelspacing": 0.3, "handlelength": 1.6}
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, **spacing)


def named(row: Row) -> str:
    """For a legend, which would leave out a label that starts with an underscore."""
    return f" {row.title}{marked(row.protocol)}"


def marked(protocol: str) -> str:
    return "" if protocol in ("scratch", "") else f" ({protocol})"


def short(text: str, length: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length // 2) + 1 :]}"


def wrapped(text: str, width: int, lines: int) -> str:
    text = short(text, width * lines)
    parts = textwrap.wrap(text, width)
    return "\n".join(parts if len(parts) <= lines else (text[n : n + width] for n in range(0, len(text), width)))


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks
        yield


def _place_labels(axes: Axes) -> None:
    """Each goes to a free corner of its point. One that has none is left out."""
    if not (labels := [text for text in axes.texts if isinstance(text, Annotation) and text.get_label() == _OPTIONAL]):
        return
    axes.autoscale_view()
    dots = [np.stack([line.get_xydata()] * 2, 1) for line in axes.lines if line.get_gid()]
    bars = [np.array(bars.get_segments()) for bars in axes.collections if isinstance(bars, LineCollection)]
    ends = axes.transData.transform(np.concatenate(dots + bars).reshape(-1, 2)).reshape(-1, 2, 2)
    taken = [Bbox(pair).padded(1.5) for pair in ends]
    for label in labels:
        for x, y in ((-1, 1), (1, -1), (1, 1), (-1, -1)):
            label.set(position=(3 * x, 2 * y), ha="left" if x > 0 else "right", va="bottom" if y > 0 else "top")
            box = label.get_window_extent()
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box.padded(1))
                break
        else:
            label.remove()
