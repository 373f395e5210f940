"""A budget in trials, in time or in both, counted over the study's life."""

import math
import statistics
import time

from lspsearch.progress import Status
from lspsearch.study.config import SearchSettings


class Budget:
    def __init__(self, search: SearchSettings, elapsed_s: float, networks: int | None) -> None:
        """`networks` is the space's size, where it is known."""
        self.search = search
        self.total = min(filter(None, (search.trials, networks)), default=None)
        self.zero = time.monotonic() - elapsed_s
        self.begun = self.done = 0
        self.durations: list[float] = []

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.zero

    def allows_another(self, unfinished: int) -> bool:
        """Whether a trial that starts now is within the count, and can be expected to end in time."""
        if self.search.trials and self.done + unfinished >= self.search.trials:
            return False
        return not self.out_of_time or not self.begun

    @property
    def out_of_time(self) -> bool:
        return self.elapsed_s + (self._typical_s() or 0) >= (self.search.time or math.inf)

    def status(self, ages_s: list[float], baselines_left: int, workers: int) -> Status:
        """`ages_s` has, for each trial and baseline in flight, the time since it began."""
        estimates = [max(0.0, self.search.time - self.elapsed_s)] if self.search.time else []
        if self.total and (typical := self._typical_s()):
            left = max(0, self.total - self.done) + baselines_left
            work_s = left * typical - sum(min(age, typical) for age in ages_s)
            estimates.append(max(0.0, work_s) / max(1, min(workers, left)))
        return Status(self.done, self.total, len(ages_s), self.elapsed_s, min(estimates, default=None))

    def _typical_s(self) -> float | None:
        return statistics.fmean(self.durations) if self.durations else None
