"""The sections that are an ablation's own."""

import itertools
from collections.abc import Iterator
from functools import partial

from lspsearch import figures
from lspsearch.analysis.rows import Ablation, Results
from lspsearch.figures.style import marked
from lspsearch.reporting import answers, sentences, tables, text
from lspsearch.reporting.document import Listing, Plot, Section, sheets, split

_ROWS, _MOST_PAIRS = 32, 6


def of(results: Results, ablation: Ablation) -> Iterator[Section]:
    base, *others = ablation.variants
    judged = split([row.label for row in others if row.verdict], _ROWS)
    forest = sheets("forest", "Differences from the baseline", judged, partial(figures.forest, results))
    keys = [row.key for row in ablation.variants]
    verdicts = [Listing("verdicts", tables.verdicts(ablation), keys)] if ablation.design.seeds else []
    yield Section("", answers.ablation(results, ablation), list(forest), verdicts)
    if plots := list(_factors(results, ablation)):
        said = [
            "A bar is the interval of a variant's difference. One that crosses the dashed baseline shows no effect."
        ]
        said += ["Factors that a figure does not name are as in the baseline."] * (len(ablation.design.levels) > 2)
        said += [sentences.EFFECTS] * bool(ablation.effects)
        yield Section("The factors", said, plots, [Listing("effects", tables.effects(ablation))])
    timed = split([row.label for row in others if row.latency_ms and base.latency_ms], _ROWS)
    costs = sheets("costs", "Costs against the baseline's", timed, partial(figures.variant_costs, results))
    said = [sentences.COSTS + f" The baseline has {text.parameters(base.parameters)}." * bool(base.parameters)]
    yield Section("Costs", said, list(costs), [Listing("costs", tables.costs(ablation), keys)])
    if ablation.class_noise:
        said = ["The shares add up to 100%. One is negative if its class tends to move against the others."]
        title = f"The classes that carry the noise{marked(results.protocol)}"
        yield Section(title, said, (), [Listing("class-noise", tables.class_noise(ablation))])


def _factors(results: Results, ablation: Ablation) -> Iterator[Plot]:
    levels = ablation.design.levels
    if not ablation.design.grid:
        for n, factor in enumerate((factor for factor in levels if ablation.plane([factor])), 1):
            yield Plot(f"lines-{n}", f"mIoU along {factor}", partial(figures.lines, results, factor))
        return
    pairs = [pair for pair in itertools.combinations(levels, 2) if ablation.plane(pair)]
    for n, pair in enumerate(pairs[:_MOST_PAIRS], 1):
        x, by = sorted(pair, key=lambda factor: -max(4, len(levels[factor])))  # many lines are hard to tell apart
        yield Plot(f"lines-{n}", f"mIoU along {x}, for each {by}", partial(figures.lines, results, x, by))
        caption = "The same as a map. A star marks better or worse, and grey a cell not judged."
        yield Plot(f"heat-map-{n}", caption, partial(figures.heat_map, results, x, by))
