"""What a worker is, and which are fit for a role."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

from lspsearch.errors import UserError
from lspsearch.executors.process import Crash, Job, Lost

Role = Literal["train", "target"]
WANTED: dict[Role, str] = {
    "train": "a worker that trains",
    "target": "a worker marked as the target, by --resources target=1",
}

TRIES = 3
_GRACE_S = 15


class Worker(Protocol):
    name: str
    place: str
    """Its hardware, which other workers may share."""
    roles: set[Role]

    def run(self, job: Job, keep: Path | None = None) -> Any:
        """Raises Crash for a job that may be tried again, and UserError if this worker is not fit for it."""

    def close(self) -> None: ...


class Vetting:
    """For one role."""

    def __init__(self, role: Role, note: Callable[[str], None]) -> None:
        self.checks: dict[str, Job] = {}
        self.proven: set[Worker] = set()
        """Those that were given a job of the study, even if they have left since."""
        self._role, self._note = role, note
        self._passed: set[tuple[Worker, Job]] = set()
        self._refusals: list[str] = []
        self._lacking_since: float | None = None
        self._announced = False

    def admit(self, worker: Worker) -> None:
        """Runs the checks that it has not passed yet."""
        for check in list(self.checks.values()):
            if (worker, check) not in self._passed:
                _check(worker, check)
                self._passed.add((worker, check))

    def refuse(self, worker: Worker, error: UserError) -> None:
        worker.roles.discard(self._role)
        self.proven.discard(worker)
        self._refusals.append(f"{worker.name}: {error}")
        self._note(f"Refused {worker.name}: {error}")

    def review(self, lacking: bool) -> UserError | None:
        """Workers may yet come, so jobs wait. But if all that came were refused, it is the set-up that is wrong."""
        if not lacking:
            self._lacking_since, self._announced = None, False
            return None
        self._lacking_since = self._lacking_since or time.monotonic()
        waited_s = time.monotonic() - self._lacking_since
        if waited_s > 2 and not self._announced:
            self._announced = True
            self._note(f"Waiting for {WANTED[self._role]}")
        if waited_s > _GRACE_S and self._refusals and not self.proven:
            return UserError("every worker was refused:" + "".join(f"\n  {line}" for line in self._refusals))
        return None


def _check(worker: Worker, check: Job) -> None:
    """A crash here is the worker's fault, and not that of the job that waits."""
    for _ in range(TRIES):
        try:
            return worker.run(check)
        except Lost:
            raise
        except Crash as error:
            cause = str(error)
    raise UserError(cause)
