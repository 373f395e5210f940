"""Workers on a Dask cluster, which may join and leave at any time."""

import logging
import operator
import pickle
import pkgutil
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lspsearch.errors import UserError, is_full_disk
from lspsearch.executors import spool
from lspsearch.executors.agent import release
from lspsearch.executors.pool import Pool
from lspsearch.executors.process import IDLE_S, Job, Lost
from lspsearch.executors.vetting import Role
from lspsearch.progress import Progress

try:
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError
except ImportError:
    raise UserError("--scheduler needs Dask. In a clone of lspsearch, run: pip install '.[cluster]'") from None

_POLL_S = 0.5
_CONNECT_S = 10
_CERTIFICATES = "It needs the files DASK_DISTRIBUTED__COMM__TLS__CA_FILE, ...__CLIENT__CERT and ...__CLIENT__KEY."


class Cluster(Pool):
    """It places each job itself. Dask would try a lost one again on any worker, checked or not."""

    def __init__(self, address: str, folders: list[str], progress: Progress) -> None:
        """`folders` are where workers look for users' blocks."""
        super().__init__(progress)
        for logger in ("distributed", "distributed.client"):  # they log a traceback for each lost connection
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            cause = str(error.__cause__ or error).partition("\n")[0]
            advice = _CERTIFICATES if address.startswith("tls:") else "One that uses TLS has a tls:// address."
            raise UserError(f"--scheduler: cannot connect to {address}: {cause}. {advice}") from None
        self._address, self._greeting = address, (release(), folders)
        self._members: dict[str, _Worker] = {}
        self._heard: dict[str, tuple[float, int]] = {}
        """When the scheduler last heard from each, and for how many polls that has stayed the same."""
        self._closing = threading.Event()
        self._poll(announce=False)
        threading.Thread(target=self._watch, daemon=True).start()

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        super().__exit__(*error)
        self._client.close()

    def _watch(self) -> None:
        try:
            while not self._closing.wait(_POLL_S):
                self._poll()
        except Exception:
            stored = "Finished trainings are stored, and the same command resumes."
            self.fail(UserError(f"the scheduler at {self._address} has gone. {stored}"))

    def _poll(self, announce: bool = True) -> None:
        scheduler: Any = self._client.scheduler
        identity = self._client.sync(scheduler.identity, n_workers=-1, callback_timeout=IDLE_S)
        found, heard = identity["workers"], {}
        for address, about in found.items():
            last, polls = self._heard.get(address, (0, 0))
            heard[address] = about["last_seen"], polls + 1 if last == about["last_seen"] else 0
        self._heard = heard
        # Dask itself waits five minutes for a machine that has frozen.
        present = {address for address, (_, polls) in heard.items() if polls * _POLL_S < IDLE_S}
        for address in self._members.keys() - present:
            self.note(f"Left: {self._members[address].name}")
            self.remove(self._members.pop(address))
        for address in sorted(present - self._members.keys()):
            self._members[address] = worker = _Worker(self._client, address, found[address], self._greeting)
            if announce:
                self.note(f"Joined: {worker.name}")
            self.add(worker)


class _Worker:
    def __init__(self, client: Client, address: str, about: dict[str, Any], greeting: tuple[str, list[str]]) -> None:
        marks, self.place = about["resources"], address
        self.name = f"worker {address}" if about["name"] == address else f"worker {about['name']} ({address})"
        self.roles: set[Role] = {"target", "train"} & marks.keys() or {"train"}
        self._client, self._greeting = client, greeting
        self._agent: Any = None
        self._gone = threading.Event()

    def run(self, job: Job, keep: Path | None = None) -> Any:
        """The result is kept on the driver's disk, since the worker's may be gone when it is needed."""
        return spool.kept(keep, partial(self._call, job)) if keep else self._call(job)

    def close(self) -> None:
        self._gone.set()
        self._agent = None

    def _call(self, job: Job) -> Any:
        try:
            result = pickle.loads(self._answer(pickle.dumps(job)))
        except ImportError as error:
            raise UserError(f"{error}, and the driver has lspsearch {self._greeting[0]}") from None
        except CancelledError, ClosedClientError, KilledWorker, OSError:
            self._agent = None
            if self._client.status != "running":  # the scheduler has gone, as the pool is about to say
                self._gone.wait(IDLE_S)
            raise Lost("its worker left") from None
        if isinstance(result, Exception):
            raise UserError(f"its disk is full: {result}") if is_full_disk(result) else result
        return result

    def _answer(self, job: bytes) -> bytes:
        """Dask cancels the task if its future is dropped."""
        submit = partial(self._client.submit, workers=[self.place], pure=False)
        if not (agent := self._agent):
            # By name, so that the scheduler needs no lspsearch, and a worker without it can say so.
            kind = submit(pkgutil.resolve_name, "lspsearch.executors.agent:Agent")
            agent = self._agent = submit(operator.call, kind, *self._greeting)
        future = submit(operator.call, agent, job)
        while not self._gone.is_set():
            with suppress(TimeoutError):
                # A large result may take longer than a poll to fetch.
                return future.result(timeout=IDLE_S if future.done() else _POLL_S)
        raise CancelledError
