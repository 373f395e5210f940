"""Tells effects from noise in scores that are blocked by seed. docs/statistics.md has the method."""

import bisect
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special, stats

ALPHA = 0.05
POWER = 0.8
MIN_SEEDS = 3
_NOISIER = 0.02
_MOST_SEEDS = 10**6


@dataclass(frozen=True)
class Comparison:
    difference: float
    low: float
    high: float
    verdict: str
    """better, worse, equivalent or undecided."""
    seeds_needed: int | None
    """In all, for an undecided one."""
    pooled: bool
    """False if it is so much noisier than the rest of the study that it was judged by its own noise."""


class Blocked:
    """score = variant + seed + noise, for a table with a row for each variant and a column for each seed."""

    def __init__(self, scores: np.ndarray) -> None:
        self.scores = scores
        self.variants, self.seeds = scores.shape
        self.df = (self.variants - 1) * (self.seeds - 1)
        self.residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
        self.sd = math.sqrt((self.residuals**2).sum() / self.df)

    def compare(self, weights: np.ndarray, family: int, margin: float) -> Comparison:
        """Judges a weighted sum of the variants, as one of `family` questions. The weights add up to 0."""
        paired, scale = weights @ self.scores, math.sqrt(weights @ weights)
        own_sd = float(paired.std(ddof=1))
        pooled = not self._noisier_than_rest(own_sd / scale)
        sd, variants = (self.sd * scale, self.variants) if pooled else (own_sd, 2)
        difference, reach = float(paired.mean()), sd * _critical(self.seeds, variants, family) / math.sqrt(self.seeds)
        low, high = difference - reach, difference + reach
        if -margin < low and high < margin:
            verdict = "equivalent"
        else:
            verdict = "better" if low > 0 else "worse" if high < 0 else "undecided"
        needed = None
        if verdict == "undecided":
            needed = max(self.seeds + 1, seeds_needed(difference, sd, margin, variants, family))
        return Comparison(difference, low, high, verdict, needed, pooled)

    def least_gap(self) -> float:
        """Tukey's: two means that are closer than this cannot be told apart."""
        return _studentized_range(self.variants, self.df) * self.sd / math.sqrt(self.seeds)

    def _noisier_than_rest(self, own_sd: float) -> bool:
        own_df, rest_df = self.seeds - 1, self.df - self.seeds + 1
        rest = self.sd**2 * self.df - own_sd**2 * own_df
        return rest_df > 0 and own_sd**2 * rest_df > _noisier_ratio(own_df, rest_df) * rest


def seeds_needed(difference: float, paired_sd: float, margin: float, variants: int, family: int) -> int:
    """How many seeds would most likely give a verdict, if this difference and this SD are the true ones."""
    room = max(abs(difference), margin - abs(difference))
    seeds = range(MIN_SEEDS, _MOST_SEEDS)
    return MIN_SEEDS + bisect.bisect(seeds, False, key=lambda n: detectable(paired_sd, n, variants, family) <= room)


def detectable(paired_sd: float, seeds: int, variants: int, family: int) -> float:
    """The smallest true difference that is found with probability POWER."""
    return paired_sd * _noncentrality(seeds, variants, family) / math.sqrt(seeds)


@lru_cache(4096)
def _critical(seeds: int, variants: int, family: int) -> float:
    # These shares of ALPHA, 1/2, 1/6, 1/12 and so on, add up to 1. So every number of seeds may be looked at.
    spent = ALPHA / ((seeds - 1) * (seeds - 2))
    return float(stats.t.isf(spent / family / 2, (variants - 1) * (seeds - 1)))


@lru_cache(4096)
def _noncentrality(seeds: int, variants: int, family: int) -> float:
    return float(special.nctdtrinc((variants - 1) * (seeds - 1), 1 - POWER, _critical(seeds, variants, family)))


@lru_cache(256)
def _studentized_range(variants: int, df: int) -> float:
    return float(stats.studentized_range.isf(ALPHA, variants, df))


@lru_cache(256)
def _noisier_ratio(own_df: int, rest_df: int) -> float:
    return float(stats.f.isf(_NOISIER, own_df, rest_df))
