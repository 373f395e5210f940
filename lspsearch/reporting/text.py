"""Numbers and rows as text, for the console, the report and CSV."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lspsearch.analysis.results import Results, Row

HEADINGS = ("trial", "mIoU", "seeds", "latency ms", "GFLOPs", "params", "parameters")


def figure(name: str, value: float | None) -> str:
    if value is None:
        return ""
    if name == "params":
        return f"{value / 1e6:.2f}M" if value >= 999_500 else f"{value / 1e3:.3g}k"
    if name == "gflops":
        return f"{value:.3f}" if value < 10 else f"{value:.1f}"
    return f"{value:.2f}" if name == "latency_ms" and value < 100 else f"{value:.1f}"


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
        grouped.setdefault(place(name)[0], []).append(str(values[name]).replace(" ", "").replace('"', ""))
    return " ".join(f"{name}={'/'.join(group)}" for name, group in grouped.items())


def cells(row: Row) -> tuple[str, ...]:
    """One text for each of HEADINGS."""
    miou = figure("miou", row.miou) + (f" ±{row.miou_sd:.1f}" if row.miou_sd is not None else "")
    costs = (figure(name, getattr(row, name)) for name in ("latency_ms", "gflops", "params"))
    detail = "; ".join(filter(None, (parameters(row.parameters), row.cause, "baseline" if row.baseline else "")))
    return (row.label, miou or row.state.lower(), str(row.seeds or ""), *costs, detail)


def as_json(results: Results, baselines: bool) -> str:
    return json.dumps([asdict(row) for row in results.trials + (results.baselines if baselines else [])], indent=2)


def as_csv(results: Results, baselines: bool) -> str:
    def inert(value: object) -> object:
        """A spreadsheet would run such a cell as a formula."""
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    table = results.frame(baselines).astype(object).map(inert)
    return table.to_csv(index=False, lineterminator="\n")


def noise_warning(results: Results) -> str:
    single = all(row.seeds == 1 for row in results.front)
    return (
        f"{'Each score is' if single else 'A score with one seed is'} one short training, and the best of many is "
        "flattered by luck. Gaps of a point or two of mIoU may be noise."
    )
