"""The sections that are a search's own."""

import itertools
from collections.abc import Iterator
from functools import partial

from lspsearch import figures
from lspsearch.analysis import importance, trends
from lspsearch.analysis.rows import Results
from lspsearch.profiling.costs import COSTS
from lspsearch.reporting import answers, sentences, tables
from lspsearch.reporting.document import Listing, Plot, Section, sheets, split

_MOST_DIAGRAMS, _MOST_PARAMETERS, _MOST_GROUPS = 48, 16, 40


def of(results: Results) -> Iterator[Section]:
    if not results.front:
        yield Section("", ["No trial has a score yet."])
        return
    objectives, shown = results.definition["objectives"], results.front + results.baselines
    plots = [
        Plot(f"pareto-{cost}", f"mIoU against {trends.WORDS[cost]}", partial(figures.pareto, results, cost))
        for cost in sorted(COSTS, key=lambda cost: cost not in objectives)
    ]
    yield Section("", answers.search(results), plots)
    said = [f"The trials that no other beats in one of {', '.join(objectives)} without losing in another."]
    yield Section(
        "The front" + " and the baselines" * bool(results.baselines), said, (), [Listing("front", tables.trials(shown))]
    )
    yield _networks(results)
    plot = Plot(
        "progress", "The front over time, by the scores that the sampler saw", partial(figures.progress, results)
    )
    yield Section("Progress", ["If the lines still rise at their end, a longer search may find more."], [plot])
    if groups := importance.by_value(results.trials):
        yield _effects(results, groups)
    yield _disagreement(results)


def _networks(results: Results) -> Section:
    labels = [row.label for row in results.featured(_MOST_DIAGRAMS)]
    said = ["A box is a run of equal blocks, with their width. At its left is the resolution of its output."]
    if len(results.front) + len(results.baselines) > _MOST_DIAGRAMS:
        said.append(f"These are {len(labels)} from along the front. lspsearch.figures.networks draws any other.")
    parts = list(itertools.batched(labels, 6))
    return Section(
        "The networks", said, list(sheets("networks", "Networks", parts, partial(figures.networks, results)))
    )


def _effects(results: Results, groups: dict[str, list[importance.Group]]) -> Section:
    names = list(groups)[:_MOST_PARAMETERS]
    parts = split(names, max(1, _MOST_GROUPS // max(len(groups[name]) for name in names)))
    plots = sheets("parameters", "mIoU at each value", parts, partial(figures.parameter_effects, results))
    listings = [
        Listing("importance", tables.importances(importance.observed(results.trials))),
        Listing("parameters", tables.parameter_values(groups)),
    ]
    return Section("The effect of each parameter", [sentences.OBSERVATIONAL], list(plots), listings)


def _disagreement(results: Results) -> Section:
    found = trends.disagreement(results)
    plot = Plot("latency-gflops", "Measured latency against GFLOPs", partial(figures.latency_against_gflops, results))
    if found.reversed_share is None:
        return Section("GFLOPs and latency", ["Too few networks differ in both for a trend."], [plot])
    said = (
        f"GFLOPs put {1 - found.reversed_share:.0%} of the pairs of networks in the order of their latencies. The "
        "table has those that are furthest from the trend."
    )
    return Section(
        "GFLOPs and latency", [said], [plot], [Listing("latency-gflops", tables.outliers(found.furthest(6)))]
    )
