"""Pareto fronts."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lspsearch.analysis.rows import Row


def on_front(points: Sequence[Mapping[str, Any]], objectives: Sequence[str]) -> list[bool]:
    """Which points no other is as good as in every objective and better in one. Only mIoU is better when higher."""
    signs = [-1 if objective == "miou" else 1 for objective in objectives]
    costs = np.array([[point[o] for o in objectives] for point in points], float).reshape(-1, len(signs)) * signs
    front: list[int] = []
    # In lexical order, only an earlier point can dominate a later one.
    left = np.lexsort(costs.T)
    while len(left):
        front.append(first := int(left[0]))
        others = costs[left := left[1:]]
        left = left[(others < costs[first]).any(1) | (others == costs[first]).all(1)]
    return np.isin(np.arange(len(points)), front).tolist()


def best_for(rows: Sequence[Row], cost: str) -> list[Row]:
    """The front in mIoU and one cost alone, cheapest first."""
    kept = itertools.compress(rows, on_front([vars(row) for row in rows], ("miou", cost)))
    return sorted(kept, key=lambda row: getattr(row, cost))
