"""Tables and summaries on standard output."""

import shlex
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console, JustifyMethod
from rich.table import Table

from lspsearch.profiling.costs import COSTS
from lspsearch.reporting import sentences, tables, text

if TYPE_CHECKING:
    from lspsearch.analysis.calibration import Calibration
    from lspsearch.analysis.rows import Ablation, Results
    from lspsearch.profiling.profile import Profile
    from lspsearch.study.estimate import Estimate

_LEAST_WRAPPED = 12
_MOST_DRAWN = 300


def all_rows(results: Results) -> None:
    if results.ablation:
        _ablation(results.ablation)
    else:
        rows = results.trials + results.baselines
        headings, cells = tables.trials(rows)
        table(headings, ([c[0] + " *" * row.pareto, *c[1:]] for row, c in zip(rows, cells, strict=True)))
        print("* on the front")
    paragraphs(sentences.about(results))


def closing(results: Results, report: Path, study: str, assignments: Sequence[str]) -> None:
    if results.ablation:
        print(f"\n{results.name}: {len(results.trials)} networks in {text.duration(results.elapsed_s)}.\n")
        all_rows(results)
    else:
        trained = sum(row.state == "COMPLETE" for row in results.trials)
        failed = sum(row.state == "FAIL" for row in results.trials)
        also = f" ({failed} more failed)" if failed else ""
        print(f"\n{results.name}: {trained} trained in {text.duration(results.elapsed_s)}{also}. The front:\n")
        table(*tables.trials(results.front + results.baselines))
        paragraphs(sentences.about(results))
    # A storage URL may hold a password, so it is not repeated.
    kept = [
        a if a.startswith("name=") or "://" not in a else "storage=URL"
        for a in assignments
        if a.startswith(("name=", "storage="))
    ]
    options = [word for assignment in kept for word in ("--set", assignment)]
    print(f"\nReport: {report}\nNext:")
    commands = [["results", study], ["dashboard", study]]
    if results.front:
        commands += [["best", study], ["profile", f"{study}:{results.front[0].number}"]]
    for command in commands:
        print(f"  lspsearch {shlex.join(command + options)}")


def _ablation(ablation: Ablation) -> None:
    print(f"{sentences.COSTS}\n")
    table(*tables.costs(ablation))
    if ablation.design.seeds:
        print()
        table(*tables.verdicts(ablation))
    if ablation.effects:
        paragraphs([sentences.EFFECTS + "\n"])
        table(*tables.effects(ablation))


def calibration(found: Calibration) -> None:
    table(*tables.calibration(found))
    paragraphs(sentences.calibration(found))


def paragraphs(said: Iterable[str]) -> None:
    for paragraph in said:
        print(f"\n{paragraph}")


def profiles(shown: Sequence[Profile]) -> None:
    table(*tables.profiles(shown))
    for one in (one for one in shown if one.stages):
        print(f"\n{one.network} at {one.input}\n")
        table(*tables.stages(one))
    if shown[0].bench:
        print(f"Timed on {shown[0].bench}")


def estimate(found: Estimate) -> None:
    rounded = Decimal(f"{Decimal(found.networks):.2g}")
    size = f"{found.networks:,}" if found.exact else f"about {rounded:{',f' if rounded < 10**12 else 'g'}}"
    print(f"{'Networks':<14}{size}; the costs are those of a sample of {found.sampled}")
    for name, (low, high) in found.costs.items():
        print(f"{COSTS[name]:<14}{text.figure(name, low)} to {text.figure(name, high)}")
    if found.within_limits < found.sampled:
        print(f"{'Limits':<14}{found.within_limits} of the sample meet those on params and GFLOPs")
    if found.latency_limit_ms and found.latency_limit_ms < found.costs["latency_ms"][0]:
        print(f"{'Limits':<14}the smallest is over {found.latency_limit_ms:g} ms, so the study may find nothing")
    work = f"{found.trainings_left} trainings of {found.trials_left} new trials"
    print(f"{'Time':<14}about {text.duration(found.seconds)} for {work}; workers: {found.workers}")


def table(headings: Sequence[str], cells: Iterable[Sequence[str]], wrap_last: bool = False) -> None:
    """Headings and a last column of words may wrap. Nothing is ever cut: the terminal folds what is still too wide."""
    wrap_last |= list(headings[-1:]) in (["parameters"], ["verdict"])
    rows, needed = list(cells), 0
    if len(rows) > _MOST_DRAWN:  # rich takes a millisecond a row
        print(*_lines([headings, *rows], wrap_last), sep="\n")
        return
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    console = Console(markup=False, emoji=False, highlight=False)
    crowded = console.is_terminal and console.width < sum(
        2 + max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)
    )
    for index, heading in enumerate(headings):
        wraps = wrap_last and index == len(headings) - 1
        least = _LEAST_WRAPPED if wraps else max(map(cell_len, [*heading.split(), *(row[index] for row in rows)]))
        needed += least + 2
        justify: JustifyMethod = "left" if wraps or not index else "right"
        drawn.add_column(heading, justify=justify, overflow="fold", width=least if crowded and not wraps else None)
    for row in rows:
        drawn.add_row(*row)
    console.width = max(console.width, needed) if console.is_terminal else 1000  # one line a row, for grep
    console.print(drawn)


def _lines(rows: list[Sequence[str]], words_last: bool) -> Iterable[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        aligned = [cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True)]
        yield "  ".join([set_cell_size(first, widths[0]), *aligned[:-1], others[-1] if words_last else aligned[-1]])
