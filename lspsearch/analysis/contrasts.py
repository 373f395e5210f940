"""The questions that a grid can answer, each as weights on its variants."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lspsearch.space.parameters import Label, spell
from lspsearch.storage.design import Design


class Contrast(NamedTuple):
    words: str
    weights: np.ndarray


def questions(design: Design, index: Mapping[str, int]) -> Iterator[tuple[list[str], list[Contrast]]]:
    """Each factor and each pair of factors, with its contrasts. `index` gives the variants that have scores."""
    if not design.grid:
        return
    reference, levels = design.reference, design.levels
    cells = [(cell, index[name]) for cell, name in design.grid if name in index]
    for factor, own in levels.items():
        steps = [[(reference[factor], level)] for level in own if level != reference[factor]]
        yield [factor], _contrasts(cells, [factor], steps, len(index))
    for pair in itertools.combinations(levels, 2):
        crossed = itertools.product(*(itertools.combinations(levels[factor], 2) for factor in pair))
        yield list(pair), _contrasts(cells, pair, [list(steps) for steps in crossed], len(index))


def _contrasts(
    cells: Sequence[tuple[dict[str, Label], int]],
    factors: Sequence[str],
    all_steps: Sequence[Sequence[tuple[Label, Label]]],
    variants: int,
) -> list[Contrast]:
    """A difference along one factor, or a difference of differences along two, averaged over the other factors.

    A setting of the others counts only if all its cells are legal and distinct: where a factor has no effect on
    the network, it has not been tried.
    """
    slices: dict[tuple[Label, ...], dict[tuple[Label, ...], int]] = defaultdict(dict)
    for levels, variant in cells:
        others = tuple(level for factor, level in levels.items() if factor not in factors)
        slices[others][tuple(levels[factor] for factor in factors)] = variant
    signs = [math.prod(ends) for ends in itertools.product((-1, 1), repeat=len(factors))]
    found = []
    for steps in all_steps:
        corners = dict.fromkeys(
            tuple(one.get(corner, -1) for corner in itertools.product(*steps)) for one in slices.values()
        )
        usable = [corner for corner in corners if -1 not in corner and len(set(corner)) == len(corner)]
        weights = np.zeros(variants)
        for corner in usable:
            weights[list(corner)] += np.divide(signs, len(usable))
        if weights.any():
            changes = (f"{f} from {spell(a)} to {spell(b)}" for f, (a, b) in zip(factors, steps, strict=True))
            found.append(Contrast(" x ".join(changes), weights))
    return found
