"""Numbers as text, for the console, the report and CSV."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lspsearch.space.parameters import spell

if TYPE_CHECKING:
    import pandas as pd


class Figures(str):
    """A number or an interval as it is shown. It keeps what it was rounded from, for sorting and for CSV."""

    values: tuple[float, ...]


def figures(shown: str, *values: float) -> str:
    text = Figures(shown)
    text.values = values
    return text


def number(value: float | None, form: str) -> str:
    return "" if value is None else figures(format(value, form), value)


def figure(name: str, value: float | None) -> str:
    if value is None:
        return ""
    if name == "params":
        shown = f"{value / 1e6:.2f}M" if value >= 999_500 else f"{value / 1e3:.3g}k" if value >= 1000 else f"{value:g}"
        return figures(shown, value)
    if name == "gflops":
        return number(value, ".2g" if 0 < value < 0.01 else ".3f" if value < 10 else ".1f")
    return number(value, ".2f" if name == "latency_ms" and value < 100 else ".1f")


def signed(name: str, value: float | None) -> str:
    if value is None:
        return ""
    size = f"{abs(value):.2f}" if name == "difference" else figure(name, abs(value))
    return figures(size if not size.strip("0.") else ("+" if value > 0 else "-") + size, value)


def interval(low: float | None, high: float | None, shown: Callable[[float], str] = "{:+.2f}".format) -> str:
    return "" if low is None or high is None else figures(f"{shown(low)} to {shown(high)}", low, high)


def listed(items: Sequence[str], most: int, between: str = ", ") -> str:
    return between.join([*items[:most], *[f"and {len(items) - most} more"] * (len(items) > most)])


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h {minutes % 60:02}m" if minutes >= 60 else f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
    )


def parameters(values: Mapping[str, Any]) -> str:
    """The values of a per-block parameter are listed under one name, in the blocks' order."""

    def place(name: str) -> tuple[str, list[int]]:
        base, _, position = name.partition("@")
        return base, [int(part) for part in position.split(".") if part]

    grouped: dict[str, list[str]] = {}
    for name in sorted(values, key=place):
        grouped.setdefault(place(name)[0], []).append(spell(values[name]))
    return " ".join(f"{name}={'/'.join(group)}" for name, group in grouped.items())


def as_json(rows: Sequence[Any]) -> str:
    """One row a line."""
    return "[" + ",".join(f"\n  {json.dumps(vars(row))}" for row in rows) + "\n]"


def as_csv(table: pd.DataFrame) -> str:
    texts = {str(name): table[name].map(inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n").rstrip("\n")


def inert(value: object) -> object:
    """A spreadsheet would run such a cell as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
