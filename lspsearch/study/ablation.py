"""An ablation's agenda: every variant on one seed, then every variant on the next."""

import statistics
from collections import defaultdict

from optuna.distributions import FloatDistribution

from lspsearch.errors import UserError
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.kinds import AblationPlan
from lspsearch.progress import Progress
from lspsearch.storage.studies import StoredStudy
from lspsearch.storage.trials import UNFINISHED
from lspsearch.study.budget import Budget
from lspsearch.study.driver import Task
from lspsearch.study.ledger import Ledger
from lspsearch.study.series import Series


def agenda(plan: AblationPlan, stored: StoredStudy, ledger: Ledger, budget: Budget, progress: Progress) -> Series:
    design, candidates = plan.design()
    trials = _Trials(plan, stored, ledger, design.seeds)
    numbers = [trials.open(v.name, candidate) for v, candidate in zip(design.variants, candidates, strict=True)]
    stored.set_design(design)
    tasks = []
    for offset in range(design.seeds or 1):
        for variant, first, number in zip(design.variants, candidates, numbers, strict=True):
            candidate = first.later(offset)
            name = f"{variant.name}, seed {candidate.seed}" if design.seeds else variant.name
            tasks.append(
                Task(name, candidate, plan.link(candidate), number, variant.link.training, to_train=design.seeds > 0)
            )

    def record(task: Task, cause: str | None) -> None:
        trials.record(task, cause)
        if task.spent_s or task is tasks[-1]:
            ledger.keep_weights(variant.link.training for variant in design.variants)
        if cause and task.number == numbers[0]:
            raise UserError(f"the baseline failed on seed {task.candidate.seed}, so nothing can be compared: {cause}")

    return Series(tasks, ledger, budget, progress, record)


class _Trials:
    """One Optuna trial for each variant, which ends with the mean of its seeds."""

    def __init__(self, plan: AblationPlan, stored: StoredStudy, ledger: Ledger, seeds: int) -> None:
        self.plan, self.stored, self.ledger, self.seeds = plan, stored, ledger, seeds
        self.known = {trial.link.training: trial for trial in stored.trials.all()}
        self.scores: dict[int, list[float]] = defaultdict(list)
        self.unfinished: set[int] = set()

    def open(self, name: str, candidate: Candidate) -> int:
        link = self.plan.link(candidate)
        if trial := self.known.get(link.training):
            if trial.state not in UNFINISHED:
                return trial.number
            number = trial.number
        else:
            # Optuna lets a range differ between trials, but no list of choices, and an ablation may gain levels.
            values = {key: float(value) for key, value in candidate.parameters.items() if not isinstance(value, str)}
            ranges = {key: FloatDistribution(value, value) for key, value in values.items()}
            number = self.ledger.begin(self.stored, candidate, values, ranges)
        self.stored.trials.update(number, "RUNNING", {"variant": name})
        self.unfinished.add(number)
        return number

    def record(self, task: Task, cause: str | None) -> None:
        if cause:
            self.stored.add_failure(task.series, task.candidate.seed, cause)
        if task.number not in self.unfinished:
            return
        if cause:
            self.stored.trials.update(task.number, "FAIL", {"cause": cause})
            self.unfinished.remove(task.number)
        elif self.seeds:
            measured, scores = self.ledger.measured(task.link), self.scores[task.number]
            scores.append(measured["miou"])
            if len(scores) == self.seeds:
                del measured["pixel_accuracy"]
                measured |= {"miou": statistics.fmean(scores), "seeds": self.seeds}
                values = [measured[name] for name in self.plan.study.settings.objectives]
                self.stored.trials.update(task.number, "COMPLETE", measured, values, self.ledger.predictions(task.link))
