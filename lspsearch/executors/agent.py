"""What a driver keeps on each Dask worker. It runs that driver's jobs in a child process, as on one machine."""

import multiprocessing
import pickle
import sys
import weakref
from functools import partial
from importlib import resources
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lspsearch.executors.process import Process
from lspsearch.keys import content_key


def release() -> str:
    """Two commits may have one version number, so a digest of the source goes with it."""
    root = Path(str(resources.files("lspsearch")))
    sources = {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in root.rglob("*.py")}
    return f"{version('lspsearch')} ({content_key(sources)[:8]})"


class Agent:
    """It is a task's result, so Dask drops it when the driver goes, and the child with it.

    Its name and arguments never change, and only built-in types cross, so that any release can refuse any other.
    """

    def __init__(self, wanted: str, folders: list[str]) -> None:
        """`folders` are where the driver found users' blocks."""
        if (own := release()) != wanted:
            raise ImportError(f"it has lspsearch {own}")
        self._arguments, self._process = (wanted, folders), Process(partial(_search, folders))
        weakref.finalize(self, self._process.close)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask copies a worker's results before it retires one."""
        return Agent, self._arguments

    def __call__(self, job: bytes) -> bytes:
        from distributed import get_worker  # which the child has no use for

        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        # Dask's workers are daemons, which may have no children lest those be left behind. Ours ends with its parent.
        multiprocessing.current_process().daemon = False
        try:
            return pickle.dumps(self._process.run(job, lambda: task.state != "cancelled"))
        except Exception as error:
            return pickle.dumps(error)


def _search(folders: list[str]) -> None:
    sys.path += folders
