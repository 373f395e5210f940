"""Workers on this machine."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from lspsearch import devices
from lspsearch.errors import UserError
from lspsearch.executors import spool
from lspsearch.executors.pool import Pool
from lspsearch.executors.process import Job, Process
from lspsearch.executors.vetting import Role, Worker


class Local(Pool):
    def start(self, count: int, gpus: int = 0) -> Local:
        """They take the GPUs in turn. A process is not started before its first job."""
        for number in range(count):
            self.add(_Worker(number, number % gpus if gpus else None))
        return self

    def ask[T](self, role: Role, job: Callable[[], T]) -> T:
        """The driver is on the same machine, and has torch loaded."""
        return job()

    def _refuse(self, worker: Worker, role: Role, error: UserError) -> Exception:
        """All are alike, so no other would do better."""
        return error


class _Worker:
    def __init__(self, number: int, gpu: int | None) -> None:
        self.place = "" if gpu is None else f" (GPU {gpu})"
        self.name = f"worker {number}{self.place}"
        self.roles: set[Role] = {"train", "target"}
        self._process = Process(None if gpu is None else partial(devices.use_gpu, gpu))

    def run(self, job: Job, keep: Path | None = None) -> Any:
        return self._process.run(pickle.dumps(partial(spool.kept, keep, job) if keep else job))

    def close(self) -> None:
        self._process.close()
