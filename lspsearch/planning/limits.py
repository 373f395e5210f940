"""Checks networks against a study's limits before they are trained."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from lspsearch.config.settings import Size
from lspsearch.errors import UserError
from lspsearch.executors.pool import Pool
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.candidates import Candidates
from lspsearch.planning.config import StudyFile
from lspsearch.profiling import counts, latency
from lspsearch.profiling.costs import Bench
from lspsearch.space.space import Values

# A glance at a few networks cannot prove that none is faster, so only a limit well below them all is refused.
_LATENCY_DOUBT = 1.25


class Screen:
    def __init__(self, study: StudyFile, candidates: Candidates, classes: int) -> None:
        self.study = study
        self.limits = study.settings.limits
        self.candidates = candidates
        self.classes = classes

    def input(self, candidate: Candidate) -> Size:
        return self.study.settings.profile.size_for(candidate.size)

    def params(self, candidate: Candidate) -> float:
        return counts.params(candidate.architecture, self.classes)

    def gflops(self, candidate: Candidate) -> float:
        return counts.gflops(candidate.architecture, self.classes, self.input(candidate))

    def excess(self, candidate: Candidate) -> float:
        """By what share the candidate is over the limits that need no timing. At most 0 if it meets them."""
        excess = self.params(candidate) / self.limits.params - 1 if self.limits.params else -1.0
        if self.limits.gflops and excess <= 0:
            excess = max(excess, self.gflops(candidate) / self.limits.gflops - 1)
        return excess

    def small_network(self, bench: Bench, pool: Pool, resumed: bool) -> Candidate:
        """A network within the limits, for the search to fall back on. Refuses limits that none meets.

        A study that is resumed has met its latency limit, whatever a busy machine would say now.
        """
        start = (self.candidates.corners() or self.candidates.sample())[0]
        for name, cost in (("params", self.params), ("gflops", self.gflops)):
            if (limit := getattr(self.limits, name)) and cost(start) > limit:
                start = self._descend(start, cost)
                if cost(start) > limit:
                    raise self._refusal(name, f"the smallest found has at least {_figure(cost(start))}")
        small = self._descend(start, self.excess)
        if self.excess(small) > 0:
            raise self.study.root.at("limits").error("no network in the space meets params and gflops together")
        if (limit := self.limits.latency_ms) and not resumed:
            fastest = math.inf
            for candidate in self._likely_fastest(small):
                glance = partial(latency.glance, candidate.architecture, self.classes, self.input(candidate), bench)
                fastest = min(fastest, pool.ask("target", glance))
                if fastest <= limit * _LATENCY_DOUBT:
                    return candidate
            raise self._refusal("latency_ms", f"the fastest found takes {fastest:.3g} ms on {bench}, if that is idle")
        return small

    def _likely_fastest(self, small: Candidate) -> Iterator[Candidate]:
        yield small
        leanest = self._descend(small, self.gflops)
        if leanest.architecture != small.architecture and self.excess(leanest) <= 0:
            yield leanest

    def _descend(self, best: Candidate, cost: Callable[[Candidate], float]) -> Candidate:
        """Changes one parameter at a time for as long as that lowers the cost, or until it is 0."""
        while (lowest := cost(best)) > 0:
            others = (self.candidates.get(choices) for choices in self._steps(best))
            better = next((other for other in others if other and cost(other) < lowest), None)
            if better is None:
                break
            best = better
        return best

    def _steps(self, candidate: Candidate) -> Iterator[Values]:
        """Each parameter at its other values; for numbers, at the nearest ones and at both ends."""
        for name, parameter in self.candidates.dimensions.items():
            values, at = parameter.ordered, parameter.ordered.index(candidate.choices[name])
            for index, value in enumerate(values):
                near = abs(index - at) == 1 or index in (0, len(values) - 1) or isinstance(value, str)
                if index != at and near:
                    yield candidate.choices | {name: value}

    def _refusal(self, name: str, finding: str) -> UserError:
        limit = _figure(getattr(self.limits, name))
        return self.study.root.at("limits", name).error(f"no network in the space meets {limit}: {finding}")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
