"""The contract between a driver and its workers: who gets which job, and what happens when one fails."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from lspsearch import gate
from lspsearch.errors import TrialFailure, UserError
from lspsearch.executors import spool
from lspsearch.executors.process import Crash, Job, Lost
from lspsearch.executors.vetting import TRIES, WANTED, Role, Vetting, Worker
from lspsearch.progress import Progress

_LOSSES = 10


@dataclass(eq=False)
class _Order:
    job: Job
    role: Role
    keep: Path | None = None
    is_question: bool = False
    future: Future[Any] = field(default_factory=Future)
    crashed_at: list[str] = field(default_factory=list)
    losses: int = 0


class Pool:
    """Each worker has a thread here that waits for it, so they stay busy while the driver's own thread is held up."""

    def __init__(self, progress: Progress) -> None:
        self.used = False
        self.delivered = 0
        self._progress, self._notes = progress, deque[str]()
        self._lock = threading.RLock()
        self._threads: dict[Worker, ThreadPoolExecutor] = {}
        self._idle: list[Worker] = []
        self._queue: deque[_Order] = deque()
        self._orders: dict[str, _Order] = {}
        self._vettings = {role: Vetting(role, self.note) for role in WANTED}
        self._streaks = Counter[Worker]()
        """Each one's crashes since its last result."""
        self._failure: UserError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._queue.clear()
            workers = list(self._threads)
            self._idle.clear()
        for worker in workers:
            self.remove(worker)

    @property
    def count(self) -> int:
        """How many jobs it takes to keep all busy."""
        with self._lock:
            return max(1, sum(bool(worker.roles) for worker in self._threads))

    @property
    def trainers(self) -> int:
        with self._lock:
            return max(1, sum("train" in worker.roles for worker in self._threads))

    def add(self, worker: Worker) -> None:
        with self._lock:
            self._threads[worker] = ThreadPoolExecutor(1)
            self._idle.insert(0, worker)
            self._dispatch()

    def remove(self, worker: Worker) -> None:
        with self._lock:
            thread = self._threads.pop(worker, None)
            self._idle = [other for other in self._idle if other is not worker]
            self._dispatch()
        if thread:
            worker.close()
            thread.shutdown(wait=False)

    def require(self, role: Role, name: str, check: Job) -> None:
        """Each worker runs the check before its next job in that role. One on which it raises UserError gets none."""
        self._vettings[role].checks[name] = check

    def ask[T](self, role: Role, job: Callable[[], T]) -> T:
        """Runs a job before all others, and waits for it."""
        order = _Order(job, role, is_question=True)
        with self._lock:
            self._queue.appendleft(order)
            self._dispatch()
        with gate.paused():
            while not self._wait([order], 0.5):
                pass
        return order.future.result()

    def submit(self, key: str, role: Role, job: Job, keep: Path | None = None) -> None:
        """Does nothing if the key is known. A training's result waits in the file `keep` until it has been taken."""
        with self._lock:
            self.used = True
            if key not in self._orders:
                self._orders[key] = _Order(job, role, keep)
                self._queue.append(self._orders[key])
                self._dispatch()

    def finished(self, keys: Collection[str], timeout_s: float) -> Iterator[tuple[str, Any]]:
        """Those of these that have ended, with their results or TrialFailures. Each is held until the next is asked."""
        self._wait([self._orders[key] for key in keys], timeout_s)
        for key in [key for key in keys if self._orders[key].future.done()]:
            order = self._orders[key]
            if (error := order.future.exception()) and not isinstance(error, TrialFailure):
                del self._orders[key]
                raise error
            yield key, error or order.future.result()
            del self._orders[key]
            self.delivered += 1
            if order.keep:
                spool.drop(order.keep)

    def holds_work(self) -> bool:
        """Whether closing it would lose a training: one that is running, or one that is on no disk."""
        with self._lock:
            trainings = [(o.future, o.keep) for o in self._orders.values() if o.keep and o not in self._queue]
        return any(not (f.exception() or file.exists()) if f.done() else not self._failure for f, file in trainings)

    def knows(self, key: str) -> bool:
        return key in self._orders

    def note(self, text: str) -> None:
        """From any thread."""
        self._notes.append(text)

    def fail(self, error: UserError) -> None:
        self._failure = error

    def _wait(self, orders: list[_Order], timeout_s: float) -> bool:
        done = wait([order.future for order in orders], timeout_s, FIRST_COMPLETED).done
        with self._lock:
            lacking = {order.role for order in self._queue}.difference(*(worker.roles for worker in self._threads))
            for role, vetting in self._vettings.items():
                self._failure = self._failure or vetting.review(role in lacking)
        while self._notes:
            self._progress.note(self._notes.popleft())
        if self._failure and not done:
            raise self._failure
        return bool(done)

    def _dispatch(self) -> None:
        for order in list(self._queue):
            if not self._idle:
                break
            able = [worker for worker in self._threads if order.role in worker.roles]
            if order.crashed_at:  # a bad card is the first to be idle again, and must fail no trial
                others = [worker for worker in able if worker.place not in order.crashed_at]
                able = [worker for worker in others if not self._streaks[worker]] or others or able
            if worker := next((worker for worker in reversed(self._idle) if worker in able), None):
                self._queue.remove(order)
                self._idle.remove(worker)
                self._threads[worker].submit(self._serve, worker, order)

    def _serve(self, worker: Worker, order: _Order) -> None:
        result, error = None, None
        try:
            result = self._run(worker, order)
        except Exception as raised:
            error = raised
        with self._lock:
            self._streaks[worker] = self._streaks[worker] + 1 if isinstance(error, Crash) else 0
            if isinstance(error, UserError | Crash):
                error = self._blamed(worker, order, error)
                if not error:
                    self._queue.appendleft(order)
            elif not error:
                order.future.set_result(result)
            if error:
                order.future.set_exception(error)
            if worker in self._threads:
                self._idle.append(worker)
            self._dispatch()

    def _run(self, worker: Worker, order: _Order) -> Any:
        self._vettings[order.role].admit(worker)
        if not order.is_question:
            self._vettings[order.role].proven.add(worker)
        return worker.run(order.job, order.keep)

    def _blamed(self, worker: Worker, order: _Order, error: UserError | Crash) -> Exception | None:
        """What the job ends with, or None if it is to be tried again."""
        if isinstance(error, UserError):
            return self._refuse(worker, order.role, error)
        if isinstance(error, Lost):
            order.losses += 1
        else:
            order.crashed_at.append(worker.place)
        if len(order.crashed_at) == TRIES or order.losses == _LOSSES:
            cause = f"{error}, on the last of {len(order.crashed_at) + order.losses} tries"
            return UserError(f"{worker.name}: {cause}") if order.is_question else TrialFailure(cause)
        self.note(f"A job on {worker.name} is tried again: {error}")
        return None

    def _refuse(self, worker: Worker, role: Role, error: UserError) -> Exception | None:
        self._vettings[role].refuse(worker, error)
        return None
