"""From a study's results and a user's limits to one network's file."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from lspsearch.analysis import choice
from lspsearch.config.files import write_new
from lspsearch.config.node import Node
from lspsearch.config.settings import Count, Giga, Milliseconds
from lspsearch.reporting import answers

if TYPE_CHECKING:
    from lspsearch.analysis.rows import Results, Row

_OPTIONS = {
    "latency_ms": ("--max-latency", Milliseconds),
    "gflops": ("--max-gflops", Giga),
    "params": ("--max-params", Count),
}


@dataclass(frozen=True)
class Choice:
    trial: Row
    yaml: str
    remarks: list[str]


def limits(**given: str | float | None) -> dict[str, float]:
    return {
        cost: Node(given[cost], option, "", Path()).convert(TypeAdapter[float](kind))
        for cost, (option, kind) in _OPTIONS.items()
        if given[cost] is not None
    }


def choose(results: Results, within: dict[str, float], out: Path | None, force: bool) -> Choice:
    row = choice.best(results, within)
    yaml = results.exhibit(row).network.as_yaml()
    if out:
        write_new(out, yaml, force)
    return Choice(row, yaml, list(answers.chosen(results, row, within)))
