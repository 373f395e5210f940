"""Which parameters went with high and low scores in a search. The sampler chose the trials, so this shows no cause."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lspsearch.analysis.rows import Row


class Importance(NamedTuple):
    parameter: str
    share: float
    """Of the variance of mIoU, less what chance would give so many values (Kelley's epsilon squared)."""
    trials: int
    """In which it had an effect."""


def observed(trials: Sequence[Row]) -> list[Importance]:
    """Largest first. A parameter with fewer than two trials a value is left out."""
    groups: dict[str, dict[object, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in trials:
        for name, value in row.parameters.items():
            if row.miou is not None:
                groups[name][value].append(row.miou)
    found = []
    for name, by_value in groups.items():
        scores = np.concatenate(list(by_value.values()))
        if 1 < len(by_value) <= len(scores) / 2 and scores.var() > 0:
            within = sum(np.var(group) * len(group) for group in by_value.values()) / (len(scores) - len(by_value))
            found.append(Importance(name, max(0.0, float(1 - within / scores.var(ddof=1))), len(scores)))
    return sorted(found, key=lambda importance: -importance.share)
