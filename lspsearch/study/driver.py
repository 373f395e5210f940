"""The one process that chooses trials, hands out jobs and writes to the database."""

import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

from lspsearch import gate
from lspsearch.analysis.front import on_front
from lspsearch.config.files import dump
from lspsearch.errors import TrialFailure, UserError
from lspsearch.progress import Outcome, Progress, Status
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy
from lspsearch.study import jobs
from lspsearch.study.budget import Budget
from lspsearch.study.candidates import Candidate
from lspsearch.study.ledger import Ledger
from lspsearch.study.plan import Plan
from lspsearch.study.sampling import Proposer
from lspsearch.study.workers import Workers

MAX_FAILURES_AT_START = 8
MAX_REJECTIONS_IN_A_ROW = 50
_SAVE_CLOCK_S = 2


@dataclass(eq=False)
class _Task:
    candidate: Candidate
    link: Link
    number: int | None = None
    baseline: str = ""
    began: float = 0
    trained: bool = False


class Driver:
    """Every step is stored before the next is taken, so a later run picks up wherever this one is cut off."""

    def __init__(self, plan: Plan, stored: StoredStudy, workers: Workers, progress: Progress, budget: Budget) -> None:
        self.plan, self.stored, self.workers, self.progress, self.budget = plan, stored, workers, progress, budget
        self.settings = settings = plan.study.settings
        self.ledger = Ledger(plan, stored)
        self.queue: deque[_Task] = deque()
        self.waiting: dict[str, list[_Task]] = {}
        """By the key of the job that they wait for: a baseline and a trial may be the same network."""
        self.front: dict[str, dict[str, float]] = {}
        self.failures = self.rejections = 0
        self.exhausted = False
        trials = stored.trials()
        budget.begun = len(trials)
        self.proposer = Proposer(
            plan.candidates,
            plan.screen.excess,
            plan.small,
            settings.search.sampler,
            settings.objectives,
            settings.seed,
            len(trials),
        )
        for name, candidate in plan.candidates.baselines.items():
            self.ledger.add_network(candidate)
            self.queue.append(_Task(candidate, plan.link(candidate), baseline=name))
        stored.set_baselines({task.baseline: (task.link, None) for task in self.queue})
        for trial in trials:
            self.proposer.remember((trial.link.architecture, trial.link.size), trial.choices)
            if trial.state not in ("RUNNING", "WAITING"):
                self._learn(trial.link, trial.state, trial.attributes)
            elif unfinished := plan.candidates.get(trial.choices):
                self.queue.append(_Task(unfinished, trial.link, trial.number))

    def run(self) -> None:
        saved = time.monotonic()
        try:
            while True:
                while len(self.waiting) < self.workers.count and (task := self._next()):
                    task.began = time.monotonic()
                    self._advance(task)
                self.progress.update(self._status())
                if not self.waiting:
                    break
                for key, result in self.workers.finished(timeout_s=0.5):
                    self._receive(key, result)
                if time.monotonic() - saved > _SAVE_CLOCK_S:
                    self.stored.set_elapsed(self.budget.elapsed_s)
                    saved = time.monotonic()
        finally:
            if self.workers.used:
                self.stored.set_elapsed(self.budget.elapsed_s)
            for trial in self.stored.trials():
                if trial.state == "RUNNING":
                    self.stored.set_state(trial.number, "WAITING")
        self._explain_early_end()

    def _next(self) -> _Task | None:
        if self.queue:
            task = self.queue.popleft()
            if task.number is not None:
                self.stored.set_state(task.number, "RUNNING")
            return task
        unfinished = sum(task.number is not None for task in self._in_flight())
        if self.exhausted or self._hopeless() or not self.budget.allows_another(unfinished):
            return None
        with gate.working():
            candidate = self.proposer.propose()
        if candidate is None:
            self.exhausted = True
            return None
        link = self.plan.link(candidate)
        self.budget.begun += 1
        self.ledger.add_network(candidate)
        number = self.stored.begin(candidate.parameters, self.proposer.distributions, candidate.choices, link)
        self.stored.attach(number, "network.yaml", dump({"network": candidate.architecture.as_data()}))
        return _Task(candidate, link, number)

    def _advance(self, task: _Task) -> None:
        """Starts the first job whose result is not stored, or ends the task."""
        plan, candidate, measured = self.plan, task.candidate, self.ledger.measured(task.link)
        if "latency_ms" not in measured:
            classes, size = len(plan.source.classes), plan.screen.input(candidate)
            self._start(
                task, task.link.timing, partial(jobs.profile, candidate.architecture, classes, size, plan.bench)
            )
        elif not task.baseline and self._latency_excess(measured) > 0:
            limit = self.settings.limits.latency_ms
            self._end(task, "PRUNED", f"over the limit: {measured['latency_ms']:.3g} ms against {limit:g} ms")
        elif "miou" not in measured:
            task.trained = True
            inputs = (plan.caches[candidate.size], plan.recipe, plan.compute, self.settings.seed)
            self._start(task, task.link.training, partial(jobs.train, candidate.architecture, *inputs))
        else:
            self._end(task, "COMPLETE")

    def _start(self, task: _Task, key: str, job: partial[Any]) -> None:
        if key not in self.waiting:
            self.workers.submit(key, job)
        self.waiting.setdefault(key, []).append(task)

    def _receive(self, key: str, result: Any) -> None:
        first = self.waiting[key][0]
        if isinstance(result, TrialFailure):
            for task in self.waiting.pop(key):
                self._end(task, "FAIL", str(result))
            return
        if key == first.link.timing:
            self.ledger.add_profile(first.candidate, first.link, *result)
        else:
            self.ledger.add_training(first.candidate, first.link, result)
        for task in self.waiting.pop(key):
            self._advance(task)

    def _end(self, task: _Task, state: str, cause: str | None = None) -> None:
        measured = self.ledger.measured(task.link)
        if state != "COMPLETE":  # another study may have trained it
            measured = {name: value for name, value in measured.items() if name not in ("miou", "pixel_accuracy")}
        elif task.trained:
            measured["seconds"] = time.monotonic() - task.began
        if task.number is None:
            self.stored.set_baselines(self.stored.baselines | {task.baseline: (task.link, cause)})
        else:
            values = [measured[name] for name in self.settings.objectives] if state == "COMPLETE" else None
            self.stored.set_state(task.number, state, measured | ({"cause": cause} if cause else {}), values)
            self._learn(task.link, state, measured)
            self.rejections = self.rejections + 1 if state == "PRUNED" else 0
            self.failures += state == "FAIL"
        unfinished = [other.link for other in [*self.queue, *self._in_flight()]]
        baselines = [link for link, _ in self.stored.baselines.values()]
        self.ledger.keep_weights([*self.front, *(link.training for link in baselines + unfinished)])
        name = f"baseline {task.baseline}" if task.baseline else f"trial {task.number}"
        best = not task.baseline and task.link.training in self.front
        if not task.baseline or task.trained or cause:
            self.progress.ended(Outcome(name, measured, cause, best), self._status())

    def _learn(self, link: Link, state: str, measured: dict[str, Any]) -> None:
        """Takes in a finished trial, whether of this run or an earlier one."""
        excess = 1.0 if state == "FAIL" else self._latency_excess(measured)
        self.proposer.tell((link.architecture, link.size), measured, excess)
        self.budget.done += state != "PRUNED"
        if "seconds" in measured:
            self.budget.durations.append(measured["seconds"])
        if state == "COMPLETE":
            points = self.front | {link.training: measured}
            kept = on_front(list(points.values()), self.settings.objectives)
            self.front = {key: points[key] for key, keep in zip(points, kept, strict=True) if keep}

    def _latency_excess(self, measured: dict[str, Any]) -> float:
        limit = self.settings.limits.latency_ms
        return measured["latency_ms"] / limit - 1 if limit else -1.0

    def _in_flight(self) -> list[_Task]:
        return [task for tasks in self.waiting.values() for task in tasks]

    def _hopeless(self) -> bool:
        all_fail = not self.front and self.failures >= MAX_FAILURES_AT_START
        return all_fail or self.rejections >= MAX_REJECTIONS_IN_A_ROW

    def _status(self) -> Status:
        ages = [time.monotonic() - task.began for task in self._in_flight()]
        baselines = sum(bool(task.baseline) for task in [*self.queue, *self._in_flight()])
        return self.budget.status(ages, baselines, self.workers.count)

    def _explain_early_end(self) -> None:
        search, limit = self.settings.search, self.plan.study.root.at("limits", "latency_ms")
        if not self.front:
            trials = self.stored.trials()
            if causes := [trial.attributes["cause"] for trial in trials if trial.state == "FAIL"]:
                raise UserError(f"none of {len(trials)} trials gave a score. The last failure: {causes[-1]}")
            fastest = min(trial.attributes["latency_ms"] for trial in trials)
            raise limit.error(f"none of {len(trials)} networks met it, and the fastest took {fastest:.3g} ms")
        if self._hopeless():
            self.progress.note(f"Stopped early: {self.rejections} networks in a row were over the latency limit.")
        elif self.exhausted and search.sampler != "grid":
            self.progress.note("Stopped early: every network that the space and the limits allow has been tried.")
        elif self.budget.out_of_time and self.budget.done != search.trials:
            self.progress.note("The time is spent. To go on, raise search.time and run again.")
