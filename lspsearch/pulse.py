"""A worker's signs of life, in memory that it shares with the process that watches it."""

from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager

BEATS, WAITS, JOBS = range(3)
_signs: MutableSequence[int] = [0, 0, 0]


def share(signs: MutableSequence[int]) -> None:
    global _signs
    _signs = signs


def beat() -> None:
    """Says that the job has come a step further."""
    _signs[BEATS] += 1


@contextmanager
def waiting() -> Iterator[None]:
    """Says that the job waits for another process, and is not to blame for its silence."""
    _signs[WAITS] += 1
    try:
        yield
    finally:
        beat()
        _signs[WAITS] -= 1
