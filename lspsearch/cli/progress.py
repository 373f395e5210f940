"""A running study on standard error: a line for each trial and, in a terminal, a live bar."""

from rich import progress as bars
from rich.console import Console

from lspsearch.reporting.text import duration, figure
from lspsearch.study.progress import Outcome, Progress, Status


class ConsoleProgress(Progress):
    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        # No refreshing thread: it would run beside the timings.
        self.bar = bars.Progress(
            bars.BarColumn(bar_width=24),
            bars.TextColumn("{task.description}"),
            console=self.console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self.task = self.bar.add_task("checking the study", total=None)

    def __enter__(self) -> "ConsoleProgress":
        if self.console.is_terminal:
            self.bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self.console.is_terminal:
            self.bar.stop()

    def note(self, text: str) -> None:
        self.console.print(text)

    def update(self, status: Status) -> None:
        description = (
            f"{_count(status)} trials, {status.running} running, {duration(status.elapsed_s)} spent{_left(status)}"
        )
        total, completed = (
            (status.total, status.done)
            if status.total
            else (status.elapsed_s + (status.remaining_s or 0), status.elapsed_s)
        )
        self.bar.update(self.task, description=description, total=total, completed=completed, refresh=True)

    def ended(self, outcome: Outcome, status: Status) -> None:
        units = {"miou": "mIoU", "latency_ms": "ms", "gflops": "GFLOPs", "params": "params"}
        result = outcome.cause or ", ".join(
            f"{figure(name, outcome.measured[name])} {unit}" for name, unit in units.items()
        )
        notes = (", on the front" if outcome.on_front else "") + ("" if self.console.is_terminal else _left(status))
        self.console.print(f"[{_count(status)}] {outcome.name}: {result}{notes}")


def _count(status: Status) -> str:
    return f"{status.done}/{status.total}" if status.total else str(status.done)


def _left(status: Status) -> str:
    return f"; about {duration(status.remaining_s)} left" if status.remaining_s else ""
