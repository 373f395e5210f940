"""Proposes networks with one of Optuna's own samplers."""

import itertools
import statistics
from collections.abc import Callable, Mapping

import optuna
from optuna.distributions import FloatDistribution
from optuna.samplers import BaseSampler, GPSampler, NSGAIISampler, TPESampler
from optuna.trial import TrialState

from lspsearch.planning.candidate import Candidate
from lspsearch.space.space import Values
from lspsearch.storage.studies import directions
from lspsearch.study.sampling import Brief, Identity, Proposer

_STARTUP = 10
_ASKS = 3

SAMPLERS: dict[str, Callable[[int], BaseSampler]] = {
    "tpe": lambda seed: TPESampler(seed=seed, n_startup_trials=1, multivariate=True),
    "nsga2": lambda seed: NSGAIISampler(seed=seed, population_size=_STARTUP),
    "gp": lambda seed: GPSampler(seed=seed, n_startup_trials=1),
}


class OptunaProposer(Proposer):
    """The sampler works on a private copy of the study, in memory.

    Its duplicates and illegal draws then never reach the database, and it sees the same parameters in every trial,
    without which Optuna's GP and NSGA-II draw a parameter at random.
    """

    def __init__(self, brief: Brief, sampler: str) -> None:
        super().__init__(brief)
        self.pending: dict[Identity, optuna.Trial] = {}
        self.scores: list[Mapping[str, float]] = []
        model = SAMPLERS[sampler](self.rng.getrandbits(32))
        self.study = optuna.create_study(sampler=model, directions=directions(brief.objectives))

    def propose(self) -> Candidate | None:
        if len(self.seen) < _STARTUP:
            # Random draws bunch in the middle of the cost range. Its two ends stretch the front from the start.
            return self.first_new(corner.choices for corner in self.candidates.corners())
        if not self.scores:
            return super().propose()
        for _ in range(_ASKS):
            trial = self.study.ask(self.distributions)
            choices = self._exact(trial.params)
            candidate = self.candidates.get(choices)
            if candidate and candidate.identity in self.seen:
                self.study.tell(trial, state=TrialState.FAIL)
                break
            excess = self.brief.excess(candidate) if candidate else 1.0
            if candidate and excess <= 0:
                self.seen.add(candidate.identity)
                self.pending[candidate.identity] = trial
                return candidate
            self._tell(trial, {}, excess)
        return self.first_new(itertools.islice(self.near(choices), 50))

    def remember(self, identity: Identity, choices: Values) -> None:
        super().remember(identity, choices)
        self.study.enqueue_trial(choices)
        self.pending[identity] = self.study.ask(self.distributions)
        if isinstance(self.study.sampler, NSGAIISampler):  # it breeds only from trials that have a generation
            self.study.sampler.get_trial_generation(self.study, self.study.get_trials(deepcopy=False)[-1])

    def tell(self, identity: Identity, measured: Mapping[str, float], excess: float) -> None:
        if excess <= 0:
            self.scores.append(measured)
        self._tell(self.pending.pop(identity), measured, excess)

    def _tell(self, trial: optuna.Trial, measured: Mapping[str, float], excess: float) -> None:
        # GP and NSGA-II learn only from completed trials, so a rejected one is completed with middling values.
        trial.set_constraint("limits", min(excess, 10.0))
        values = [
            measured[name] if name in measured else statistics.median([s[name] for s in self.scores] or [0])
            for name in self.brief.objectives
        ]
        self.study.tell(trial, [float(value) for value in values])

    def _exact(self, params: Values) -> Values:
        """Optuna's steps of 0.1 give 0.30000000000000004."""
        return {
            name: min(self.candidates.dimensions[name].ordered, key=lambda option: abs(float(option) - float(value)))
            if isinstance(self.distributions[name], FloatDistribution)
            else value
            for name, value in params.items()
        }
