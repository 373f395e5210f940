"""Results as tables of text, which the console and the report both show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lspsearch.analysis.rows import Ablation, Row, TrialRow, VariantRow
from lspsearch.reporting.text import figure, interval, parameters, signed
from lspsearch.storage.design import MAX_SEEDS

if TYPE_CHECKING:
    from lspsearch.analysis.calibration import Calibration
    from lspsearch.analysis.importance import Importance
    from lspsearch.profiling.fields import Field


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def trials(rows: Sequence[Row]) -> Table:
    def cells(row: Row) -> dict[str, str]:
        tied = ", ".join(row.tied_with) if isinstance(row, TrialRow) else ""
        notes = (parameters(row.parameters), row.cause, row.baseline and "baseline", tied and f"tied with {tied}")
        return {
            "trial": row.label,
            **_score(row),
            "95% interval": interval(row.miou_low, row.miou_high, "{:.1f}".format),
            "latency ms": figure("latency_ms", row.latency_ms),
            "GFLOPs": figure("gflops", row.gflops),
            "params": figure("params", row.params),
            "parameters": "; ".join(filter(None, notes)),
        }

    return _table(map(cells, rows))


def verdicts(ablation: Ablation) -> Table:
    def cells(row: VariantRow) -> dict[str, str]:
        verdict = _verdict(row.verdict or "", row.seeds_needed) + (", by its own noise" if row.pooled is False else "")
        return {
            "variant": row.variant,
            **_score(row),
            "difference": signed("difference", row.difference),
            "interval": interval(row.difference_low, row.difference_high),
            "verdict": f"failed {row.cause}" if row.cause else verdict,
        }

    return _table(map(cells, ablation.variants))


def costs(ablation: Ablation) -> Table:
    """The baseline has its costs, and the others their changes."""

    def cells(row: VariantRow) -> dict[str, str]:
        changes = {"latency_ms": row.latency_change_ms, "gflops": row.gflops_change, "params": row.params_change}
        shown = [
            figure(cost, getattr(row, cost)) if row is ablation.variants[0] else signed(cost, change)
            for cost, change in changes.items()
        ]
        headings = ("variant", "trial", "latency ms", "GFLOPs", "params")
        return dict(zip(headings, (row.variant, str(row.number), *shown), strict=True))

    return _table(map(cells, ablation.variants))


def effects(ablation: Ablation) -> Table:
    return _table(
        {
            "effect": effect.contrast,
            "protocol": effect.protocol,
            "difference": signed("difference", effect.difference),
            "interval": interval(effect.difference_low, effect.difference_high),
            "verdict": _verdict(effect.verdict, effect.seeds_needed),
        }
        for effect in ablation.effects
    )


def class_noise(ablation: Ablation) -> Table:
    return _table(
        {"class": noise.name, "SD of its IoU": f"{noise.sd:.2f}", "share of the noise": f"{noise.share:.0%}"}
        for noise in ablation.class_noise
    )


def importances(found: Sequence[Importance]) -> Table:
    return _table(
        {"parameter": one.parameter, "share of the variance in mIoU": f"{one.share:.0%}", "trials": str(one.trials)}
        for one in found
    )


def receptive_fields(fields: Sequence[Field]) -> Table:
    return _table(
        {
            "network": field.network,
            "protocol": field.protocol,
            "stage": str(field.stage),
            "half of it within": f"{field.side_50} px",
            "nine tenths within": f"{field.side_90} px",
            "gridding": f"{field.gridding:.2f}",
        }
        for field in fields
    )


def calibration(found: Calibration) -> Table:
    def kendall(value: float | None) -> str:
        return "" if value is None else f"{value:.2f}"

    rows = [
        {
            "training": f"{option.steps} steps, {option.protocol}" + (" (yours)" if option.own else ""),
            "seconds": f"{option.seconds:.1f}",
            "noise SD": f"{option.noise_sd:.2f}",
            **{f"{seeds} seeds show": f"{effect:.1f}" for seeds, effect in option.detectable.items()},
            "Kendall": kendall(option.kendall),
            "95% interval": interval(option.kendall_low, option.kendall_high, kendall),
            "at near-equal GFLOPs": kendall(option.kendall_near),
        }
        for option in found.options
    ]
    alone = {
        "training": "none: GFLOPs alone",
        "Kendall": kendall(found.gflops.kendall),
        "95% interval": interval(found.gflops.kendall_low, found.gflops.kendall_high, kendall),
        "at near-equal GFLOPs": kendall(found.gflops_kendall_near),
    }
    itself = {
        "training": "long, seed against seed",
        "noise SD": f"{found.reference_noise_sd:.2f}",
        "Kendall": kendall(found.reference.kendall),
        "95% interval": interval(found.reference.kendall_low, found.reference.kendall_high, kendall),
    }
    return _table([*rows, *(dict.fromkeys(rows[0], "") | row for row in (alone, itself))])


def _score(row: Row) -> dict[str, str]:
    miou = figure("miou", row.miou) + (f" ±{row.miou_sd:.1f}" if row.miou_sd is not None else "")
    return {"mIoU ±SD": miou or row.state.lower(), "protocol": row.protocol, "seeds": str(row.seeds or "")}


def _verdict(verdict: str, seeds_needed: int | None) -> str:
    if not seeds_needed:
        return verdict
    return f"{verdict}: needs {f'~{seeds_needed}' if seeds_needed <= MAX_SEEDS else f'>{MAX_SEEDS}'} seeds"


def _table(cells: Iterable[dict[str, str]]) -> Table:
    """Leaves out empty columns, and the protocol if all was trained from scratch."""
    rows = list(cells)
    idle = {"protocol": "scratch"}
    headings = [h for h in (rows[0] if rows else ()) if any(row[h] != idle.get(h, "") for row in rows)]
    return Table(headings, [[row[heading] for heading in headings] for row in rows])
