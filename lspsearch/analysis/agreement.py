"""How well one way of scoring networks ranks them as another does."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from lspsearch.analysis.blocked import ALPHA

NEAR = 1.25
"""Two networks have near-equal GFLOPs if the larger has at most this times the smaller's."""


@dataclass(frozen=True)
class Agreement:
    kendall: float
    kendall_low: float
    kendall_high: float


def agreement(scores: np.ndarray, truth: np.ndarray) -> Agreement:
    """Kendall's tau-b, with the interval of Fieller, Hartley and Pearson (1957). Scores that are all equal have 0."""
    count = len(scores)
    tau = float(np.nan_to_num(stats.kendalltau(scores, truth).statistic))
    if count < 5:
        return Agreement(tau, -1, 1)
    most = 1 - 2 / (count * (count - 1))  # half a pair short of perfect, where the interval would have no width
    centre, reach = math.atanh(np.clip(tau, -most, most)), stats.norm.isf(ALPHA / 2) * math.sqrt(0.437 / (count - 4))
    return Agreement(tau, min(tau, math.tanh(centre - reach)), max(tau, math.tanh(centre + reach)))


def near_pairs(gflops: np.ndarray) -> np.ndarray:
    return np.triu(np.maximum.outer(gflops, gflops) <= NEAR * np.minimum.outer(gflops, gflops), 1)


def kendall_among(pairs: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> float | None:
    """The share of these pairs that are put in the right order, less the share that are put in the wrong one."""
    signs = np.sign(np.subtract.outer(scores, scores) * np.subtract.outer(truth, truth))[pairs]
    return float(signs.mean()) if signs.size else None
