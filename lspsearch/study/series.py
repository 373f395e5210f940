"""An agenda that is known in advance: a list of tasks, taken in order."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from lspsearch.executors import spool
from lspsearch.progress import Outcome, Progress, Status
from lspsearch.study.budget import Budget
from lspsearch.study.driver import Task
from lspsearch.study.ledger import Ledger


class Series:
    def __init__(
        self,
        tasks: Iterable[Task],
        ledger: Ledger,
        budget: Budget,
        progress: Progress,
        record: Callable[[Task, str | None], None] = lambda task, cause: None,
    ) -> None:
        """`record` is given each task that ends, with the cause if it failed."""
        self.queue = deque(tasks)
        self.ledger, self.budget, self.progress, self.record = ledger, budget, progress, record
        budget.done, budget.total = 0, len(self.queue)

    def next(self, unfinished: Sequence[Task]) -> Task | None:
        if not self.budget.out_of_time():
            return self.queue.popleft() if self.queue else None
        # Those that began before an outage or a kill are paid for.
        for task in self.queue:
            if self.ledger.plan.pool.knows(task.link.training) or spool.path(task.link.training).exists():
                self.queue.remove(task)
                return task
        return None

    def ended(self, task: Task, state: str, cause: str | None, unfinished: Sequence[Task]) -> None:
        if cause:  # a mean of the seeds that survive would flatter it, so its other seeds are of no use
            left = deque(other for other in self.queue if other.series != task.series)
            self.budget.done += len(self.queue) - len(left)
            self.queue = left
        self.budget.done += 1
        if task.training_s is not None:
            self.budget.durations.append(task.training_s)
        self.record(task, cause)
        if task.spent_s or cause:
            outcome = Outcome(task.name, self.ledger.measured(task.link), task.candidate.training.protocol, cause)
            self.progress.ended(outcome, self.status(unfinished))

    def status(self, unfinished: Sequence[Task]) -> Status:
        return self.budget.status([task.age_s for task in unfinished])
