"""An ablation's differences from its baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from lspsearch.analysis.rows import Ablation, Results, VariantRow
from lspsearch.errors import UserError, offer
from lspsearch.figures import style
from lspsearch.space.parameters import Label, spell

_VERDICTS = {
    "better": (style.BLUE, ">"),
    "worse": (style.RED, "<"),
    "equivalent": (style.GREEN, "s"),
    "undecided": ("#606060", "o"),
}
_CHANGES = {"latency": "latency_ms", "GFLOPs": "gflops", "parameters": "params"}
_MOST_TICKS = 12


@style.styled
def forest(results: Results, *variants: int | str) -> Figure:
    """Each variant's difference from the baseline, with its interval, over the margin."""
    ablation = _ablation(results)
    rows = [row for row in _chosen(results, variants) if row.verdict]
    if not rows:
        raise UserError(f"'{results.name}' has no verdict to draw. That takes a variant, and three seeds.")
    figure, axes = style.listing([row.variant + style.marked(row.protocol) for row in rows], 0.17)
    axes.axvspan(-ablation.design.margin, ablation.design.margin, color="#dddddd", alpha=0.6, lw=0, label="margin")
    axes.axvline(0, color="black", linewidth=0.7)
    for verdict, (colour, marker) in _VERDICTS.items():
        own = [
            (n, r.difference, r.difference_low, r.difference_high) for n, r in enumerate(rows) if r.verdict == verdict
        ]
        if own:
            places, middles, lows, highs = np.array(own).T
            axes.hlines(places, lows, highs, colour, linewidth=1)
            gid = style.keyed("forest", (row for row in rows if row.verdict == verdict))
            axes.plot(middles, places, marker, color=colour, label=verdict, gid=gid)
    axes.set_xlabel(f"mIoU less the baseline's{style.marked(ablation.variants[0].protocol)}")
    style.legend(figure)
    return figure


@style.styled
def lines(results: Results, x: str, by: str | None = None) -> Figure:
    """mIoU along one factor, with a line for each level of another. A bar is the interval of a difference."""
    ablation, cells = _ablation(results), _plane(results, *filter(None, (x, by)))
    levels, base = ablation.design.levels, ablation.variants[0]
    figure, axes = style.plot(2.3)
    axes.axhline(base.miou or 0, color="black", linestyle="--", linewidth=0.7, label="baseline")
    groups = [(level,) for level in levels[by]] if by else [()]
    for n, group in enumerate(groups):
        rows = {place: cells[key] for place, level in enumerate(levels[x]) if (key := (level, *group)) in cells}
        if not rows:
            continue
        places = np.array(list(rows)) + 0.45 * ((n + 0.5) / len(groups) - 0.5)
        scores = np.array([(base.miou or 0) + (row.difference or 0) for row in rows.values()])
        reach = np.array([(row.difference_high or 0) - (row.difference or 0) for row in rows.values()])
        label = f" {by}={spell(group[0])}" if group else "variants"
        axes.plot(places, scores, label=label, gid=style.keyed(f"line{n}", rows.values()), **style.series(n))
        axes.vlines(places, scores - reach, scores + reach, style.series(n)["color"], linewidth=0.7)
    axes.set(xlim=(-0.5, len(levels[x]) - 0.5), ylabel=f"Validation mIoU{style.marked(results.protocol)}")
    _levels(figure, axes, axes.xaxis, x, levels[x])
    style.legend(figure)
    return figure


@style.styled
def heat_map(results: Results, x: str, y: str) -> Figure:
    """The difference from the baseline for two factors. A star marks better or worse, and grey a cell not judged."""
    ablation, cells = _ablation(results), _plane(results, x, y)
    across, down = ablation.design.levels[x], ablation.design.levels[y]
    gaps = {key: row.difference or 0 for key, row in cells.items()}
    values = np.array([[gaps.get((a, b), np.nan) for a in across] for b in down], float)
    # The scale reaches well past the doubt, so that noise stays pale.
    doubt = [2 * ((row.difference_high or 0) - (row.difference or 0)) for row in cells.values()]
    reach = max(float(np.nanmax(abs(values))), ablation.design.margin, *doubt)
    figure, axes = style.plot(min(3.6, max(1.9, 0.6 + 0.3 * len(down))))
    edges = np.arange(len(across) + 1) - 0.5, np.arange(len(down) + 1) - 0.5
    mesh = axes.pcolormesh(*edges, values, cmap="RdBu", vmin=-reach, vmax=reach, edgecolors="white", linewidth=0.4)
    axes.set_facecolor("#bbbbbb")
    axes.grid(False)
    for (a, b), row in cells.items() if len(across) <= 6 and len(down) <= 20 else ():
        gap, star = gaps[a, b], "*" * (row.verdict in ("better", "worse"))
        text = "base" if row is ablation.variants[0] else f"{gap:+z.1f}{star}"
        colour = "white" if abs(gap) > 0.6 * reach else "black"
        axes.text(across.index(a), down.index(b), text, ha="center", va="center", fontsize=6, color=colour)
    _levels(figure, axes, axes.xaxis, x, across)
    _levels(figure, axes, axes.yaxis, y, down)
    bar = figure.colorbar(mesh, label=f"mIoU less the baseline's{style.marked(results.protocol)}".replace(" (", "\n("))
    bar.outline.set_visible(False)
    return figure


@style.styled
def variant_costs(results: Results, *variants: int | str) -> Figure:
    """Each variant's costs, against the baseline's."""
    base, rows = _ablation(results).variants[0], [row for row in _chosen(results, variants) if row.latency_ms]
    if not (rows and base.latency_ms):
        raise UserError(f"'{results.name}' has not timed the baseline and a variant yet")
    figure, axes = style.listing([row.variant for row in rows], 0.2)
    axes.axvline(0, color="black", linewidth=0.7)
    for n, (label, cost) in enumerate(_CHANGES.items()):
        changes = [100 * (getattr(row, cost) / getattr(base, cost) - 1) for row in rows]
        look: dict[str, Any] = style.series(n) | {
            "linestyle": "none",
            "markersize": 2.8,
            "gid": style.keyed(cost, rows),
        }
        axes.plot(changes, np.arange(len(rows)) + 0.18 * (n - 1), label=label, **look)
    axes.set_xlabel("Change in cost (%)")
    style.legend(figure)
    return figure


def _ablation(results: Results) -> Ablation:
    if not results.ablation:
        raise UserError(f"this figure needs an ablation, and '{results.name}' is a search")
    return results.ablation


def _chosen(results: Results, variants: Sequence[int | str]) -> list[VariantRow]:
    rows = [results.find(variant) for variant in variants] or results.trials[1:]
    return [row for row in rows if isinstance(row, VariantRow)]


def _plane(results: Results, *factors: str) -> dict[tuple[Label, ...], VariantRow]:
    ablation = _ablation(results)
    if unknown := [factor for factor in factors if factor not in ablation.design.levels]:
        raise UserError(f"'{results.name}' does not vary '{unknown[0]}'. {offer(unknown[0], ablation.design.levels)}")
    if not (cells := ablation.plane(factors)):
        raise UserError(f"'{results.name}' has no verdicts yet along {' and '.join(factors)}")
    return cells


def _levels(figure: Figure, axes: Axes, axis: Axis, factor: str, levels: Sequence[Label]) -> None:
    places = range(0, len(levels), -(-len(levels) // _MOST_TICKS))
    labels = [style.short(spell(levels[place]), 16) for place in places]
    axis.set_ticks(places, labels)
    axis.set_label_text(style.short(factor, 24))
    longest = max(map(len, labels))
    if axis is axes.xaxis and len(labels) * (longest + 1) > 26:
        axis.set_tick_params(rotation=90)
        figure.set_figheight(figure.get_figheight() + 0.055 * longest)
