"""Work on many files at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from lspsearch import gate, machine
from lspsearch.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 16


def each(items: Sequence[T], work: Callable[[T], R], take: Callable[[R], None], title: str, progress: Progress) -> None:
    """Runs `work` in threads, since decoders release the interpreter, and gives its results to `take` in order."""
    if not items:
        return
    threads = min(machine.cores(), _MAX_THREADS)
    ahead: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool, gate.working() as give_way, progress.bar(title, len(items)) as advance:
        for index in range(len(items)):
            give_way()
            start = index + len(ahead)
            ahead += (pool.submit(work, item) for item in items[start : index + 2 * threads])
            take(ahead.popleft().result())
            advance(1)
