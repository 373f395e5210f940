"""Block diagrams."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from lspsearch.analysis.rows import Results
from lspsearch.config.settings import Settings
from lspsearch.figures import style
from lspsearch.space.architecture import Architecture
from lspsearch.space.parameters import spell

# In inches.
_PANEL, _GUTTER, _BOX, _LINE, _GAP = style.COLUMN / 2, 0.29, 1.26, 0.105, 0.035
_LETTERS = 25
_FILLS = {"plain": "#e6e6e6", "d": "#f9dfa6", "lsp": "#b5dbf4", "ddm": "#b0e3d1"}
_ENDS, _USERS = "#ffffff", "#f0d0e2"


class _Box(NamedTuple):
    text: str
    fill: str
    stride: int | None
    """Of its output."""


def networks(results: Results, *trials: int | str) -> Figure:
    """Of front networks, baselines or variants, by default six. Lines at the right lead to the head."""
    panels = []
    for row in results.picked(trials, 6):
        facts = f"{row.miou:.1f} mIoU{style.marked(row.protocol)}, {row.latency_ms:.3g} ms"
        panels.append((f"{style.short(row.title, _LETTERS)}\n{facts}", results.exhibit(row).network))
    return diagrams(panels)


@style.styled
def diagrams(panels: Sequence[tuple[str, Architecture]]) -> Figure:
    """Two abreast, each under its title. It is drawn without axes, in inches down from the top, which is quicker."""
    figure = style.blank(1, layout=None)
    inches, top = figure.dpi_scale_trans, 0.0
    texts: list[tuple[float, float, str, dict[str, Any]]] = []
    shapes, fills, strokes = [], [], []
    for pair in itertools.batched(panels, 2):
        bottom = top
        for column, (title, network) in enumerate(pair):
            left = (column if panels[1:] else 0.5) * _PANEL + _GUTTER
            right, middle = left + _BOX, left + _BOX / 2
            texts.append((middle, top + 0.06, title, {"ha": "center", "va": "top", "fontsize": 6.5}))
            y, taps = top + 0.1 + 0.11 * len(title.splitlines()), {}
            for box in _boxes(network):
                end = y + 0.04 + _LINE * len(box.text.splitlines())
                centre = (y + end) / 2
                shapes.append([(left, y), (right, y), (right, end), (left, end)])
                fills.append(box.fill)
                texts.append((middle, centre, box.text, {"ha": "center"}))
                if box.stride:
                    if box.stride not in taps:
                        texts.append((left - 0.03, centre, f"1/{box.stride}", {"ha": "right", "color": "#555555"}))
                    taps[box.stride] = centre
                    strokes.append([(middle, end), (middle, end + _GAP)])
                y = end + _GAP
            for feature in network.head_inputs()[:-1]:
                tap, out = taps[feature.stride], right + 0.06
                strokes.append([(right, tap), (out, tap), (out, centre), (right, centre)])
            bottom = max(bottom, y + 0.04)
        top = bottom
    figure.set_figheight(top)
    shapes, strokes = ([[(x, top - y) for x, y in path] for path in paths] for paths in (shapes, strokes))
    figure.add_artist(PolyCollection(shapes, facecolors=fills, edgecolors="#555555", linewidths=0.5, transform=inches))
    figure.add_artist(LineCollection(strokes, colors="#555555", linewidths=0.5, transform=inches))
    for x, y, text, look in texts:
        figure.text(x, top - y, text, transform=inches, **dict[str, Any](va="center", fontsize=6) | look)
    return figure


def _boxes(network: Architecture) -> list[_Box]:
    """A run of equal blocks is one box."""
    boxes = [_Box(_described("stem", network.stem), _ENDS, 2)]
    for (block, stride), run in itertools.groupby((b, before.stride * b.stride) for _, b, before in network.blocks()):
        count = len(list(run))
        name = f"{count} \u00d7 " * (count > 1) + style.short(block.type.rpartition(".")[2], 15)
        boxes.append(_Box(_described(name, block), _FILLS.get(block.type, _USERS), stride))
    if network.attention:
        boxes.append(_Box("attention", _ENDS, boxes[-1].stride))
    return [*boxes, _Box(_described(network.head.type, network.head), _ENDS, None)]


def _described(name: str, part: Settings) -> str:
    """Its width, and the settings that are not at their defaults."""
    settings = part.model_dump(mode="json")
    width = settings.pop("width")
    shown = part.model_dump(mode="json", exclude_defaults=True).keys() | ({"kernel"} if name.endswith("lsp") else set())
    others = [f"{key} {spell(value)}" for key, value in settings.items() if key in shown - {"type", "stride", "code"}]
    lines = [f"{name} {width}"]
    for other in (style.short(other, _LETTERS) for other in others):
        if len(lines[-1]) + 2 + len(other) <= _LETTERS:
            lines[-1] += f", {other}"
        else:
            lines.append(other)
    return "\n".join(lines)
