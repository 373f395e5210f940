"""Work on many files at once, in bounded memory."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from lspsearch import gate, machine
from lspsearch.progress import Progress

_MAX_THREADS = 16


def each[T, R](
    items: Sequence[T], work: Callable[[T], R], take: Callable[[R], None], title: str, progress: Progress
) -> None:
    """Runs `work` in threads, since decoders release the interpreter, and gives its results to `take` in order."""
    if not items:
        return
    threads = min(machine.cores(), _MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool, gate.working() as give_way, progress.bar(title, len(items)) as advance:
        for result in pool.map(work, items, buffersize=2 * threads):
            take(result)
            give_way()
            advance(1)
