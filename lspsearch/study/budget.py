"""A budget in trials, in time or in both, counted over the study's life."""

import math
import statistics
import time

from lspsearch.executors.pool import Pool
from lspsearch.progress import Status


class Budget:
    def __init__(self, elapsed_s: float, pool: Pool, time_s: float | None = None) -> None:
        self.pool, self.time_s = pool, time_s
        self.zero = time.monotonic() - elapsed_s
        self.done = 0
        self.total: int | None = None
        self.durations: list[float] = []

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.zero

    def out_of_time(self, reserved_s: float = 0) -> bool:
        """Whether a training that starts now would end too late."""
        return self.elapsed_s + self._typical_s() + reserved_s >= (self.time_s or math.inf)

    def wall_s(self, trainings: int) -> float:
        return trainings * self._typical_s() / self.pool.count

    def status(self, ages_s: list[float], others_left: int = 0) -> Status:
        """`ages_s` has the time spent on each task in flight. `others_left` are trainings outside the total."""
        estimates = [max(0.0, self.time_s - self.elapsed_s)] if self.time_s else []
        if self.total and (typical := self._typical_s()):
            left = max(0, self.total - self.done) + others_left
            work_s = left * typical - sum(min(age, typical) for age in ages_s)
            estimates.append(max(0.0, work_s) / max(1, min(self.pool.count, left)))
        running = min(len(ages_s), self.pool.count)
        return Status(self.done, self.total, running, self.elapsed_s, min(estimates, default=None))

    def _typical_s(self) -> float:
        return statistics.fmean(self.durations) if self.durations else 0.0
