"""The report that sets several studies side by side."""

from collections.abc import Sequence
from functools import partial

from lspsearch import figures
from lspsearch.analysis import comparison
from lspsearch.analysis.rows import Results
from lspsearch.analysis.trends import WORDS
from lspsearch.profiling.costs import COSTS
from lspsearch.reporting import answers, sections, sentences, tables
from lspsearch.reporting.document import Document, Listing, Plot, Section


def document(given: Sequence[Results]) -> Document:
    studies, found = comparison.on_one_scale(given), comparison.differences(given)
    names, scored = [results.name for results in studies], [results for results in studies if results.front]
    said = [" ".join(sentences.comparability(found)), *(_best(results) for results in studies)]
    if any(a.reference_ms != b.reference_ms for a, b in zip(given, studies, strict=True)):
        said.append("Latencies from one device are on the first such study's scale, so they differ from each report's.")
    plots = [
        Plot(f"pareto-{cost}", f"The fronts: mIoU against {WORDS[cost]}", partial(figures.overlay, scored, cost))
        for cost in (COSTS if scored else ())
    ]
    parts = [Section("", said, plots)]
    if found:
        cells = [[d.topic, d.setting, *("not set" if v is None else str(v) for v in d.values)] for d in found]
        table = tables.Table(["topic", "setting", *names], cells)
        parts.append(Section("Where they differ", (), (), [Listing("differences", table)]))
    for n, results in enumerate(scored):
        keys = [f"{n}-{row.key}" for row in results.front]
        headings, cells = tables.trials(results.front)
        table = tables.Table(["study", *headings], [[results.name, *row] for row in cells])
        parts.append(Section(results.name, [sections.subtitle(results)], (), [Listing(f"front-{n + 1}", table, keys)]))
    return Document(" vs ".join(names), "", parts)


def _best(results: Results) -> str:
    if not results.front:
        return f"{results.name} has no score yet."
    best = max(results.front + results.baselines, key=lambda row: row.miou or 0)
    return f"The most accurate of {results.name} is {'the baseline ' * bool(best.baseline)}{answers.described(best)}."
