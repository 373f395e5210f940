"""Tells effects from noise in scores that are blocked by seed. docs/statistics.md has the method."""

import bisect
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from lspsearch.analysis import quantiles

ALPHA = 0.05
POWER = 0.8
MIN_SEEDS = 3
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
    """False if it involves a variant so noisy that it was judged by its own paired differences."""


class Blocked:
    """score = variant + seed + noise, for a table with a row for each variant and a column for each seed."""

    def __init__(self, scores: np.ndarray) -> None:
        self.scores = scores
        self.variants, self.seeds = scores.shape
        self.df = (self.variants - 1) * (self.seeds - 1)
        self.residuals = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()
        self.sd = math.sqrt((self.residuals**2).sum() / self.df)

    def least_gap(self) -> float:
        """Tukey's: two means that are closer than this cannot be told apart."""
        return _studentized_range(self.variants, self.df) * self.sd / math.sqrt(self.seeds)

    def noisiest(self) -> int | None:
        """The variant whose noise is significantly above that of the rest, if there is one."""
        own = (self.residuals**2).sum(1) * self.variants / (self.variants - 1)
        worst, own_df = int(own.argmax()), self.seeds - 1
        rest, rest_df = self.sd**2 * self.df - own[worst], self.df - own_df
        noisier = rest_df and own[worst] * rest_df > _ratio(own_df, rest_df, self.variants) * max(rest, 1e-12) * own_df
        return worst if noisier else None


class Judge:
    """Pools the noise of all variants but those that would swamp the rest, which are judged by their own."""

    def __init__(self, scores: np.ndarray) -> None:
        self.scores, self.seeds = scores, scores.shape[1]
        self.pooled, self.pool = list(range(len(scores))), Blocked(scores)
        while 2 * (len(self.pooled) - 1) > len(scores) and (worst := self.pool.noisiest()) is not None:
            del self.pooled[worst]
            self.pool = Blocked(scores[self.pooled])

    def compare(self, weights: np.ndarray, family: int, margin: float) -> Comparison:
        """Judges a weighted sum of the variants, as one of `family` questions. The weights add up to 0."""
        paired, pooled = (
            weights @ self.scores,
            bool(np.count_nonzero(weights[self.pooled]) == np.count_nonzero(weights)),
        )
        sd = self.pool.sd * math.sqrt(weights @ weights) if pooled else float(paired.std(ddof=1))
        variants = self.pool.variants if pooled else 2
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
    return quantiles.student(spent / family / 2, (variants - 1) * (seeds - 1))


@lru_cache(4096)
def _noncentrality(seeds: int, variants: int, family: int) -> float:
    return float(special.nctdtrinc((variants - 1) * (seeds - 1), 1 - POWER, _critical(seeds, variants, family)))


@lru_cache(256)
def _studentized_range(variants: int, df: int) -> float:
    return quantiles.studentized_range(ALPHA, variants, df)


def _ratio(own_df: int, rest_df: int, variants: int) -> float:
    return quantiles.variance_ratio(ALPHA / variants, own_df, rest_df)
