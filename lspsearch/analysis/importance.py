"""Which parameters went with high and low scores in a search. The sampler chose the trials, so this shows no cause."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lspsearch.analysis.rows import Row
from lspsearch.space.parameters import Label, order, spell

_MOST_GROUPS = 5


class Importance(NamedTuple):
    parameter: str
    share: float
    """Of the variance of mIoU, less what chance would give so many values (Kelley's epsilon squared)."""
    trials: int
    """In which it had an effect."""


class Group(NamedTuple):
    values: str
    """One, or a range."""
    trials: int
    quartiles: tuple[float, float, float]
    """Of mIoU."""


def observed(trials: Sequence[Row]) -> list[Importance]:
    """Largest first. A parameter with fewer than two trials a value is left out."""
    found = []
    for name, groups in _scores(trials).items():
        scores = np.concatenate(list(groups.values()))
        if 1 < len(groups) <= len(scores) / 2 and scores.var() > 0:
            within = sum(np.var(group) * len(group) for group in groups.values()) / (len(scores) - len(groups))
            found.append(Importance(name, max(0.0, float(1 - within / scores.var(ddof=1))), len(scores)))
    return sorted(found, key=lambda importance: -importance.share)


def by_value(trials: Sequence[Row]) -> dict[str, list[Group]]:
    """Of the parameters that varied, the most important first. Where there are many numbers, they share groups."""
    scores, found = _scores(trials), {}
    for name in dict.fromkeys([*(one.parameter for one in observed(trials)), *scores]):
        values = sorted(scores[name], key=order)
        size = 1 if any(isinstance(value, str) for value in values) else -(-len(values) // _MOST_GROUPS)
        parts = itertools.batched(values, size)
        found[name] = [_group(part, np.concatenate([scores[name][value] for value in part])) for part in parts]
    return {name: groups for name, groups in found.items() if groups[1:]}


def _group(values: Sequence[Label], scores: np.ndarray) -> Group:
    ends = dict.fromkeys(spell(value) for value in (values[0], values[-1]))
    return Group(" to ".join(ends), len(scores), tuple(np.percentile(scores, (25, 50, 75)).tolist()))


def _scores(trials: Sequence[Row]) -> dict[str, dict[Label, list[float]]]:
    groups: dict[str, dict[Label, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in trials:
        for name, value in row.parameters.items():
            if row.miou is not None:
                groups[name][value].append(row.miou)
    return groups
