"""The values that a statistic exceeds with a given chance. scipy.stats has them too, but is slow to load."""

import numpy as np
from scipy import special


def student(chance: float, df: int) -> float:
    return -float(special.stdtrit(df, chance))


def variance_ratio(chance: float, own_df: int, rest_df: int) -> float:
    return float(special.fdtri(own_df, rest_df, 1 - chance))


def studentized_range(chance: float, means: int, df: int) -> float:
    """By bisection. The distribution is summed over the largest of the means, and the quantiles of their SD."""
    shares, weights = special.roots_sh_legendre(200)
    sds, largest = np.sqrt(special.chdtri(df, shares) / df)[:, None], np.linspace(-8, 8, 81)
    density = means * np.exp(-(largest**2) / 2) / np.sqrt(2 * np.pi) * (largest[1] - largest[0])
    low, high = 0.0, 1000.0
    while (middle := (low + high) / 2) - low > 1e-7:
        within = (special.ndtr(largest) - special.ndtr(largest - middle * sds)) ** (means - 1)
        low, high = (middle, high) if weights @ within @ density < 1 - chance else (low, middle)
    return middle
