"""Keeps timings and other work apart, among all of one user's lspsearch processes on a machine.

Work shares a lock and a timing takes it alone. The system frees the locks of a process that is killed.
"""

import platform
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from filelock import FileLock, ReadWriteLock, Timeout

from lspsearch import pulse
from lspsearch.machine import cache_folder

_TURN_S = 0.1
_PATIENCE_S = 30
_working = ContextVar("working", default=False)


class _Gate:
    def __init__(self) -> None:
        folder = cache_folder("locks")
        self.room = ReadWriteLock(folder / f"{platform.node()}.room")
        # A timing holds the door while it waits for the room, or a stream of workers could keep it out for ever.
        self.door = FileLock(folder / f"{platform.node()}.door")

    def at_door(self) -> AbstractContextManager[None]:
        return _patiently(lambda timeout: self.door.acquire(timeout, poll_interval=0.01), self.door.release)

    def enter(self) -> None:
        with pulse.waiting(), self.at_door():
            self.room.acquire_read()


@contextmanager
def working(finish: Callable[[], None] = lambda: None) -> Iterator[Callable[[], None]]:
    """Holds timings off. Call what it yields between steps, to let a waiting one through.

    `finish` waits for the work that is queued on a GPU.
    """
    gate = _Gate()
    gate.enter()
    since, token = time.monotonic(), _working.set(True)

    def give_way() -> None:
        nonlocal since
        pulse.beat()
        if time.monotonic() - since > _TURN_S:
            finish()
            gate.room.release()
            gate.enter()
            since = time.monotonic()

    try:
        yield give_way
        finish()
    finally:
        _working.reset(token)
        gate.room.release(force=True)


@contextmanager
def alone() -> Iterator[None]:
    """Waits until all work has paused, and keeps it paused. The caller's own work counts as paused."""
    gate = _Gate()
    with paused(), gate.at_door(), _patiently(gate.room.acquire_write, gate.room.release):
        yield


@contextmanager
def paused() -> Iterator[None]:
    """Lets timings through while the caller, which may be at work, waits."""
    if not _working.get():
        yield
        return
    gate, token = _Gate(), _working.set(False)
    gate.room.release()
    try:
        yield
    finally:
        _working.reset(token)
        gate.enter()


@contextmanager
def _patiently(acquire: Callable[[float], object], release: Callable[[], None]) -> Iterator[None]:
    with pulse.waiting():
        try:
            acquire(_PATIENCE_S)
        except Timeout:
            print("Waiting for a worker or another lspsearch on this machine. Is one suspended?", file=sys.stderr)
            acquire(-1)
    try:
        yield
    finally:
        release()
