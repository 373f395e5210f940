"""A search's agenda: the baselines, the sampler's trials, and then the front again on fresh seeds."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

from threadpoolctl import ThreadpoolController

from lspsearch import gate
from lspsearch.analysis.front import on_front
from lspsearch.errors import UserError
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.config import CONFIRMING_SHARE
from lspsearch.planning.kinds import SearchPlan
from lspsearch.progress import Outcome, Progress, Status
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy
from lspsearch.storage.trials import UNFINISHED, StoredTrial
from lspsearch.study.budget import Budget
from lspsearch.study.driver import Task
from lspsearch.study.ledger import Ledger
from lspsearch.study.proposing import proposer
from lspsearch.study.series import Series

MAX_FAILURES_AT_START, MAX_FAILURES_IN_A_ROW = 8, 20
MAX_REJECTIONS_IN_A_ROW = 50
_RECALLED = 1000


class Search:
    def __init__(
        self, plan: SearchPlan, stored: StoredStudy, ledger: Ledger, budget: Budget, progress: Progress
    ) -> None:
        self.plan, self.stored, self.ledger, self.budget, self.progress = plan, stored, ledger, budget, progress
        self.settings = plan.study.settings
        self.queue: deque[Task] = deque()
        self.front: dict[str, dict[str, float]] = {}
        """By the scores that the sampler saw."""
        self.failures = self.rejections = 0
        self.exhausted = False
        trials, (networks, exact) = stored.trials.all(), plan.candidates.size()
        self.begun = len(trials)
        finalists = set(stored.finalists)
        self.finalists = [trial.link.training for trial in trials if trial.number in finalists]
        self.last_cause = ""
        self.libraries = ThreadpoolController()  # made once: it looks through a callback that would swallow a Ctrl-C
        budget.total = min(filter(None, (plan.search.trials, networks if exact else None)), default=None)
        self.proposer = proposer(plan, stored, len(trials))
        for name, candidate in plan.candidates.baselines.items():
            ledger.add_network(candidate)
            self.queue.append(Task(name, candidate, plan.link(candidate)))
        stored.set_baselines({task.name: (task.link, None) for task in self.queue})
        self._resume(trials)

    def next(self, unfinished: Sequence[Task]) -> Task | None:
        if self.queue:
            task = self.queue.popleft()
            if task.number is not None:
                self.stored.trials.update(task.number, "RUNNING")
            return task
        # Tasks that wait for a trunk occupy no worker, but the sampler must not run ahead of its results.
        if len(unfinished) >= self.plan.pool.count or self.exhausted or self._hopeless():
            return None
        trials = self.budget.done + sum(task.number is not None for task in unfinished)
        if trials >= (self.plan.search.trials or math.inf) or (self.begun and self._out_of_time()):
            return None
        # Beside busy workers, BLAS's threads would wait on each other.
        with gate.working(), self.libraries.limit(limits=1, user_api="blas"):
            candidate = self.proposer.propose()
        if candidate is None:
            self.exhausted = True
            return None
        self.begun += 1
        number = self.ledger.begin(self.stored, candidate, candidate.parameters, self.proposer.distributions)
        return self._trial(candidate, number)

    def ended(self, task: Task, state: str, cause: str | None, unfinished: Sequence[Task]) -> None:
        measured = self.ledger.measured(task.link)
        if state != "COMPLETE":  # another study may have trained it
            measured = {name: value for name, value in measured.items() if name not in ("miou", "pixel_accuracy")}
        elif task.training_s is not None:
            measured["seconds"] = task.training_s
        if task.number is None:
            self.stored.set_baselines(self.stored.baselines | {task.name: (task.link, cause)})
        else:
            values = [measured[name] for name in self.settings.objectives] if state == "COMPLETE" else None
            files = self.ledger.predictions(task.link) if values else {}
            notes = {"elapsed_s": round(self.budget.elapsed_s, 1), **({"cause": cause} if cause else {})}
            self.stored.trials.update(task.number, state, measured | notes, values, files)
            self._learn(task.link, state, measured)
            self._join_front({task.link.training: measured} if values else {})
            self.rejections = self.rejections + 1 if state == "PRUNED" else 0
            self.failures = 0 if values else self.failures + (state == "FAIL")
            self.last_cause = cause if cause and state == "FAIL" else self.last_cause
        self._keep_weights([*self.queue, *unfinished])
        is_trial = task.number is not None
        if is_trial or "seconds" in measured or cause:
            name, best = task.name if is_trial else f"baseline {task.name}", task.link.training in self.front
            outcome = Outcome(name, measured, self.settings.training.protocol, cause, is_trial and best)
            self.progress.ended(outcome, self.status(unfinished))

    def status(self, unfinished: Sequence[Task]) -> Status:
        baselines = sum(task.number is None for task in [*self.queue, *unfinished])
        return self.budget.status([task.age_s for task in unfinished], baselines + self._confirming())

    def explain_early_end(self) -> None:
        search, limit = self.plan.search, self.plan.study.root.at("limits", "latency_ms")
        if self.front and self.failures >= MAX_FAILURES_IN_A_ROW:
            raise UserError(f"stopped after {self.failures} failures in a row. The last: {self.last_cause}")
        if not self.front:
            trials = self.stored.trials.all()
            if causes := [trial.attributes["cause"] for trial in trials if trial.state == "FAIL"]:
                raise UserError(f"none of {len(trials)} trials gave a score. The last failure: {causes[-1]}")
            fastest = min(trial.attributes["latency_ms"] for trial in trials)
            raise limit.error(f"none of {len(trials)} networks met it, and the fastest took {fastest:.3g} ms")
        if self._hopeless():
            self.progress.note(f"Stopped early: {self.rejections} networks in a row were over the latency limit.")
        elif self.exhausted and search.sampler != "grid":
            self.progress.note("Stopped early: every network that the space and the limits allow has been tried.")
        elif self._out_of_time() and self.budget.done != search.trials:
            held = ", but for what is held back for fresh seeds" if search.confirm else ""
            self.progress.note(f"The time is spent{held}. To go on, raise search.time and run again.")

    def confirmation(self) -> Series:
        """The runs that put a network on the front were lucky ones, so it is scored on seeds that had no say."""
        plan, seeds = self.plan, self.plan.search.confirm
        trials = [
            t for t in self.stored.trials.all() if t.link.training in self.front or t.number in self.stored.finalists
        ]
        if seeds:
            self.stored.set_confirmation([trial.number for trial in trials], seeds)
        networks = {f"trial {trial.number}": plan.candidates.get(trial.choices) for trial in trials}
        baselines = [name for name, (_, cause) in self.stored.baselines.items() if not cause]
        networks |= {f"baseline {name}": plan.candidates.baselines[name] for name in baselines}
        tasks = [
            Task(f"{name}, seed {one.seed + n}", one.later(n), plan.link(one.later(n)), series=plan.link(one).training)
            for n in range(1, seeds + 1)
            for name, one in networks.items()
            if one
        ]
        fresh = [task for task in tasks if "miou" not in self.ledger.measured(task.link)]
        if fresh and not self.budget.out_of_time():
            self.progress.note(f"Training the front{' and the baselines' if baselines else ''} on fresh seeds")

        def record(task: Task, cause: str | None) -> None:
            if cause:
                self.stored.add_failure(task.series, task.candidate.seed, cause)
            self._keep_weights([])

        return Series(fresh, self.ledger, self.budget, self.progress, record)

    def _resume(self, trials: list[StoredTrial]) -> None:
        """The sampler learns from the front and the latest trials. Of the others it knows only not to repeat them."""
        self._join_front({trial.link.training: trial.attributes for trial in trials if trial.state == "COMPLETE"})
        for trial in trials:
            identity, finished = (trial.link.architecture, trial.link.size), trial.state not in UNFINISHED
            if finished and trial.number < len(trials) - _RECALLED and trial.link.training not in self.front:
                self.proposer.exclude(identity, trial.choices)
                self.budget.done += trial.state != "PRUNED"
                continue
            self.proposer.remember(identity, trial.choices)
            if finished:
                self._learn(trial.link, trial.state, trial.attributes)
            elif unfinished := self.plan.candidates.get(trial.choices):
                self.queue.append(self._trial(unfinished, trial.number))

    def _trial(self, candidate: Candidate, number: int) -> Task:
        limit = self.settings.limits.latency_ms
        return Task(f"trial {number}", candidate, self.plan.link(candidate), number, latency_limit_ms=limit)

    def _learn(self, link: Link, state: str, measured: dict[str, Any]) -> None:
        """Takes in a finished trial, whether of this run or an earlier one."""
        limit = self.settings.limits.latency_ms
        excess = 1.0 if state == "FAIL" else measured["latency_ms"] / limit - 1 if limit else -1.0
        self.proposer.tell((link.architecture, link.size), measured, excess)
        self.budget.done += state != "PRUNED"
        if "seconds" in measured:
            self.budget.durations.append(measured["seconds"])

    def _join_front(self, scored: dict[str, dict[str, float]]) -> None:
        points = self.front | scored
        kept = on_front(list(points.values()), self.settings.objectives)
        self.front = {key: points[key] for key, keep in zip(points, kept, strict=True) if keep}

    def _keep_weights(self, unfinished: Sequence[Task]) -> None:
        links = [link for link, _ in self.stored.baselines.values()] + [task.link for task in unfinished]
        self.ledger.keep_weights([*self.front, *self.finalists, *(link.training for link in links)])

    def _confirming(self) -> int:
        """How many trainings it would take to confirm the front as it stands."""
        return self.plan.search.confirm * (len(self.front) + len(self.plan.candidates.baselines))

    def _out_of_time(self) -> bool:
        most_s = CONFIRMING_SHARE * (self.plan.search.time or 0)
        return self.budget.out_of_time(min(most_s, self.budget.wall_s(self._confirming())))

    def _hopeless(self) -> bool:
        all_fail = self.failures >= (MAX_FAILURES_IN_A_ROW if self.front else MAX_FAILURES_AT_START)
        return all_fail or self.rejections >= MAX_REJECTIONS_IN_A_ROW
