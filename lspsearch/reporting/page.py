"""Writes a report's folder: one page that needs no other file, the Markdown, and every figure and table."""

import pickle
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import loky
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from matplotlib.figure import Figure

from lspsearch.errors import UserError
from lspsearch.figures.style import rendered
from lspsearch.keys import content_key
from lspsearch.reporting import formats
from lspsearch.reporting.document import Document

_TABLES = {"csv": formats.as_csv, "md": formats.as_markdown, "tex": formats.as_latex}
_WRITTEN = ".written"


def write(document: Document) -> Path:
    plots = {f"figures/{plot.name}": plot for section in document.sections for plot in section.plots}
    pages = {"index.html": "page.html", "README.md": "page.md"}
    if private := document.private:
        plots[f"predictions/{private.name}"], pages["predictions/index.html"] = private, "predictions.html"
    files = _pictures((stem, plot.draw()) for stem, plot in plots.items())
    for section in document.sections:
        for listing in (listing for listing in section.listings if listing.table.rows):
            files |= {f"tables/{listing.name}.{end}": form(listing.table).encode() for end, form in _TABLES.items()}
    if document.study_file:
        files["study.yaml"] = document.study_file.encode()
    templates = Environment(
        loader=PackageLoader("lspsearch.reporting", "templates"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"md": formats.markdown, "md_table": formats.as_markdown}
    templates.globals["svg"] = lambda path: "<svg" + files[f"{path}.svg"].decode().partition("<svg")[2]
    for name, template in pages.items():
        files[name] = templates.get_template(template).render(document=document).encode(errors="replace")
    with _folder(document.title) as folder:
        _drop_stale(folder, files)
        _write(folder, files | {_WRITTEN: "\n".join(files).encode()})
    return folder / "index.html"


def write_figure(study: str, name: str, figure: Figure) -> Path:
    with _folder(study) as folder:
        _write(folder, _pictures([(name, figure)]))
    return folder / f"{name}.png"


def folder_name(name: str) -> str:
    """The study's name, unless that could lead out of the folder or is not a legal file name."""
    safe = re.sub(r"[^\w .+-]+", "_", name).strip(". ")[:60]
    return name if safe == name else f"{safe}-{content_key(name)[:6]}"


def _pictures(figures: Iterable[tuple[str, Figure]]) -> dict[str, bytes]:
    """Embedding its font makes a PDF take as long as the rest together, so another process makes those."""
    files, pdfs = dict[str, bytes](), {}
    with loky.ProcessPoolExecutor(1) as helper:
        for stem, figure in figures:
            pdfs[f"{stem}.pdf"] = helper.submit(_pdf, pickle.dumps(figure))
            files |= {f"{stem}.{ending}": rendered(figure, ending) for ending in ("svg", "png")}
    return files | {name: pdf.result() for name, pdf in pdfs.items()}


def _pdf(pickled: bytes) -> bytes:
    return rendered(pickle.loads(pickled), "pdf")


@contextmanager
def _folder(study: str) -> Iterator[Path]:
    try:
        yield Path("reports", folder_name(study))
    except OSError as error:
        raise UserError(f"{error.filename}: cannot write the report: {error.strerror}") from None


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _drop_stale(folder: Path, files: dict[str, bytes]) -> None:
    """Those that the last report had and this one has not. What the user has put there stays."""
    last = set((folder / _WRITTEN).read_text().splitlines()) if (folder / _WRITTEN).exists() else set()
    for path in list(folder.glob("*/*")):
        if path.relative_to(folder).as_posix() in last - files.keys():
            path.unlink()
