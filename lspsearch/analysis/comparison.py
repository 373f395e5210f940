"""Where studies can be compared, and where they cannot."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lspsearch.analysis.rows import Results

_COUNTS = ("latency_ms", "gflops")


class Difference(NamedTuple):
    topic: str
    """data, recipe or device."""
    setting: str
    values: list[Any]
    spoils: tuple[str, ...]
    """The measures that it makes incomparable."""


def differences(studies: Sequence[Results]) -> list[Difference]:
    facts = [_facts(results) for results in studies]
    found = []
    for key in dict.fromkeys(key for own in facts for key in own):
        values = [own.get(key) for own in facts]
        if any(value != values[0] for value in values):
            found.append(Difference(key[0], key[1], values, key[2]))
    return found


def on_one_scale(studies: Sequence[Results]) -> list[Results]:
    """Each study has its own scale for milliseconds. Those timed alike take the first's: a network has one time."""
    scales: dict[object, float] = {}
    scaled = []
    for results in studies:
        profile = results.definition["profile"]
        bench = tuple(value for key, value in profile.items() if key != "input")
        own = {size: scales.setdefault((bench, size), ms) for size, ms in results.reference_ms.items()}
        trials, baselines = ([copy.copy(row) for row in rows] for rows in (results.trials, results.baselines))
        for row in trials + baselines:
            if row.latency_ms is not None and row.latency_iqr_ms is not None:
                size = profile["input"] or row.size
                factor = own[size] / results.reference_ms[size]
                row.latency_ms, row.latency_iqr_ms = factor * row.latency_ms, factor * row.latency_iqr_ms
        scaled.append(replace(results, trials=trials, baselines=baselines, reference_ms=own))
    return scaled


def _facts(results: Results) -> dict[tuple[str, str, tuple[str, ...]], Any]:
    data, training, profile = (results.definition[section] for section in ("data", "training", "profile"))
    sizes = " or ".join(results.sizes)
    return {
        ("data", "data.fingerprint", ("miou",)): data["fingerprint"],
        ("data", "number of classes", ("miou", *_COUNTS, "params")): len(data["classes"]),
        ("data", "data.size", ("miou",)): sizes,
        ("data", "profile.input", _COUNTS): profile["input"] or sizes,
        # Threads and the device change a training's rounding, as a seed would, and not what it can reach.
        **{("recipe", f"training.{k}", ("miou",)): v for k, v in training.items() if k not in ("threads", "device")},
        **{("device", f"profile.{k}", ("latency_ms",)): v for k, v in profile.items() if k != "input"},
    }
