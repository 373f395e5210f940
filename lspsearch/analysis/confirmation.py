"""What can be said of a search's front once it has been trained again on fresh seeds."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from lspsearch.analysis import quantiles
from lspsearch.analysis.blocked import ALPHA, Blocked
from lspsearch.analysis.front import on_front
from lspsearch.analysis.rows import TrialRow


def mark_front(complete: Sequence[TrialRow], objectives: Sequence[str]) -> None:
    """Fresh seeds most often score lower than the run that was chosen, but no single run may displace their mean."""

    def best(rows: Sequence[TrialRow], score: str = "miou") -> list[TrialRow]:
        points = [vars(row) | {"miou": getattr(row, score)} for row in rows]
        return list(itertools.compress(rows, on_front(points, objectives)))

    if confirmed := [row for row in complete if row.confirmed]:
        waiting = [row for row in best(complete, "search_miou") if not row.confirmed]
        front = best(confirmed) + [row for row in best(confirmed + waiting) if not row.confirmed]
    else:
        front = best(complete)
    for row in front:
        row.pareto = True


def add_uncertainty(confirmed: Sequence[TrialRow]) -> None:
    """Gives each an interval for its mean, and the others that it cannot be told from."""
    repeated = [row for row in confirmed if row.seeds > 1]
    if not repeated:
        return
    # The seed's own effect cancels in a difference, but it is part of the doubt about a mean.
    df = sum(row.seeds - 1 for row in repeated)
    sd = math.sqrt(sum((row.seeds - 1) * (row.miou_sd or 0) ** 2 for row in repeated) / df)
    seeds = sorted(set.intersection(*(set(row.miou_by_seed) for row in repeated)))
    scores = np.array([[row.miou_by_seed[seed] for seed in seeds] for row in repeated])
    # Networks on one seed move together, and for that share of the variance they count as one.
    together = scores.mean(0).var() / max(scores.var(1).mean(), 1e-12) if seeds[1:] else 1
    shared = max(0, (len(scores) * together - 1) / max(1, len(scores) - 1))  # less what chance would give
    few, many = (quantiles.student(ALPHA / 2, own) for own in (max(1, len(seeds) - 1), df))
    for row in confirmed:
        assert row.miou is not None
        reach = float(shared * few + (1 - shared) * many) * sd / math.sqrt(row.seeds)
        row.miou_low, row.miou_high = max(0, row.miou - reach), min(100, row.miou + reach)
    apart: set[tuple[int, int]] = set()
    if len(repeated) > 1 and len(seeds) > 1:
        model = Blocked(scores)
        gap, means = model.least_gap(), zip(repeated, model.scores.mean(1), strict=True)
        apart = {(id(a), id(b)) for (a, x), (b, y) in itertools.permutations(means, 2) if abs(x - y) > gap}
    for row in confirmed:
        row.tied_with = [other.label for other in confirmed if other is not row and (id(row), id(other)) not in apart]
