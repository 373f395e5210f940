"""The sentences that a report leads with: what to take, at what cost, how sure that is, and what was not shown."""

from collections.abc import Iterator, Mapping

from lspsearch.analysis import choice
from lspsearch.analysis.rows import Ablation, Results, Row, TrialRow, VariantRow
from lspsearch.analysis.trends import WORDS
from lspsearch.reporting import sentences
from lspsearch.reporting.text import figure, interval, listed, signed


def search(results: Results) -> list[str]:
    best, cost = results.front[0], results.first_cost or "latency_ms"
    limits = results.definition["limits"]
    take = [*_higher(results, best, limits), f"The most accurate trial is {described(best)}."]
    take = [*(take if take[1:] else [f"For the best accuracy, take {described(best)}."]), *_tie(results, best, cost)]
    cheapest = min(results.front, key=lambda row: getattr(row, cost))
    if cheapest is not best and cheapest is not choice.cheapest_tie(results, best, cost):
        take.append(f"The front has {len(results.front)} networks, down to {described(cheapest)}.")
    against = [_against(results, row, cost) for row in results.baselines if row.scored][:4]
    paragraphs = (take, against, [*_unfinished(results), *sentences.about(results)], [_not_shown(results)])
    return [" ".join(said) for said in paragraphs if said]


def ablation(results: Results, found: Ablation) -> list[str]:
    said, others = [], found.variants[1:]
    for verdict, sign in (("better", -1), ("worse", 1)):
        if rows := sorted((r for r in others if r.verdict == verdict), key=lambda r: sign * (r.difference or 0)):
            said.append(f"{verdict.capitalize()} than the baseline: {listed(list(map(_changed, rows)), 3, '; ')}.")
    if better := [row for row in others if row.verdict == "better"]:
        said.insert(0, f"For the best accuracy, take {described(max(better, key=lambda row: row.difference or 0))}.")
    elif found.seeds:
        said.insert(0, f"For accuracy, keep the {described(found.variants[0])}: no variant was shown to beat it.")
    faster = [row for row in others if row.verdict == "equivalent" and _faster(row, found.variants[0])]
    if faster:
        said.append(
            f"For speed at the same accuracy, take {_changed(min(faster, key=lambda row: row.latency_ms or 0))}."
        )
    if undecided := [row for row in others if row.verdict == "undecided"]:
        said.append(f"The noise leaves open: {listed([row.variant for row in undecided], 4, '; ')}.")
    unshown = [_not_shown(results)] * bool(found.design.seeds)
    return [" ".join(words) for words in (said, [*_unfinished(results), *sentences.about(results)], unshown) if words]


def chosen(results: Results, row: Row, limits: Mapping[str, float]) -> Iterator[str]:
    """What `best` says of its choice."""
    yield f"Chose {described(row)}."
    yield from _tie(results, row, next(iter(limits), results.first_cost or "latency_ms"))
    if isinstance(row, VariantRow) and row.verdict:
        yield f"Against the baseline it is {row.verdict}."
    if isinstance(row, TrialRow) and not row.confirmed:
        yield "It was not trained again on fresh seeds, so its score may be flattered by luck."
    if isinstance(row, VariantRow) and (settings := [key for key in row.parameters if key.startswith("training.")]):
        yield f"Its {' and '.join(settings)} is no part of a network's file."
    if len(results.sizes) > 1:
        yield f"It was trained at {row.size}."
    yield from _higher(results, row, limits)
    yield from _unfinished(results)


def _higher(results: Results, row: Row, limits: Mapping[str, float]) -> Iterator[str]:
    allowed = [other for other in results.baselines if other.scored and choice.meets(other, limits)]
    if (top := max([row, *allowed], key=lambda other: other.miou or 0)) is not row:
        yield f"The highest score is a baseline's: {described(top)}."


def described(row: Row) -> str:
    return f"{row.title}, with {_facts(row)}"


def _facts(row: Row) -> str:
    doubt = interval(row.miou_low, row.miou_high, "{:.1f}".format)
    notes = ", ".join(filter(None, (doubt, row.protocol * (row.protocol != "scratch"))))
    return (
        f"{figure('miou', row.miou)} mIoU{f' ({notes})' if notes else ''} at {figure('latency_ms', row.latency_ms)} "
        f"ms, {figure('gflops', row.gflops)} GFLOPs and {figure('params', row.params)} parameters"
    )


def _tie(results: Results, row: Row, cost: str) -> Iterator[str]:
    if other := choice.cheapest_tie(results, row, cost):
        saving = 1 - getattr(other, cost) / getattr(row, cost)
        yield f"To save {saving:.0%} in {WORDS[cost]}, take {described(other)}: it was not shown to be less accurate."


def _against(results: Results, baseline: Row, cost: str) -> str:
    own = f"{baseline.label} ({figure('miou', baseline.miou)} mIoU)"
    if not (reaching := [row for row in results.front if (row.miou or 0) >= (baseline.miou or 0)]):
        tied = isinstance(baseline, TrialRow) and results.front[0].label in baseline.tied_with
        return f"No trial scored as high as {own}{', though that is within the noise' * tied}."
    row = min(reaching, key=lambda row: getattr(row, cost))
    share = getattr(row, cost) / getattr(baseline, cost)
    return f"Trial {row.label} scored at least as high as {own} with {share:.0%} of its {WORDS[cost]}."


def _changed(row: VariantRow) -> str:
    doubt = interval(row.difference_low, row.difference_high)
    change = signed("latency_ms", row.latency_change_ms)
    return f"{row.variant} ({signed('difference', row.difference)} mIoU, from {doubt}, at {change} ms)"


def _faster(row: Row, base: Row) -> bool:
    """By more than a timing's own error."""
    return (row.latency_ms or 0) < 0.95 * (base.latency_ms or 0)


def _unfinished(results: Results) -> Iterator[str]:
    if any(row.state in ("RUNNING", "WAITING") for row in results.trials + results.baselines):
        yield "The study is not finished, so this may change."


def _not_shown(results: Results) -> str:
    return (
        f"Not shown: how these networks score or rank after more than {results.definition['training']['steps']:,} "
        f"steps at {' or '.join(results.sizes)}, which lspsearch calibrate tests; their scores on a test split; and "
        f"their latency on anything but {results.origin['environment']['timed on']}."
    )
