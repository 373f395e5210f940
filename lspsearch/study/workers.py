"""Local worker processes. Each has an executor of its own, so a crash touches only the job that it was running."""

import gc
import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from lspsearch import gate, machine
from lspsearch.errors import TrialFailure, UserError


@dataclass
class _Worker:
    executor: ProcessPoolExecutor
    started: Future[int]


@dataclass
class _Running:
    key: str
    job: Callable[[], Any]
    worker: _Worker
    retried: bool


class Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self.context = multiprocessing.get_context("spawn")
        # Nothing is sent down this pipe. Workers exit when it closes, as it does even if the driver is killed.
        self.lifeline, self.held_end = self.context.Pipe(duplex=False)
        self.idle: list[_Worker] = []
        self.used = False
        self.running: dict[Future[Any], _Running] = {}

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *error: object) -> None:
        self.held_end.close()
        for worker in self.idle + [running.worker for running in self.running.values()]:
            worker.executor.shutdown()
        self.lifeline.close()

    def submit(self, key: str, job: Callable[[], Any], retried: bool = False) -> None:
        self.used = True
        worker = self.idle.pop() if self.idle else self._start()
        try:
            future = worker.executor.submit(job)
        except BrokenProcessPool as error:  # it died while idle
            future = Future()
            future.set_exception(error)
        self.running[future] = _Running(key, job, worker, retried)

    def finished(self, timeout_s: float) -> Iterator[tuple[str, Any]]:
        """Each finished job's key, with its result or its TrialFailure. A job whose worker died gets one more try."""
        for future in wait(self.running, timeout_s, FIRST_COMPLETED).done:
            running = self.running.pop(future)
            if not isinstance(error := future.exception(), BrokenProcessPool):
                self.idle.append(running.worker)
                yield running.key, error if isinstance(error, TrialFailure) else future.result()
                continue
            running.worker.executor.shutdown()
            if not running.retried:
                self.submit(running.key, running.job, retried=True)
            elif running.worker.started.exception():
                raise UserError("a worker could not start. In a script, call run() under `if __name__ == '__main__':`.")
            else:
                yield running.key, TrialFailure("its worker was killed twice, most likely for running out of memory")

    def _start(self) -> _Worker:
        executor = ProcessPoolExecutor(1, self.context, _prepare, (self.lifeline,))
        return _Worker(executor, executor.submit(os.getpid))


def _prepare(lifeline: Connection) -> None:
    def exit_with_driver() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    threading.Thread(target=exit_with_driver, daemon=True).start()
    machine.keep_freed_memory()
    with gate.working():
        importlib.import_module("lspsearch.study.jobs")
    gc.freeze()  # or every full collection would walk all of torch's objects
