"""The report: one HTML page that needs no other file."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from lspsearch.analysis import importance
from lspsearch.analysis.rows import Results
from lspsearch.config.files import dump
from lspsearch.errors import UserError
from lspsearch.keys import content_key
from lspsearch.profiling.costs import COSTS
from lspsearch.reporting import figures, sentences, tables, text


def write(results: Results) -> Path:
    environment = Environment(
        loader=PackageLoader("lspsearch.reporting", "."), autoescape=True, undefined=StrictUndefined
    )
    if ablation := results.ablation:
        plots = {"Differences from the baseline": figures.forest(ablation)} if ablation.seeds else {}
    else:
        costs = sorted(COSTS, key=lambda cost: cost not in results.definition["objectives"]) if results.front else []
        plots = {f"mIoU against {COSTS[cost]}": figures.pareto(results, cost) for cost in costs}
    page = environment.get_template("ablation.html" if ablation else "search.html").render(
        results=results,
        states=Counter(row.state for row in results.trials),
        plots={title: figures.svg(plot) for title, plot in plots.items()},
        importances=importance.observed(results.trials),
        settings=dump(results.definition),
        sentences=sentences,
        tables=tables,
        text=text,
    )
    with _writing(results.name, "index.html") as path:
        path.write_text(page, encoding="utf-8")
    return path


def write_figure(study: str, filename: str, figure: Figure) -> Path:
    with _writing(study, filename) as path, warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(path, dpi=150)
    return path


@contextmanager
def _writing(study: str, filename: str) -> Iterator[Path]:
    path = Path("reports", folder_name(study), filename)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        raise UserError(f"{error.filename}: cannot write the report: {error.strerror}") from None


def folder_name(name: str) -> str:
    """The study's name, unless that could lead out of the folder or is not a legal file name."""
    safe = re.sub(r"[^\w .+-]+", "_", name).strip(". ")[:60]
    return name if safe == name else f"{safe}-{content_key(name)[:6]}"
