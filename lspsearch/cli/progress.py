"""A running study on standard error: a line for each trial and, in a terminal, a live bar."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from lspsearch.progress import Outcome, Progress, Status
from lspsearch.reporting.text import duration, figure


class ConsoleProgress(Progress):
    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        # No refreshing thread: it would run beside the timings.
        self.live = bars.Progress(
            bars.BarColumn(bar_width=24),
            bars.TextColumn("{task.description}"),
            console=self.console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self.task = self.live.add_task("checking", total=None)

    def __enter__(self) -> ConsoleProgress:
        if self.console.is_terminal:
            self.live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self.console.is_terminal:
            self.live.stop()

    def note(self, text: str) -> None:
        self.console.print(text)

    @contextmanager
    def bar(self, title: str, total: int | None) -> Iterator[Callable[[int], None]]:
        interval_s = 0.1 if self.console.is_terminal else 5
        done, shown = 0, time.monotonic()

        def advance(count: int) -> None:
            nonlocal done, shown
            done += count
            if time.monotonic() - shown > interval_s:
                shown, description = time.monotonic(), f"{title}: {done:,}" + (f" of {total:,}" if total else "")
                self.live.update(
                    self.task, description=description, total=total or done + 1, completed=done, refresh=True
                )
                if not self.console.is_terminal:
                    self.note(description)

        yield advance
        self.live.update(self.task, description="checking", completed=0, refresh=True)

    def update(self, status: Status) -> None:
        description = (
            f"{_count(status)} done, {status.running} running, {duration(status.elapsed_s)} spent{_left(status)}"
        )
        total, completed = (
            (status.total, status.done)
            if status.total
            else (status.elapsed_s + (status.remaining_s or 0), status.elapsed_s)
        )
        self.live.update(self.task, description=description, total=total, completed=completed, refresh=True)

    def ended(self, outcome: Outcome, status: Status) -> None:
        score = "mIoU" if outcome.protocol == "scratch" else f"mIoU ({outcome.protocol})"
        units = {"miou": score, "latency_ms": "ms", "gflops": "GFLOPs", "params": "params"}
        result = outcome.cause or ", ".join(
            f"{figure(name, outcome.measured[name])} {unit}" for name, unit in units.items() if name in outcome.measured
        )
        notes = (", on the front" if outcome.on_front else "") + ("" if self.console.is_terminal else _left(status))
        self.console.print(f"[{_count(status)}] {outcome.name}: {result}{notes}")


def _count(status: Status) -> str:
    return f"{status.done}/{status.total}" if status.total else str(status.done)


def _left(status: Status) -> str:
    return f"; about {duration(status.remaining_s)} left" if status.remaining_s else ""
