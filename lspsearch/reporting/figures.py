"""The report's plots."""

from __future__ import annotations

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from lspsearch.analysis.front import on_front
from lspsearch.analysis.rows import Ablation, Results, Row
from lspsearch.profiling.costs import COSTS

if TYPE_CHECKING:
    from lspsearch.profiling.fields import Field

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_FRONT, _BASELINE, _OTHER = "#0072b2", "#d55e00", "#a0a0a0"
_BASELINE_MARKERS = "Ds^vPX<>"
_VERDICTS = {
    "better": (_FRONT, ">"),
    "worse": (_BASELINE, "<"),
    "equivalent": ("#009e73", "s"),
    "undecided": ("#707070", "o"),
}
_FAINTEST = 1e-3


def pareto(results: Results, cost: str) -> Figure:
    """mIoU against one cost. The line is the front for that cost alone; filled points are the study's own front."""
    figure = Figure(figsize=(5.2, 4.2), layout="constrained")
    axes = figure.subplots()
    scored = sorted((row for row in results.trials if row.miou is not None), key=lambda row: getattr(row, cost))
    best = [row for row, kept in zip(scored, on_front([vars(r) for r in scored], ("miou", cost)), strict=True) if kept]
    axes.step(*_points(best, cost), where="post", color=_FRONT, linewidth=1, alpha=0.5)
    if others := [row for row in scored if not row.pareto]:
        axes.scatter(*_points(others, cost), s=22, facecolors="none", edgecolors=_OTHER, label="other trials")
    front = [row for row in scored if row.pareto]
    axes.scatter(*_points(front, cost), s=34, color=_FRONT, zorder=3, label="the study's front")
    for row in (row for row in scored + results.baselines if row.miou_low is not None):
        colour = _BASELINE if row.baseline else _FRONT if row.pareto else _OTHER
        axes.vlines(getattr(row, cost), row.miou_low or 0, row.miou_high or 0, colour, linewidth=1)
    for index, row in enumerate(row for row in results.baselines if row.miou is not None):
        marker = _BASELINE_MARKERS[index % len(_BASELINE_MARKERS)]
        axes.scatter(*_points([row], cost), s=36, marker=marker, color=_BASELINE, zorder=3, label=f" {row.label}")
    if limit := results.definition["limits"].get(cost):
        axes.axvline(limit, color="black", linestyle="--", linewidth=1, label="limit")
    _label_axes(axes, results, cost)
    _label_points(axes, front[::-1], cost)
    legend = figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def forest(ablation: Ablation) -> Figure:
    """Each variant's difference from the baseline, with its interval, over the margin."""
    rows = [row for row in ablation.variants if row.verdict]
    figure = Figure(figsize=(7.5, 1.3 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(-ablation.design.margin, ablation.design.margin, color="#eeeeee", label="margin")
    axes.axvline(0, color="black", linewidth=1)
    for verdict, (colour, marker) in _VERDICTS.items():
        own = [
            (n, r.difference, r.difference_low, r.difference_high) for n, r in enumerate(rows) if r.verdict == verdict
        ]
        if own:
            places, middles, lows, highs = np.array(own).T
            axes.hlines(places, lows, highs, colour, linewidth=1.5)
            axes.scatter(middles, places, color=colour, marker=marker, zorder=3, label=verdict)
    labels = [textwrap.shorten(row.variant, 60, placeholder="...") + _marked(row.protocol) for row in rows]
    axes.set_yticks(range(len(rows)), labels, parse_math=False)
    baseline = f"baseline{_marked(ablation.variants[0].protocol)}"
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"Validation mIoU less that of the {baseline}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


def receptive_fields(fields: Sequence[Field]) -> Figure:
    """A row for each network and a column for each stage. Darker pixels count for more, on a log scale."""
    networks = list(dict.fromkeys(field.network for field in fields))
    stages, (height, width) = max(field.stage for field in fields), fields[0].influence.shape
    figure = Figure(figsize=(0.9 + 3 * stages, len(networks) * (0.55 + 3 * height / width)), layout="constrained")
    grid = figure.subplots(len(networks), stages, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for axes in grid.flat:
        axes.set_visible(False)
    for field in fields:
        axes = grid[networks.index(field.network), field.stage - 1]
        shares = np.maximum(field.influence / field.influence.max(), _FAINTEST)
        image = axes.imshow(shares, cmap="Blues", norm=LogNorm(_FAINTEST, 1))
        axes.set_title(f"{field.network}{_marked(field.protocol)}\nstage {field.stage}", fontsize=9, parse_math=False)
        axes.set_visible(True)
    figure.colorbar(image, ax=grid, shrink=0.8, label="Gradient, against its peak")
    return figure


def svg(figure: Figure) -> str:
    """For use inside a page."""
    text = io.StringIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none"}),
        warnings.catch_warnings(action="ignore"),
    ):  # of letters that the font lacks
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _marked(protocol: str) -> str:
    return "" if protocol == "scratch" else f" ({protocol})"


def _points(rows: Sequence[Row], cost: str) -> tuple[list[float], list[float]]:
    return [getattr(row, cost) for row in rows], [row.miou or 0 for row in rows]


def _label_axes(axes: Axes, results: Results, cost: str) -> None:
    axes.margins(0.08)
    low, high = axes.dataLim.intervalx
    if high > 12 * low:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if cost == "params" else FuncFormatter(lambda x, _: f"{x:g}"))
    sizes = " or ".join(results.definition["data"]["size"])
    at = "" if cost == "params" else f" at {results.definition['profile']['input'] or sizes}"
    axes.set(xlabel=COSTS[cost] + at, ylabel=f"Validation mIoU at {sizes}{_marked(results.protocol)}")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _label_points(axes: Axes, rows: Sequence[Row], cost: str) -> None:
    """A label that would run into an earlier one is left out."""
    axes.autoscale_view()
    taken: list[tuple[float, float]] = []
    for row in rows:
        place = (getattr(row, cost), row.miou or 0)
        x, y = (axes.transScale + axes.transLimits).transform(place)
        if all(abs(x - other_x) > 0.04 or abs(y - other_y) > 0.04 for other_x, other_y in taken):
            taken.append((x, y))
            axes.annotate(row.label, place, (-4, 4), textcoords="offset points", ha="right", color=_FRONT, fontsize=9)
