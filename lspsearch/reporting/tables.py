"""Results as tables of text, which the console and the report both show."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lspsearch.analysis.rows import Ablation, Row, TrialRow, VariantRow
from lspsearch.reporting.text import Figures, duration, figure, interval, listed, number, parameters, signed
from lspsearch.storage.design import MAX_SEEDS

if TYPE_CHECKING:
    from lspsearch.analysis.calibration import Calibration
    from lspsearch.analysis.catalogue import Summary
    from lspsearch.analysis.importance import Group, Importance
    from lspsearch.profiling.field import Field
    from lspsearch.profiling.profile import Profile


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(cell, Figures) for cell in column) for column in zip(*self.rows, strict=True)]


def trials(rows: Sequence[Row]) -> Table:
    labels = {row.label for row in rows}

    def cells(row: Row) -> dict[str, str]:
        tied = listed([other for other in row.tied_with if other in labels], 4) if isinstance(row, TrialRow) else ""
        notes = (parameters(row.parameters), row.cause, row.baseline and "baseline")
        return {
            "trial": row.label,
            **_score(row),
            "95% interval": interval(row.miou_low, row.miou_high, "{:.1f}".format),
            "latency ms": figure("latency_ms", row.latency_ms),
            "GFLOPs": figure("gflops", row.gflops),
            "params": figure("params", row.params),
            "tied with": tied,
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
        {
            "class": noise.name,
            "SD of its IoU": number(noise.sd, ".2f"),
            "share of the noise": number(noise.share, ".0%"),
        }
        for noise in ablation.class_noise
    )


def importances(found: Sequence[Importance]) -> Table:
    return _table(
        {
            "parameter": one.parameter,
            "share of the variance in mIoU": number(one.share, ".0%"),
            "trials": number(one.trials, "d"),
        }
        for one in found
    )


def parameter_values(found: Mapping[str, Sequence[Group]]) -> Table:
    return _table(
        {
            "parameter": name,
            "value": group.values,
            "trials": number(group.trials, "d"),
            "median mIoU": figure("miou", group.quartiles[1]),
            "quartiles": interval(group.quartiles[0], group.quartiles[2], "{:.1f}".format),
        }
        for name, groups in found.items()
        for group in groups
    )


def outliers(found: Sequence[tuple[Row, float]]) -> Table:
    """From networks, each with the latency that is usual for its GFLOPs."""
    return _table(
        {
            "trial": row.label,
            "GFLOPs": figure("gflops", row.gflops),
            "latency ms": figure("latency_ms", row.latency_ms),
            "against the trend": number((row.latency_ms or 0) / usual - 1, "+.0%"),
        }
        for row, usual in found
    )


def classes(rows: Sequence[Row]) -> Table:
    headings = [row.title + " (trunk)" * (row.protocol == "trunk") for row in rows]
    cells = [[name, *(figure("miou", row.class_iou[name]) or "absent" for row in rows)] for name in rows[0].class_iou]
    accuracy = ["pixel accuracy", *(figure("miou", row.pixel_accuracy) for row in rows)]
    seeds = [["seeds", *(number(row.seeds, "d") for row in rows)]] * (len({row.seeds for row in rows}) > 1)
    return Table(["class", *headings], [*cells, accuracy, *seeds])


def causes(rows: Sequence[Row]) -> Table:
    return _table(
        {"trial": row.label, "state": row.state, "cause": row.cause or "", "parameters": parameters(row.parameters)}
        for row in rows
    )


def receptive_fields(fields: Sequence[Field]) -> Table:
    return _table(
        {
            "network": field.network,
            "protocol": field.protocol,
            "stage": number(field.stage, "d"),
            "half within, px": number(field.side_50, "d"),
            "nine tenths within, px": number(field.side_90, "d"),
            "gridding": number(field.gridding, ".2f"),
        }
        for field in fields
    )


def profiles(found: Sequence[Profile]) -> Table:
    return _table(
        {
            "network": one.network,
            "input": one.input,
            "classes": str(one.classes),
            "params": number(one.params, ","),
            "GFLOPs": number(one.gflops, ".3f"),
            "by thop": number(one.gflops_thop, ".3f"),
            "receptive field": str(one.receptive_field),
            "peak MB": number(one.peak_memory_mb, ".1f"),
            "latency ms": figure("latency_ms", one.latency_ms),
            "IQR": figure("latency_ms", one.latency_iqr_ms),
            "FPS": number(one.fps, ".1f"),
        }
        for one in found
    )


def stages(profile: Profile) -> Table:
    return _table(
        {
            "stage": stage.name,
            "output": stage.output,
            "params": number(stage.params, ","),
            "GFLOPs": number(stage.gflops, ".3f"),
            "share of the latency": number(stage.latency_share, ".0%"),
        }
        for stage in profile.stages
    )


def studies(found: Sequence[Summary]) -> Table:
    return _table(
        {
            "study": one.name,
            "kind": one.kind,
            "trials": ", ".join(f"{count} {state.lower()}" for state, count in sorted(one.trials.items())) or "none",
            "time": duration(one.elapsed_s),
            "data": one.fingerprint,
            "size": " or ".join(one.size),
            "steps": str(one.steps),
            "timed on": one.timed_on,
        }
        for one in found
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
    return {
        "mIoU": figure("miou", row.miou) or row.state.lower(),
        "SD": figure("miou", row.miou_sd),
        "protocol": row.protocol,
        "seeds": number(row.seeds or None, "d"),
    }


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
