"""Chooses the next network: always a legal one, a new one, and one within the limits that need no timing."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from lspsearch.planning.candidate import Candidate
from lspsearch.planning.candidates import MAX_GRID, Candidates
from lspsearch.space.parameters import Parameter
from lspsearch.space.space import Values, combination, combinations

_TRIES = 2000

Identity = tuple[str, str]


@dataclass(frozen=True)
class Brief:
    """What every proposer is given."""

    candidates: Candidates
    excess: Callable[[Candidate], float]
    """Above 0 for a network that is over the limits on its counts."""
    small: Candidate
    objectives: tuple[str, ...]
    seed: int
    stored_trials: int


class Proposer:
    """Draws at random, without repeats. Those that learn from scores fall back on it."""

    def __init__(self, brief: Brief) -> None:
        self.brief, self.candidates = brief, brief.candidates
        self.distributions = {name: distribution(parameter) for name, parameter in self.candidates.dimensions.items()}
        self.seen: set[Identity] = set()
        self.drawn: set[int] = set()
        """A hash of each trial's choices, by which a resumed sweep passes them without making their networks."""
        # A resumed sampler with the same seed would replay its first draws.
        self.rng = random.Random(f"{brief.seed} {brief.stored_trials}")
        self.sweep = self._shuffled(brief.seed)

    def propose(self) -> Candidate | None:
        """None when the space has nothing more to offer."""
        return self.first_new(())

    def remember(self, identity: Identity, choices: Values) -> None:
        """Notes a trial that has begun."""
        self.exclude(identity, choices)

    def exclude(self, identity: Identity, choices: Values) -> None:
        self.seen.add(identity)
        self.drawn.add(_mark(choices))

    def tell(self, identity: Identity, measured: Mapping[str, float], excess: float) -> None:
        """`excess` is above 0 for a network that was over a limit or failed."""

    def first_new(self, preferred: Iterable[Values]) -> Candidate | None:
        """The first of these that can be tried, or else a random one."""
        # A space too large to list is never known to be spent, so there the tries are counted.
        listed = combinations(self.candidates.dimensions) <= MAX_GRID
        sweep = self.sweep if listed else itertools.islice(self.sweep, _TRIES // 10)
        near_small = itertools.islice(self.near(self.brief.small.choices), 0 if listed else _TRIES)
        for choices in itertools.chain(preferred, sweep, near_small):
            candidate = None if _mark(choices) in self.drawn else self.candidates.get(choices)
            if candidate and candidate.identity not in self.seen and self.brief.excess(candidate) <= 0:
                self.remember(candidate.identity, choices)
                return candidate
        return None

    def near(self, choices: Values) -> Iterator[Values]:
        """The choices themselves, and then ever larger random changes to them."""
        dimensions = list(self.candidates.dimensions.items())
        for attempt in itertools.count():
            changed = self.rng.sample(dimensions, min(len(dimensions), attempt.bit_length() // 3 + bool(attempt)))
            yield choices | {name: self.rng.choice(parameter.ordered) for name, parameter in changed}

    def _shuffled(self, seed: int) -> Iterator[Values]:
        """Every combination once, in an order that survives resuming; or endless draws if there are too many."""
        dimensions = self.candidates.dimensions
        total = combinations(dimensions)
        if total <= MAX_GRID:
            return (combination(dimensions, index) for index in random.Random(seed).sample(range(total), total))
        rng = random.Random(self.rng.random())
        return (combination(dimensions, rng.randrange(total)) for _ in itertools.count())


def _mark(choices: Values) -> int:
    return hash(repr(sorted(choices.items())))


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
