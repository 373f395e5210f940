"""Two trends in a search: its front over time, and latency over GFLOPs."""

from typing import NamedTuple

import numpy as np

from lspsearch.analysis.rows import Results, Row, TrialRow
from lspsearch.errors import UserError

WORDS = {"latency_ms": "latency", "gflops": "GFLOPs", "params": "parameters"}


class Progress(NamedTuple):
    seconds: np.ndarray
    best: np.ndarray
    mean: np.ndarray
    """Of the best mIoU within a budget, over budgets spread evenly in the logarithm of `cost`."""
    cost: str | None


class Disagreement(NamedTuple):
    rows: list[tuple[Row, float]]
    """Each timed network, with the latency that is usual for its GFLOPs."""
    reversed_share: float | None
    """Of the pairs that differ in both, those in which the one with fewer GFLOPs is the slower."""

    def furthest(self, count: int) -> list[tuple[Row, float]]:
        return sorted(self.rows, key=lambda pair: -abs(np.log((pair[0].latency_ms or 0) / pair[1])))[:count]


def progress(results: Results) -> Progress:
    """A budget that no network meets yet counts as the lowest score of all."""
    rows = sorted((row for row in results.scored() if isinstance(row, TrialRow)), key=lambda row: row.elapsed_s or 0)
    if not rows:
        raise UserError(f"progress is that of a search, and '{results.name}' is an ablation")
    cost, scores = results.first_cost, np.array([row.search_miou for row in rows], float)
    costs = np.array([getattr(row, cost) if cost else 1 for row in rows])
    budgets = np.geomspace(costs.min(), costs.max(), 256) * (1 + 1e-9)
    affordable = costs[:, None] <= budgets
    offered = np.where(affordable, scores[:, None], scores.min())
    best = np.maximum.accumulate(offered)
    return Progress(np.array([row.elapsed_s for row in rows], float), best[:, -1], best.mean(1), cost)


def disagreement(results: Results) -> Disagreement:
    """The trend is a power law, fitted by least squares."""
    rows = [row for row in results.trials + results.baselines if row.latency_ms and row.gflops]
    if not rows:
        raise UserError(f"'{results.name}' has timed no network yet")
    x, y = np.log([(row.gflops or 0, row.latency_ms or 0) for row in rows]).T
    if not (np.ptp(x) and np.ptp(y)):
        return Disagreement([(row, float(np.exp(y.mean()))) for row in rows], None)
    usual = np.exp(np.polyval(np.polyfit(x, y, 1), x))
    slower, faster = np.sum([((y[x < a] > b).sum(), (y[x < a] < b).sum()) for a, b in zip(x, y, strict=True)], 0)
    return Disagreement(list(zip(rows, usual.tolist(), strict=True)), float(slower / (slower + faster)))
