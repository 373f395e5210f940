"""The chooser behind Optuna's interface."""

import math
import random
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from lspsearch.sampler.axes import INACTIVE, Axis, Choice
from lspsearch.sampler.chooser import Chooser, Known, Tried

_MAX_LEVELS = 65
_LOCK = threading.Lock()


class CostAwareSampler(BaseSampler):
    """For a study whose first objective is dear and noisy, and whose others can be computed from the parameters.

    `costs` is given a value for every name in `space`. It returns the remaining objectives in order, or None for
    parameters that must not be tried.
    """

    def __init__(
        self,
        space: Mapping[str, BaseDistribution],
        costs: Callable[[dict[str, Any]], Sequence[float] | None],
        seed: int = 0,
    ) -> None:
        if not isinstance(space, Mapping) or not space:
            raise ValueError("space must map one name or more to Optuna distributions")
        if not callable(costs):
            raise ValueError(f"costs must be a function of the parameters, not {costs!r}")
        self._space, self._costs, self._seed = dict(space), costs, seed
        self._axes = [Axis(_values(name, distribution)) for name, distribution in space.items()]
        self._chooser: Chooser | None = None
        self._study: tuple[str, list[StudyDirection]] = ("", [])
        self._proposed: dict[int, Choice] = {}

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return dict(self._space)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        with _LOCK:
            if self._chooser is None or self._study != (study.study_name, study.directions):
                self._study, self._proposed = (study.study_name, study.directions), {}
                self._chooser = Chooser(self._axes, self._describe, len(study.directions) - 1)
            others = (other for other in study.get_trials(deepcopy=False) if other.number != trial.number)
            tried = [one for other in others if (one := self._tried(other, self._chooser))]
            rng = random.Random(f"{self._seed} {trial.number}")
            enqueued = enumerate(self._levels(trial.system_attrs.get("fixed_params", {})))
            fixed = {axis: level for axis, level in enqueued if level is not None and level != INACTIVE}
            if (choice := self._chooser.choose(tried, rng, fixed=fixed)) is None:
                if (choice := self._chooser.choose([], rng, fixed=fixed)) is None:
                    raise ValueError(f"costs returned None for all the candidates for trial {trial.number}")
                warnings.warn("CostAwareSampler finds no untried candidate, so it repeats one.", stacklevel=1)
            self._proposed[trial.number] = choice
            return self._params(choice)

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """A parameter that `space` does not name is drawn at random."""
        if param_name in self._space:
            raise ValueError(
                f"a trial asks for {param_name!r} from {param_distribution}, and space has {self._space[param_name]}"
            )
        warnings.warn(f"CostAwareSampler's space has no {param_name!r}, so it is drawn at random.", stacklevel=1)
        seed = random.Random(f"{self._seed} {trial.number} {param_name}").getrandbits(32)
        return RandomSampler(seed).sample_independent(study, trial, param_name, param_distribution)

    def _params(self, choice: Choice) -> dict[str, Any]:
        return {name: axis.values[at] for name, axis, at in zip(self._space, self._axes, choice, strict=True)}

    def _levels(self, params: Mapping[str, Any]) -> list[int | None]:
        """None for a value from outside the space."""
        pairs = zip(self._space, self._axes, strict=True)
        return [_level(axis, params[name]) if name in params else INACTIVE for name, axis in pairs]

    def _describe(self, choices: Sequence[Choice]) -> list[Known | None]:
        return [self._known(choice) for choice in choices]

    def _known(self, choice: Choice) -> Known | None:
        params, directions = self._params(choice), self._study[1][1:]
        if (costs := self._costs(params)) is None:
            return None
        if np.shape(costs) != (len(directions),) or not all(map(math.isfinite, costs)):
            raise ValueError(
                f"costs must return a list of {len(directions)} finite numbers, one for each objective after the "
                f"first, or None. For {params} it returned {costs!r}."
            )
        return Known(choice, [-_sign(direction) * cost for direction, cost in zip(directions, costs, strict=True)])

    def _tried(self, trial: FrozenTrial, chooser: Chooser) -> Tried | None:
        """None if it has no parameters yet, or has some from outside the space."""
        ended, proposed = trial.state.is_finished(), self._proposed.get(trial.number)
        levels = self._levels(trial.params)
        given = [level for level in levels if level is not None]
        if len(given) < len(levels) or (proposed is None and set(given) == {INACTIVE}):
            return None
        whole = tuple(at if at != INACTIVE else proposed[n] if proposed else 0 for n, at in enumerate(given))
        if not (known := chooser.legal([whole]).get(whole)):
            return None
        if trial.state != TrialState.COMPLETE:  # it may not have asked for all that it would have used
            return Tried(known, math.nan if ended else None)
        score = _sign(self._study[1][0]) * trial.values[0]
        return Tried(Known(tuple(given), known.costs), score, all(value <= 0 for value in trial.constraints.values()))


def _sign(direction: StudyDirection) -> int:
    return 1 if direction == StudyDirection.MAXIMIZE else -1


def _values(name: str, distribution: BaseDistribution) -> list[Any]:
    """Every value, or an even spread of a long or continuous range."""
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    if not isinstance(distribution, IntDistribution | FloatDistribution):
        raise ValueError(f"space[{name!r}] must be an Optuna distribution, not {distribution!r}")
    low, high, step = distribution.low, distribution.high, distribution.step
    if step and (high - low) / step < 4 * _MAX_LEVELS:
        values = np.linspace(low, high, round((high - low) / step) + 1)
    elif distribution.log:
        values = np.geomspace(low, high, _MAX_LEVELS)
    else:
        values = np.linspace(low, high, _MAX_LEVELS)
    if step:
        values = low + step * np.round((values - low) / step)
    return (
        np.unique(values.clip(low, high)).astype(int if isinstance(distribution, IntDistribution) else float).tolist()
    )


def _level(axis: Axis, value: Any) -> int | None:
    if value in axis.values:
        return axis.values.index(value)
    if axis.ordered and isinstance(value, int | float) and min(axis.values) < value < max(axis.values):
        return int(np.abs(np.subtract(axis.values, value)).argmin())
    return None
