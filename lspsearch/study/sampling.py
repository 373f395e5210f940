"""Chooses the next network: always a legal one, a new one, and one within the limits that need no timing."""

import itertools
import random
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, GPSampler, NSGAIISampler, TPESampler
from optuna.trial import TrialState

from lspsearch.space.parameters import Parameter
from lspsearch.space.space import Values, combination, combinations
from lspsearch.storage.studies import directions
from lspsearch.study.candidate import Candidate
from lspsearch.study.candidates import MAX_GRID, Candidates

STARTUP = 10
_ASKS = 3
_TRIES = 2000

_SAMPLERS: dict[str, Callable[[int], BaseSampler]] = {
    "tpe": lambda seed: TPESampler(seed=seed, n_startup_trials=1, multivariate=True),
    "nsga2": lambda seed: NSGAIISampler(seed=seed, population_size=STARTUP),
    "gp": lambda seed: GPSampler(seed=seed, n_startup_trials=1),
}

Identity = tuple[str, str]


class Proposer:
    """The sampler works on a private copy of the study, in memory.

    Its duplicates and illegal draws then never reach the database, and it sees the same parameters in every trial,
    without which Optuna's GP and NSGA-II draw a parameter at random.
    """

    def __init__(
        self,
        candidates: Candidates,
        excess: Callable[[Candidate], float],
        small: Candidate,
        sampler: str,
        objectives: Sequence[str],
        seed: int,
        stored_trials: int,
    ) -> None:
        self.candidates, self.excess, self.small, self.objectives = candidates, excess, small, objectives
        self.distributions = {name: distribution(parameter) for name, parameter in candidates.dimensions.items()}
        self.seen: set[Identity] = set()
        self.pending: dict[Identity, optuna.Trial] = {}
        self.scores: list[Mapping[str, float]] = []
        # A resumed sampler with the same seed would replay its first draws.
        self.rng = random.Random(f"{seed} {stored_trials}")
        self.sweep = self._shuffled(seed)
        self.study = None
        if sampler in _SAMPLERS:
            model = _SAMPLERS[sampler](self.rng.getrandbits(32))
            self.study = optuna.create_study(sampler=model, directions=directions(objectives))

    def propose(self) -> Candidate | None:
        """None when the space has nothing more to offer."""
        fallback: Iterator[Values] = iter(())
        if self.study and len(self.seen) < STARTUP:
            # Random draws bunch in the middle of the cost range. Its two ends stretch the front from the start.
            fallback = (corner.choices for corner in self.candidates.corners())
        elif self.study and self.scores:
            for _ in range(_ASKS):
                trial = self.study.ask(self.distributions)
                choices = self._exact(trial.params)
                candidate = self.candidates.get(choices)
                if candidate and candidate.identity in self.seen:
                    self.study.tell(trial, state=TrialState.FAIL)
                    break
                excess = self.excess(candidate) if candidate else 1.0
                if candidate and excess <= 0:
                    self.seen.add(candidate.identity)
                    self.pending[candidate.identity] = trial
                    return candidate
                self._tell(trial, {}, excess)
            fallback = itertools.islice(self._near(choices), 50)
        # A space too large to list is never known to be spent, so there the tries are counted.
        listed = combinations(self.candidates.dimensions) <= MAX_GRID
        sweep = self.sweep if listed else itertools.islice(self.sweep, _TRIES // 10)
        near_small = itertools.islice(self._near(self.small.choices), 0 if listed else _TRIES)
        for choices in itertools.chain(fallback, sweep, near_small):
            candidate = self.candidates.get(choices)
            if candidate and candidate.identity not in self.seen and self.excess(candidate) <= 0:
                self.remember(candidate.identity, choices)
                return candidate
        return None

    def remember(self, identity: Identity, choices: Values) -> None:
        """Notes a trial that the sampler did not choose itself."""
        self.seen.add(identity)
        if self.study:
            self.study.enqueue_trial(choices)
            self.pending[identity] = self.study.ask(self.distributions)
            if isinstance(self.study.sampler, NSGAIISampler):  # it breeds only from trials that have a generation
                self.study.sampler.get_trial_generation(self.study, self.study.get_trials(deepcopy=False)[-1])

    def tell(self, identity: Identity, measured: Mapping[str, float], excess: float) -> None:
        """`excess` is above 0 for a network that was over a limit or failed."""
        if excess <= 0:
            self.scores.append(measured)
        if self.study:
            self._tell(self.pending.pop(identity), measured, excess)

    def _tell(self, trial: optuna.Trial, measured: Mapping[str, float], excess: float) -> None:
        # GP and NSGA-II learn only from completed trials, so a rejected one is completed with middling values.
        assert self.study
        trial.set_constraint("limits", min(excess, 10.0))
        values = [
            measured[name] if name in measured else statistics.median([s[name] for s in self.scores] or [0])
            for name in self.objectives
        ]
        self.study.tell(trial, [float(value) for value in values])

    def _shuffled(self, seed: int) -> Iterator[Values]:
        """Every combination once, in an order that survives resuming; or endless draws if there are too many."""
        dimensions = self.candidates.dimensions
        total = combinations(dimensions)
        if total <= MAX_GRID:
            return (combination(dimensions, index) for index in random.Random(seed).sample(range(total), total))
        rng = random.Random(self.rng.random())
        return (combination(dimensions, rng.randrange(total)) for _ in itertools.count())

    def _near(self, choices: Values) -> Iterator[Values]:
        """The choices themselves, and then ever larger random changes to them."""
        dimensions = list(self.candidates.dimensions.items())
        for attempt in itertools.count():
            changed = self.rng.sample(dimensions, min(len(dimensions), attempt.bit_length() // 3 + bool(attempt)))
            yield choices | {name: self.rng.choice(parameter.ordered) for name, parameter in changed}

    def _exact(self, params: Values) -> Values:
        """Optuna's steps of 0.1 give 0.30000000000000004."""
        return {
            name: min(self.candidates.dimensions[name].ordered, key=lambda option: abs(float(option) - float(value)))
            if isinstance(self.distributions[name], FloatDistribution)
            else value
            for name, value in params.items()
        }


def distribution(parameter: Parameter) -> BaseDistribution:
    """Evenly spaced numbers are given as a range, so that a sampler knows which are close."""
    values = parameter.ordered
    if len(values) > 1 and not any(isinstance(value, bool | str) for value in values):
        steps = {Decimal(str(high)) - Decimal(str(low)) for low, high in itertools.pairwise(values)}
        if len(steps) == 1:
            if all(isinstance(value, int) for value in values):
                return IntDistribution(int(values[0]), int(values[-1]), step=int(steps.pop()))
            return FloatDistribution(float(values[0]), float(values[-1]), step=float(steps.pop()))
    return CategoricalDistribution(values)
