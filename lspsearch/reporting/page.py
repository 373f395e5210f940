"""The report: one HTML page that needs no other file."""

import re
from collections import Counter
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lspsearch.analysis.results import Results
from lspsearch.config.files import dump
from lspsearch.errors import UserError
from lspsearch.keys import content_key
from lspsearch.profiling.costs import COSTS
from lspsearch.reporting import figures, text


def write(results: Results) -> Path:
    definition = results.definition
    costs = sorted(COSTS, key=lambda cost: cost not in definition["objectives"]) if results.front else []
    environment = Environment(
        loader=PackageLoader("lspsearch.reporting", "."), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("page.html").render(
        results=results,
        states=Counter(row.state for row in results.trials),
        plots={COSTS[cost]: figures.svg(figures.pareto(results, cost)) for cost in costs},
        settings=dump(definition),
        text=text,
    )
    path = Path("reports", folder_name(results.name), "index.html")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{error.filename}: cannot write the report: {error.strerror}") from None
    return path


def folder_name(name: str) -> str:
    """The study's name, unless that could lead out of the folder or is not a legal file name."""
    safe = re.sub(r"[^\w .+-]+", "_", name).strip(". ")[:60]
    return name if safe == name else f"{safe}-{content_key(name)[:6]}"
