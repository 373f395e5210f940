"""The one process that hands out jobs and writes to the database. An agenda chooses what is measured next."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from lspsearch.errors import TrialFailure
from lspsearch.executors import jobs, spool
from lspsearch.planning.candidate import Candidate
from lspsearch.progress import Progress, Status
from lspsearch.storage.link import Link
from lspsearch.study import interrupts
from lspsearch.study.ledger import Ledger

_TRUNK = "trunk "


@dataclass(eq=False)
class Task:
    """One network on one seed: to be timed, then trained."""

    name: str
    candidate: Candidate
    link: Link
    number: int | None = None
    """Of the trial that it belongs to."""
    series: str = ""
    """Shared by tasks whose scores are averaged, so that one's failure spoils them all."""
    to_time: bool = True
    to_train: bool = True
    latency_limit_ms: float | None = None
    training_s: float | None = None
    """How long its own jobs took. None if its training was already stored."""
    spent_s: float = 0
    began: float | None = None
    """When its running job was handed out."""

    @property
    def age_s(self) -> float:
        return self.spent_s + (0 if self.began is None else time.monotonic() - self.began)


class Agenda(Protocol):
    def next(self, unfinished: Sequence[Task]) -> Task | None:
        """None if there is nothing to start until one of the unfinished has ended."""

    def ended(self, task: Task, state: str, cause: str | None, unfinished: Sequence[Task]) -> None:
        """`state` is one of Optuna's."""

    def status(self, unfinished: Sequence[Task]) -> Status: ...


class Driver:
    """Every step is stored before the next is taken, so a later run picks up wherever this one is cut off."""

    def __init__(self, agenda: Agenda, ledger: Ledger, progress: Progress) -> None:
        self.agenda, self.ledger, self.progress = agenda, ledger, progress
        self.plan, self.pool = ledger.plan, ledger.plan.pool
        self.ready: deque[Task] = deque()
        self.waiting: dict[str, list[Task]] = {}
        """By the key of the job that they wait for: tasks may share a timing, a trunk or a training."""
        self.failed: dict[str, str] = {}

    def run(self, tick: Callable[[], None] = lambda: None) -> None:
        with interrupts.deferred() as stop_if_asked:
            while True:
                while len(self.waiting) < self.pool.count and (
                    task := self.ready.popleft() if self.ready else self.agenda.next(self._unfinished())
                ):
                    self._advance(task)
                    stop_if_asked()
                self.progress.update(self.agenda.status(self._unfinished()))
                if not self.waiting:
                    break
                for key, result in self.pool.finished(self.waiting, timeout_s=0.5):
                    self._receive(key, result)
                tick()
                stop_if_asked()

    def _advance(self, task: Task) -> None:
        """Starts the first job whose result is not stored, or ends the task."""
        plan, candidate, measured = self.plan, task.candidate, self.ledger.measured(task.link)
        if task.to_time and "latency_ms" not in measured:
            inputs = (len(plan.source.classes), plan.input(candidate), plan.bench)
            self._start(task, task.link.timing, partial(jobs.profile, candidate.architecture, *inputs))
        elif (limit := task.latency_limit_ms) and measured["latency_ms"] > limit:
            self._end(task, "PRUNED", f"over the limit: {measured['latency_ms']:.3g} ms against {limit:g} ms")
        elif not task.to_train or "miou" in measured:
            self._end(task, "COMPLETE")
        elif (trunk := plan.trunk(candidate)) is None:
            self._start(task, task.link.training, plan.job(candidate))
        elif weights := self.ledger.trunk_weights(plan.link(trunk)):
            self._start(task, task.link.training, plan.job(candidate, weights))
        else:
            self._start(task, _TRUNK + plan.link(trunk).training, plan.job(trunk))

    def _start(self, task: Task, key: str, job: partial[Any]) -> None:
        if key in self.failed:
            self._end(task, "FAIL", ("in its trunk: " if key.startswith(_TRUNK) else "") + self.failed[key])
            return
        if key not in self.waiting:
            task.began = None if key.startswith(_TRUNK) else time.monotonic()
            if key == task.link.timing:
                self.pool.submit(key, "target", job)
            else:
                self.pool.submit(key, "train", job, spool.path(key))
        self.waiting.setdefault(key, []).append(task)

    def _receive(self, key: str, result: Any) -> None:
        first = self.waiting[key][0]
        first.spent_s, first.began = first.age_s, None
        if isinstance(result, TrialFailure):
            self.failed[key] = str(result)
        elif key == first.link.timing:
            self.ledger.add_profile(first.candidate, first.link, *result)
        elif key == first.link.training:
            # One that was kept through a kill or an outage comes back at once.
            first.training_s = max(first.age_s, result.step_s * first.candidate.training.steps + result.scoring_s)
            self.ledger.add_training(first.candidate, result)
        else:
            self.ledger.add_trunk(first.candidate, result)
        self.ready += self.waiting.pop(key)

    def _end(self, task: Task, state: str, cause: str | None = None) -> None:
        self.agenda.ended(task, state, cause, self._unfinished())

    def _unfinished(self) -> list[Task]:
        return [*self.ready, *(task for tasks in self.waiting.values() for task in tasks)]
