"""How long jobs tell of themselves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    done: int
    """Trials that count against the budget."""
    total: int | None
    running: int
    elapsed_s: float
    remaining_s: float | None


@dataclass(frozen=True)
class Outcome:
    """A trial or a baseline that has just ended."""

    name: str
    measured: dict[str, float]
    cause: str | None
    on_front: bool


class Progress:
    """Silent. The command line overrides these."""

    def note(self, text: str) -> None: ...

    def update(self, status: Status) -> None: ...

    def ended(self, outcome: Outcome, status: Status) -> None: ...

    @contextmanager
    def bar(self, title: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Yields a function that counts finished items."""
        yield lambda count: None
