"""Proposes networks with the cost-aware sampler, from their counts and predicted latency."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence

from lspsearch.planning.candidate import Candidate
from lspsearch.sampler.axes import INACTIVE, Axis, Choice
from lspsearch.sampler.chooser import Chooser, Known, Tried
from lspsearch.space.space import Values
from lspsearch.study.sampling import Brief, Identity, Proposer

# A network that is predicted to be this little over the latency limit may well meet it, and is worth a timing.
_DOUBT = 1.03
# So is one that is this much further over, once no other is left; and any is, until there are this many timings.
_HOPE, _SURE = 1.1, 5
_MAX_KNOWN = 10_000

Cost = Callable[[Sequence[Candidate]], Sequence[float]]


class CostAwareProposer(Proposer):
    def __init__(self, brief: Brief, costs: Mapping[str, Cost], latency_limit_ms: float | None) -> None:
        """`costs` gives each cost, by its name, for many candidates at once."""
        super().__init__(brief)
        objectives = [name for name in brief.objectives if name != "miou"]
        # GFLOPs say much about a score even where they are no objective.
        names = [*objectives, *["latency_ms"] * bool(latency_limit_ms), "gflops"]
        self.costs, self.limit_ms = {name: costs[name] for name in names}, latency_limit_ms
        self.axes = {name: Axis(parameter.ordered) for name, parameter in self.candidates.dimensions.items()}
        self.chooser = Chooser(list(self.axes.values()), self._describe, len(objectives))
        self.chooser.pool.append(self._choice(brief.small.choices))
        self.networks: dict[int, Choice] = {}
        """By its hash, the levels under which each network was first met, since several choices may give one."""
        self.trials: dict[Identity, Choice] = {}
        self.scores: dict[Identity, float] = {}
        self.measured_ms: dict[Choice, float] = {}

    def propose(self) -> Candidate | None:
        if len(self.chooser.known) > _MAX_KNOWN + 2 * len(self.trials):  # each proposal adds a few hundred
            self.chooser.known.clear()
            self.networks.clear()
        known = self.chooser.legal(self.trials.values())
        tried = [Tried(known[at], self.scores.get(key)) for key, at in self.trials.items() if at in known]
        limits = []
        if self.limit_ms:
            column = list(self.costs).index("latency_ms")
            errors = [known[at].costs[column] / ms for at, ms in self.measured_ms.items() if at in known]
            limits = [math.inf] * column + [self.limit_ms * _DOUBT * statistics.median(errors or [1])]
        if choice := self.chooser.choose(tried, self.rng, limits):
            return self.first_new([self._values(choice)])
        if not limits:
            return self.first_new(())
        # A prediction only screens: if all that are left seem too slow, the fastest are timed until that is certain.
        taken = {one.known.levels for one in tried}
        left = [(k.costs[column], at) for at, k in self.chooser.known.items() if k and k.levels not in taken]
        if not left or (len(self.measured_ms) >= _SURE and min(left)[0] > _HOPE * limits[-1]):
            return None
        return self.first_new([self._values(min(left)[1])])

    def remember(self, identity: Identity, choices: Values) -> None:
        super().remember(identity, choices)
        self.trials[identity] = self._choice(choices)

    def tell(self, identity: Identity, measured: Mapping[str, float], excess: float) -> None:
        self.scores[identity] = measured["miou"] if excess <= 0 else math.nan
        if "latency_ms" in measured:
            self.measured_ms[self.trials[identity]] = measured["latency_ms"]

    def _describe(self, choices: Sequence[Choice]) -> list[Known | None]:
        drawn = {choice: self.candidates.get(self._values(choice)) for choice in choices}
        allowed = {choice: one for choice, one in drawn.items() if one and self.brief.excess(one) <= 0}
        if len(self.seen) > len(self.trials):  # some are excluded
            allowed = {
                c: one for c, one in allowed.items() if (key := one.identity) in self.trials or key not in self.seen
            }
        columns = [cost(list(allowed.values())) for cost in self.costs.values()]
        known = {
            choice: Known(self._levels(choice, candidate), costs)
            for (choice, candidate), *costs in zip(allowed.items(), *columns, strict=True)
            if all(map(math.isfinite, costs))
        }
        return [known.get(choice) for choice in choices]

    def _levels(self, choice: Choice, candidate: Candidate) -> Choice:
        own = (at if name in candidate.parameters else INACTIVE for name, at in zip(self.axes, choice, strict=True))
        return self.networks.setdefault(hash((candidate.architecture, candidate.size)), tuple(own))

    def _values(self, choice: Choice) -> Values:
        return {name: axis.values[at] for (name, axis), at in zip(self.axes.items(), choice, strict=True)}

    def _choice(self, values: Values) -> Choice:
        return tuple(axis.values.index(values[name]) for name, axis in self.axes.items())
