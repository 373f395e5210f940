"""An ablation's verdicts: each variant against the baseline, a grid's effects, and where the noise comes from."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lspsearch.analysis.blocked import MIN_SEEDS, Blocked, Comparison, Judge
from lspsearch.analysis.contrasts import Contrast, questions
from lspsearch.analysis.rows import Ablation, ClassNoise, Effect, VariantRow, protocols
from lspsearch.storage.design import Design

ClassScores = Mapping[int, Sequence[float | None]]
"""One variant's IoU of each class, by the seed's place among its seeds."""

_CHANGES = {"params": "params_change", "gflops": "gflops_change", "latency_ms": "latency_change_ms"}


def judge(design: Design, rows: list[VariantRow], scores: Sequence[ClassScores], classes: Sequence[str]) -> Ablation:
    """Fills in the rows, of which the first is the baseline. It uses the seeds that all judged variants have."""
    for row in rows[1:]:
        for cost, change in _CHANGES.items():
            if None not in (getattr(row, cost), getattr(rows[0], cost)):
                setattr(row, change, getattr(row, cost) - getattr(rows[0], cost))
    judged = [n for n, own in enumerate(scores) if own.keys() >= set(range(MIN_SEEDS))]
    if len(judged) < 2 or judged[0] != 0:
        return Ablation(design, rows, 0)
    seeds = sorted(set.intersection(*(set(scores[n]) for n in judged)))
    iou = np.array([[scores[n][seed] for seed in seeds] for n in judged], float)
    model, weights, family = Judge(np.nanmean(iou, 2)), np.eye(len(judged)), family_size(design)
    for place, n in enumerate(judged[1:], 1):
        row, found = rows[n], model.compare(weights[place] - weights[0], family, design.margin)
        row.verdict, row.seeds_needed, row.pooled = found.verdict, found.seeds_needed, found.pooled
        row.difference, row.difference_low, row.difference_high = found.difference, found.low, found.high
    effects = list(_effects(design, model, [rows[n] for n in judged]))
    return Ablation(
        design, rows, len(seeds), model.pool.sd, effects, _class_noise(model.pool, iou[model.pooled], classes)
    )


def family_size(design: Design) -> int:
    """How many questions share the chance of a false verdict: variants, factors and pairs of factors."""
    factors = len(design.grid[0][0]) if design.grid else 0
    return len(design.variants) - 1 + factors * (factors + 1) // 2


def _effects(design: Design, model: Judge, rows: Sequence[VariantRow]) -> Iterator[Effect]:
    for factors, contrasts in questions(design, {row.variant: n for n, row in enumerate(rows)}):
        family = family_size(design) * len(contrasts)
        judged = [(contrast, model.compare(contrast.weights, family, design.margin)) for contrast in contrasts]
        if len(factors) == 1:
            shown = [(contrast, found, found.verdict) for contrast, found in judged]
        else:
            shown = [_interaction(judged)] if judged else []
        for contrast, found, verdict in shown:
            protocol = protocols([row for row, weight in zip(rows, contrast.weights, strict=True) if weight])
            numbers = (found.difference, found.low, found.high, found.seeds_needed)
            yield Effect(factors, contrast.words, verdict, *numbers, protocol)


def _interaction(judged: Sequence[tuple[Contrast, Comparison]]) -> tuple[Contrast, Comparison, str]:
    """Two factors interact if any difference of differences is found, and are independent if all are equivalent."""
    standing = {"better": 2, "worse": 2, "undecided": 1, "equivalent": 0}
    contrast, found = max(judged, key=lambda pair: (standing[pair[1].verdict], abs(pair[1].difference)))
    return contrast, found, ("independent", "undecided", "interact")[standing[found.verdict]]


def _class_noise(model: Blocked, iou: np.ndarray, classes: Sequence[str]) -> list[ClassNoise]:
    scored = np.flatnonzero(~np.isnan(iou[0, 0])).tolist()
    total = len(scored) * (model.residuals**2).sum()
    models = {classes[n]: Blocked(iou[..., n]) for n in scored} if total > 1e-18 else {}
    found = (
        ClassNoise(name, own.sd, float((own.residuals * model.residuals).sum() / total)) for name, own in models.items()
    )
    return sorted(found, key=lambda noise: -noise.share)
