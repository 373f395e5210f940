"""How long jobs tell of themselves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    done: int
    """A search's trials that count against its budget, or trainings."""
    total: int | None
    running: int
    elapsed_s: float
    remaining_s: float | None


@dataclass(frozen=True)
class Outcome:
    """A training that has just ended."""

    name: str
    measured: dict[str, float]
    protocol: str
    cause: str | None
    on_front: bool = False


class Progress:
    """Silent. The command line overrides these."""

    def note(self, text: str) -> None: ...

    def update(self, status: Status) -> None: ...

    def ended(self, outcome: Outcome, status: Status) -> None: ...

    @contextmanager
    def bar(self, title: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Yields a function that counts finished items."""
        yield lambda count: None
