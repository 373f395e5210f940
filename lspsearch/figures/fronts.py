"""Accuracy against cost."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from lspsearch.analysis import comparison, trends
from lspsearch.analysis.front import best_for
from lspsearch.analysis.rows import Results, Row
from lspsearch.errors import UserError, offer
from lspsearch.figures import style
from lspsearch.figures.style import BLUE, GREY, RED
from lspsearch.profiling.costs import COSTS

_NAMED_BASELINES = 7
_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))


@style.styled
def pareto(results: Results, cost: str = "latency_ms") -> Figure:
    """mIoU against one cost. The line is the front for that cost alone; filled points are the study's own front."""
    _check(cost)
    figure, axes = style.plot()
    scored, baselines = results.scored(), [row for row in results.baselines if row.scored]
    _others(axes, [row for row in scored if not row.pareto], cost, "miou")
    _front(axes, results, cost, BLUE)
    style.points(axes, results.front, cost, "miou", color=BLUE, label="front")
    _intervals(axes, baselines, cost, RED)
    if len(baselines) > _NAMED_BASELINES:
        style.points(axes, baselines, cost, "miou", color=RED, marker="s", label="baselines")
    else:
        for row, marker in zip(baselines, style.MARKERS[1:], strict=False):
            style.points(axes, [row], cost, "miou", color=RED, marker=marker, label=f" {row.label}")
    if limit := results.definition["limits"].get(cost):
        axes.axvline(limit, color="black", linestyle="--", linewidth=0.8, label="limit")
    for row in results.front:
        style.annotate(axes, row.label, (getattr(row, cost), row.miou or 0), BLUE)
    _label(axes, [results], cost)
    style.legend(figure)
    return figure


@style.styled
def overlay(studies: Sequence[Results], cost: str = "latency_ms") -> Figure:
    """The fronts of several studies. An axis says so if they are not comparable along it."""
    _check(cost)
    if not studies:
        raise UserError("there are no studies to draw")
    figure, axes = style.plot()
    for n, results in enumerate(comparison.on_one_scale(studies)):
        results.scored()
        _front(axes, results, cost, style.COLOURS[n % len(style.COLOURS)])
        style.points(axes, results.front, cost, "miou", f"{n}-", label=f" {results.name}", **style.series(n))
    _label(axes, studies, cost)
    spoiled = {measure for difference in comparison.differences(studies) for measure in difference.spoils}
    for axis, measure in ((axes.xaxis, cost), (axes.yaxis, "miou")):
        axis.set_label_text(axis.get_label_text() + "\n(not comparable between studies)" * (measure in spoiled))
    style.legend(figure)
    return figure


@style.styled
def progress(results: Results) -> Figure:
    """How the front grew, by the scores that the sampler saw."""
    found = trends.progress(results)
    unit, seconds = next(unit for unit in _UNITS if found.seconds[-1] > 2 * unit[1] or unit[1] == 1)
    figure, axes = style.plot(2)
    lines = {"its most accurate network": found.best}
    if found.cost:
        lines[f"its mean over the range of {trends.WORDS[found.cost]}"] = found.mean
    for n, (label, values) in enumerate(lines.items()):
        look: dict[str, Any] = style.series(n) | {"linestyle": ("-", "--")[n], "markevery": [-1]}
        axes.step(found.seconds / seconds, values, where="post", label=label, **look)
    axes.set_xlim(left=0)
    axes.set(xlabel=f"The study's time ({unit})", ylabel=f"mIoU of the front{style.marked(results.protocol)}")
    style.legend(figure)
    return figure


@style.styled
def latency_against_gflops(results: Results) -> Figure:
    """The networks that are furthest from the trend are labelled."""
    found = trends.disagreement(results)
    figure, axes = style.plot()
    rows = [row for row, _ in found.rows]
    _others(axes, [row for row in rows if not row.pareto and not row.baseline], "gflops", "latency_ms")
    style.points(axes, (row for row in rows if row.pareto), "gflops", "latency_ms", color=BLUE, label="front")
    baselines = (row for row in rows if row.baseline)
    style.points(axes, baselines, "gflops", "latency_ms", color=RED, marker="s", label="baselines")
    if len(rows) > 2:
        trend = np.array(sorted({(row.gflops, usual) for row, usual in found.rows}))
        axes.plot(*trend.T, color="black", linewidth=0.7, label="trend")
    for row, _ in found.furthest(6):
        style.annotate(axes, row.label, (row.gflops or 0, row.latency_ms or 0), "black")
    axes.margins(0.08)
    _scale(axes, axes.xaxis, "gflops", [results])
    _scale(axes, axes.yaxis, "latency_ms", [results])
    style.legend(figure)
    return figure


def _check(cost: str) -> None:
    if cost not in COSTS:
        raise UserError(f"'{cost}' is not a cost. {offer(cost, COSTS)}")


def _others(axes: Axes, rows: Sequence[Row], x: str, y: str) -> None:
    size = 3.2 if len(rows) < 200 else 1.8
    look: dict[str, Any] = {
        "color": GREY,
        "markerfacecolor": "none",
        "markersize": size,
        "markeredgewidth": size / 6,
        "zorder": 2,
    }
    style.points(axes, rows, x, y, label="other trials", **look)


def _front(axes: Axes, results: Results, cost: str, colour: str) -> None:
    best = best_for(results.front, cost)
    axes.step([getattr(r, cost) for r in best], [r.miou or 0 for r in best], where="post", color=colour, alpha=0.45)
    _intervals(axes, results.front, cost, colour)


def _intervals(axes: Axes, rows: Sequence[Row], cost: str, colour: str) -> None:
    if known := [(getattr(row, cost), row.miou_low, row.miou_high) for row in rows if row.miou_low is not None]:
        places, lows, highs = np.array(known).T
        axes.vlines(places, lows, highs, colour, linewidth=0.7, zorder=2.5)


def _label(axes: Axes, studies: Sequence[Results], cost: str) -> None:
    axes.margins(0.09)
    _scale(axes, axes.xaxis, cost, studies)
    protocols = " and ".join(sorted({results.protocol for results in studies}))
    axes.set_ylabel(f"Validation mIoU{_at({size for r in studies for size in r.sizes})}{style.marked(protocols)}")


def _scale(axes: Axes, axis: Axis, cost: str, studies: Sequence[Results]) -> None:
    low, high = axis.get_data_interval()
    if high > 6 * low:
        (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(EngFormatter(sep="") if cost == "params" else "{x:g}")
    inputs = {results.definition["profile"]["input"] or size for results in studies for size in results.sizes}
    axis.set_label_text(COSTS[cost] + _at(inputs) * (cost != "params"))


def _at(sizes: set[str]) -> str:
    return f" at {min(sizes)}" if len(sizes) == 1 else " at several sizes"
