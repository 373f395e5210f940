"""What a candidate is expected to add to a front, when its costs are known and its score is not."""

import numpy as np
from scipy.special import ndtr

_BUDGETS = 1024
_HEADROOM = 0.3


class Warp:
    """Scores as the log of their gap to a ceiling, standardised.

    Small networks fall far behind while large ones crowd below a ceiling, and one variance cannot describe both.
    """

    def __init__(self, scores: np.ndarray) -> None:
        self.ceiling = scores.max() + _HEADROOM * (np.ptp(scores) or 1)
        logs = -np.log(self.ceiling - scores)
        self.middle, self.scale = logs.mean(), logs.std() or 1
        self.scores = (logs - self.middle) / self.scale

    def improvement(self, mean: np.ndarray, sd: np.ndarray, level: np.ndarray) -> np.ndarray:
        """By how much, in the score's own units, a normal variable is expected to exceed a level."""
        z = (mean - level) / sd
        gap, spread = np.exp(-self.middle - self.scale * level), self.scale * sd
        return gap * np.maximum(ndtr(z) - np.exp(np.minimum(spread**2 / 2 - z * spread, 50)) * ndtr(z - spread), 0)


class Front:
    """The best score within each of a grid of budgets. Their mean is the hypervolume, with costs from 0 to 1."""

    def __init__(self, costs: np.ndarray, scores: np.ndarray) -> None:
        objectives = costs.shape[1]
        side = max(2, round(_BUDGETS ** (1 / max(1, objectives))))
        self.budgets = (np.indices((side,) * objectives).reshape(objectives, side**objectives).T + 1) / side
        best = np.where(self._affordable(costs), scores[:, None], scores.min()).max(0)
        self.levels, which = np.unique(best, return_inverse=True)
        self.shares = np.eye(len(self.levels), dtype=np.float32)[which] / len(best)

    def gain(self, costs: np.ndarray, mean: np.ndarray, sd: np.ndarray, warp: Warp) -> np.ndarray:
        shares = self._affordable(costs).astype(np.float32) @ self.shares
        return (shares * warp.improvement(mean[:, None], sd[:, None], self.levels)).sum(1)

    def _affordable(self, costs: np.ndarray) -> np.ndarray:
        within = np.ones((len(costs), len(self.budgets)), bool)
        for cost, budget in zip(costs.T, self.budgets.T, strict=True):
            within &= cost[:, None] <= budget
        return within
