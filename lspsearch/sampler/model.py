"""A Gaussian process for a noisy score, given a candidate's parameters and costs.

Its kernel is a weighted sum, and the weights are fitted under priors, since a search starts with a handful of scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from lspsearch.sampler.axes import Axis

# The variance that is expected of each part of the kernel, in the order of `_parts`.
_USUAL = {
    "level": 1,
    "trend over cost": 1,
    "curve over cost": 0.3,
    "a slope that all numbers share": 1,
    "a slope for each": 0.15,
    "effects that vary with cost": 0.02,
    "all other interactions": 0.02,
}
_USUAL_NOISE, _USUAL_EFFECTS = 0.05, 0.03
_DOUBT, _AXIS_DOUBT = 1.5, 0.7
"""The prior's SD for the log of each of these, and for the log of one axis's share of the effects."""
_MAX_FITTED = 150


@dataclass(frozen=True)
class Features:
    slopes: np.ndarray
    shapes: np.ndarray
    costs: np.ndarray
    """Each from 0 to 1."""

    @classmethod
    def of(cls, axes: Sequence[Axis], levels: np.ndarray, costs: np.ndarray) -> Features:
        columns = list(zip(axes, levels.T, strict=True))
        slopes = np.stack([axis.slope[column] for axis, column in columns], 1)
        return cls(slopes, np.hstack([axis.shapes[column] for axis, column in columns]), costs)

    def __getitem__(self, rows: np.ndarray | slice) -> Features:
        return Features(self.slopes[rows], self.shapes[rows], self.costs[rows])


class Model:
    def __init__(self, axes: Sequence[Axis], tried: Features, scores: np.ndarray) -> None:
        """`scores` are standardised, and belong to the first of `tried`. The others are still running."""
        self.axes, self.tried, done = len(axes), tried, len(scores)
        self.owners = np.repeat(np.arange(self.axes), [axis.shapes.shape[1] for axis in axes])
        fitted = np.linspace(0, done - 1, min(done, _MAX_FITTED)).round().astype(int)
        weights = self._fit(tried[fitted], scores[fitted])
        self.weights, [noise], self.effects = np.split(weights, [len(_USUAL), len(_USUAL) + 1])
        covariance = self._kernel(tried, tried)
        self.factor = linalg.cholesky(covariance + noise * np.eye(len(covariance)), lower=True)
        # A running trial is believed to score what is expected of it, which leaves less to learn near it.
        solved = linalg.cho_solve((self.factor[:done, :done], True), scores)
        self.solved = np.pad(solved, (0, len(covariance) - done))
        self.believed = covariance @ self.solved
        """The score of each that was tried, with the noise taken out."""

    def predict(self, new: Features) -> tuple[np.ndarray, np.ndarray]:
        """The mean and SD of the score without its noise."""
        cross = self._kernel(self.tried, new)
        few = (new[start : start + 64] for start in range(0, len(new.costs), 64))
        prior = np.concatenate([self._kernel(some, some).diagonal() for some in few])
        explained = (linalg.solve_triangular(self.factor, cross, lower=True, check_finite=False) ** 2).sum(0)
        return self.solved @ cross, np.sqrt(np.maximum(prior - explained, 1e-12))

    def _parts(self, a: Features, b: Features) -> list[np.ndarray]:
        apart = cdist(a.costs, b.costs) * 12**0.5
        curve = (1 + apart) * np.exp(-apart)
        alike = a.shapes @ b.shapes.T / self.axes
        distance = ((a.shapes**2).sum(1)[:, None] + (b.shapes**2).sum(1)) / self.axes - 2 * alike
        return [
            np.ones_like(curve),
            (2 * a.costs - 1) @ (2 * b.costs - 1).T,
            curve,
            np.outer(a.slopes.mean(1), b.slopes.mean(1)),
            a.slopes @ b.slopes.T / self.axes,
            alike * curve,
            np.exp(-2 * distance) * curve,
        ]

    def _kernel(self, a: Features, b: Features) -> np.ndarray:
        effects = a.shapes * self.effects[self.owners] @ b.shapes.T
        return sum((weight * part for weight, part in zip(self.weights, self._parts(a, b), strict=True)), effects)

    def _fit(self, tried: Features, scores: np.ndarray) -> np.ndarray:
        """The most probable weights: of each part, of the noise, and of each axis's own effect."""
        identity = np.eye(len(scores))
        parts = np.array([part.ravel() for part in (*self._parts(tried, tried), identity)])
        usual = np.log([*_USUAL.values(), _USUAL_NOISE, *[_USUAL_EFFECTS / self.axes] * self.axes])
        # Standard normal variables move the log weights: one for each, and one more for all axes together.
        of_axis = np.arange(len(usual)) >= len(parts)
        moves = np.vstack([np.diag(np.where(of_axis, _AXIS_DOUBT, _DOUBT)), _DOUBT * of_axis])

        def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
            weights = np.exp(usual + z @ moves)
            effects = tried.shapes * weights[of_axis][self.owners] @ tried.shapes.T
            factor = linalg.cho_factor(
                (weights[~of_axis] @ parts).reshape(identity.shape) + effects, check_finite=False
            )
            inverse = linalg.cho_solve(factor, identity, check_finite=False)
            solved = inverse @ scores
            misfit = (inverse - np.outer(solved, solved)) / 2
            by_axis = np.bincount(self.owners, (misfit @ tried.shapes * tried.shapes).sum(0))
            gradient = moves @ (np.append(parts @ misfit.ravel(), by_axis) * weights)
            return (scores @ solved + z @ z) / 2 + np.log(factor[0].diagonal()).sum(), gradient + z

        start, options = np.zeros(len(moves)), {"maxiter": 25, "ftol": 1e-4}
        found = optimize.minimize(loss, start, jac=True, bounds=[(-4, 4)] * len(start), options=options)
        return np.exp(usual + found.x @ moves)
