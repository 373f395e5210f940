"""Scores by class, by step and by parameter."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from lspsearch.analysis import importance
from lspsearch.analysis.rows import Results
from lspsearch.errors import UserError, offer
from lspsearch.figures import style


@style.styled
def class_iou(results: Results, *trials: int | str, classes: Sequence[str] = ()) -> Figure:
    """By default of four networks, and of all classes that the validation labels hold."""
    rows, known = results.picked(trials, 4), results.scored_classes
    classes = [classes] if isinstance(classes, str) else classes
    if unknown := [name for name in classes if name not in known]:
        raise UserError(f"'{unknown[0]}' is not a class of the validation labels. {offer(unknown[0], known)}")
    classes = classes or known
    figure, axes = style.listing([style.short(name, 24) for name in classes], 0.14 if len(classes) > 20 else 0.18)
    for n, row in enumerate(rows):
        shift = 0.5 * ((n + 0.5) / len(rows) - 0.5)
        places = [row.class_iou[name] or 0 for name in classes], [y + shift for y in range(len(classes))]
        axes.plot(*places, linestyle="none", markersize=2.6, label=style.named(row), **style.series(n))
    axes.set(xlim=(-3, 103), xticks=range(0, 101, 25), xlabel="Validation IoU")
    style.legend(figure)
    return figure


@style.styled
def learning_curves(results: Results, *trials: int | str) -> Figure:
    """The training loss, as the mean over each network's seeds. By default of six networks."""
    figure, axes = style.plot(2.1)
    for n, row in enumerate(results.picked(trials, 6)):
        losses = results.exhibit(row).losses
        every = max(1, len(losses) // 4)
        look: dict[str, Any] = style.series(n) | {"markevery": (n % every, every), "markersize": 2.8, "linewidth": 0.8}
        axes.plot(list(losses), list(losses.values()), label=style.named(row), **look)
    axes.set_xlim(left=0)
    axes.locator_params("x", nbins=5, integer=True)
    axes.set(xlabel="Step", ylabel="Training loss")
    style.legend(figure)
    return figure


@style.styled
def parameter_effects(results: Results, *parameters: str) -> Figure:
    """The median mIoU of the trials at each value, and its quartiles. It shows what went together, not a cause."""
    found = importance.by_value(results.trials)
    if unknown := [name for name in parameters if name not in found]:
        raise UserError(f"'{unknown[0]}' does not vary among the scored trials. {offer(unknown[0], found)}")
    if not found:
        raise UserError(f"no parameter varies among the scored trials of '{results.name}'")
    groups = [(n, name, group) for n, name in enumerate(parameters or found) for group in found[name]]
    figure, axes = style.listing([f"{style.short(name, 18)} {style.short(g.values, 18)}" for _, name, g in groups])
    places, (lows, medians, highs) = range(len(groups)), zip(*(g.quartiles for _, _, g in groups), strict=True)
    if shaded := [place for place, (n, _, _) in enumerate(groups) if n % 2]:
        axes.barh(shaded, 1, 1, color="#f2f2f2", linewidth=0, zorder=0, transform=axes.get_yaxis_transform())
    axes.hlines(places, lows, highs, style.BLUE, linewidth=1)
    axes.plot(medians, places, "o", color=style.BLUE)
    axes.set_xlabel(f"mIoU{style.marked(results.protocol)}: median, quartiles")
    return figure
