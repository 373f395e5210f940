"""Chooses the untried candidate that is expected to add most to the front."""

import itertools
import math
import operator
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lspsearch.sampler.axes import INACTIVE, Axis, Choice
from lspsearch.sampler.gain import Front, Warp
from lspsearch.sampler.model import Features, Model

_START = (0, 1, 0.5, 0.25)
"""Where in the range of costs the first trials lie."""
_POOL, _FRESH, _NEAR = 300, 30, 80
"""How many candidates are kept between choices, drawn anew for each, and looked at in a round of climbing."""
_ROUNDS, _CLIMBERS = 3, 4
_MAX_MODELLED = 500
_LAST_TRIES = 8


class Known(NamedTuple):
    """What can be said of a candidate before it is trained."""

    levels: Choice
    """INACTIVE where a parameter has no effect."""
    costs: Sequence[float]
    """The objectives, all to be minimised, and then any others that hint at its score."""


class Tried(NamedTuple):
    known: Known
    score: float | None
    """Higher is better. None while it runs, and NaN if it failed."""
    allowed: bool = True
    """If not, the model learns from its score, but it is on no front."""


Describe = Callable[[Sequence[Choice]], Sequence[Known | None]]
"""Gives None for a choice that is illegal or over a limit."""

Value = Callable[[Sequence[Known]], np.ndarray]


class Chooser:
    """Climbs from a pool of promising candidates, one parameter at a time, so a space need not be listed."""

    def __init__(self, axes: Sequence[Axis], describe: Describe, objectives: int) -> None:
        """`objectives` is how many of the costs are objectives."""
        self.axes, self.describe, self.objectives = axes, describe, objectives
        self.moves = [(n, level) for n, axis in enumerate(axes) for level in range(len(axis.values))]
        self.known: dict[Choice, Known | None] = {}
        self.pool: list[Choice] = []
        """The most promising of the last round. Put a legal choice here at the start if those are rare."""
        self.ends: list[Sequence[float]] = []
        """The lowest and the highest of each cost so far."""
        self.surveyed = False
        # These hold for one choice.
        self.rng, self.scale = random.Random(0), self.ends
        self.limits: Sequence[float] = ()
        self.fixed: Mapping[int, int] = {}

    def choose(
        self, tried: Sequence[Tried], rng: random.Random, limits: Sequence[float] = (), fixed: Mapping[int, int] = {}
    ) -> Choice | None:
        """None if it finds no untried candidate with these levels by axis, and its first costs within these limits."""
        self.rng, self.limits, self.fixed = rng, limits, fixed
        if not self.surveyed:
            self._survey()
        scored = [one for one in tried if one.score is not None and math.isfinite(one.score)]
        running = [one for one in tried if one.score is None]
        choices = [*self.pool, *self._drawn(_FRESH)]
        self.legal(choices)
        self.scale = self.ends
        if (begun := len(scored) + len(running)) < len(_START) or len(scored) < 2:
            value = self._near_cost(_START[begun] if begun < len(_START) else rng.random())
        else:
            value, front = self._expected_gain(scored, running)
            choices += self._near(front)
        taken = np.array([one.known.levels for one in tried], np.int32).reshape(-1, len(self.axes))
        self._climb(choices, value, taken)
        # When the pool is used up, all that was ever seen is looked at again, and then what lies next to it.
        for attempt in range(_LAST_TRIES):
            if self.pool:
                break
            legal = [choice for choice, known in self.known.items() if known]
            self._climb([*legal * (not attempt), *self._near(legal), *self._drawn(_POOL)], value, taken)
        return self.pool[0] if self.pool else None

    def legal(self, choices: Iterable[Choice]) -> dict[Choice, Known]:
        wanted = dict.fromkeys(choices)
        if new := [choice for choice in wanted if choice not in self.known]:
            described = self.describe(new)
            self.known.update(zip(new, described, strict=True))
            if costs := [*self.ends, *(known.costs for known in described if known)]:
                self.ends = [np.min(costs, 0).tolist(), np.max(costs, 0).tolist()]
        return {choice: known for choice in wanted if (known := self.known[choice])}

    def _survey(self) -> None:
        """Fills the pool with random choices, and with the cheapest and dearest, which those would miss."""
        corners = [tuple(int(end(axis.slope[:-1])) for axis in self.axes) for end in (np.argmin, np.argmax)]
        found = self.legal([*corners, *self.pool, *self._drawn(_POOL)])
        for column, end in itertools.product(range(len(self.ends[0]) if found else 0), (min, max)):
            last = None
            while (best := end(found, key=lambda choice: found[choice].costs[column])) != last:
                found |= self.legal(self._near([last := best], 4 * _NEAR))
        self.pool, self.surveyed = list(found), True

    def _climb(self, choices: list[Choice], value: Value, taken: np.ndarray) -> None:
        """Leaves the best untried candidates in the pool, best first."""
        values: dict[Choice, float] = {}
        for _ in range(_ROUNDS):
            if self.fixed:
                choices = [tuple(self.fixed.get(n, at) for n, at in enumerate(choice)) for choice in choices]
            found = self.legal(choice for choice in choices if choice not in values)
            new = {c: k for c, k in found.items() if all(map(operator.le, k.costs, self.limits, strict=False))}
            # A candidate repeats a trial if it agrees on every parameter that had an effect in that trial.
            levels = np.array([known.levels for known in new.values()], np.int32).reshape(-1, len(self.axes))
            repeats = np.ones((len(new), len(taken)), bool)
            for own, theirs in zip(levels.T, taken.T, strict=True):
                repeats &= (own[:, None] == theirs) | (theirs == INACTIVE)
            if new := dict(itertools.compress(new.items(), repeats.sum(1) == 0)):
                values.update(zip(new, value(list(new.values())).tolist(), strict=True))
            self.pool = sorted(values, key=values.__getitem__, reverse=True)[:_POOL]
            choices = self._near(self.pool[:_CLIMBERS])

    def _near_cost(self, target: float) -> Value:
        """With too few scores for a model, candidates are spread over the range of costs."""

        def value(known: Sequence[Known]) -> np.ndarray:
            lots = np.array([self.rng.random() for _ in known])
            return 1e-6 * lots - np.abs(self._costs(known)[:, : self.objectives or None] - target).sum(1)

        return value

    def _expected_gain(self, scored: list[Tried], running: list[Tried]) -> tuple[Value, list[Choice]]:
        """Also returns the choices on the front."""
        if len(scored) > _MAX_MODELLED:  # the model's time is cubic, so it gets the front and the latest
            scores = np.array([one.score for one in scored])
            costs = self._costs([one.known for one in scored])[:, : self.objectives]
            kept = np.isin(scores, Front(costs, scores).levels)
            scored = [scored[index] for index in np.argsort(kept, kind="stable")[-_MAX_MODELLED:]]
        warp, both = Warp(np.array([one.score for one in scored])), scored + running
        features = self._features([one.known for one in both])
        model = Model(self.axes, features, warp.scores)
        believed = np.where([one.allowed for one in both], model.believed, model.believed.min())
        front = Front(features.costs[:, : self.objectives], believed)

        def value(known: Sequence[Known]) -> np.ndarray:
            new = self._features(known)
            return front.gain(new.costs[:, : self.objectives], *model.predict(new), warp)

        leaders = [one.known.levels for one in itertools.compress(both, np.isin(believed, front.levels))]
        return value, [tuple(self._level(n) if at == INACTIVE else at for n, at in enumerate(one)) for one in leaders]

    def _level(self, axis: int) -> int:
        return self.rng.randrange(len(self.axes[axis].values))

    def _drawn(self, count: int) -> list[Choice]:
        return [tuple(map(self._level, range(len(self.axes)))) for _ in range(count)]

    def _near(self, choices: Sequence[Choice], count: int = _NEAR) -> list[Choice]:
        """A sample of those that differ from one of these on one axis."""
        total, near = len(choices) * len(self.moves), []
        for index in self.rng.sample(range(total), min(total, count)):
            choice, (axis, level) = choices[index // len(self.moves)], self.moves[index % len(self.moves)]
            near.append((*choice[:axis], level, *choice[axis + 1 :]))
        return near

    def _costs(self, known: Sequence[Known]) -> np.ndarray:
        """From 0 to 1 within the limits, on a log scale where all are positive."""
        costs = np.array([*self.scale, *(one.costs for one in known)], float)
        highest = costs[1, : len(self.limits)]
        np.minimum(highest, self.limits, out=highest)
        positive = costs[0] > 0
        costs[:, positive] = np.log(np.maximum(costs, costs[0])[:, positive])
        return ((costs[2:] - costs[0]) / np.maximum(costs[1] - costs[0], 1e-12)).clip(0, 1)

    def _features(self, known: Sequence[Known]) -> Features:
        return Features.of(self.axes, np.array([one.levels for one in known]), self._costs(known))
