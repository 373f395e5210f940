"""Tables and text as CSV, Markdown and LaTeX. In each, the user's text stays text."""

import csv
import html
import io
import itertools
import re

from lspsearch.reporting.tables import Table
from lspsearch.reporting.text import Figures, inert

_LATEX_ROWS = 45
_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, [ and * would be read as options. Two hyphens, or ! and `, would merge into another sign.
    **{letter: f"{{{letter}}}" for letter in "[*`"},
    "-": "-{}",
}


def as_csv(table: Table) -> str:
    """Numbers are unrounded, and an interval has a column for each end."""
    columns = []
    for heading, *cells in zip(table.headings, *table.rows, strict=True):
        values = [cell.values if isinstance(cell, Figures) else (cell,) for cell in cells]
        if max(map(len, values)) == 2:
            columns += [
                [f"{heading} {end}", *(v[n] if len(v) == 2 else "" for v in values)]
                for n, end in enumerate(("low", "high"))
            ]
        else:
            columns.append([heading, *(value for (value,) in values)])
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(inert, row) for row in zip(*columns, strict=True))
    return file.getvalue()


def as_markdown(table: Table) -> str:
    rule = ["--:" if numeric else "---" for numeric in table.numeric]
    rows = [list(map(markdown, table.headings)), rule, *(list(map(markdown, row)) for row in table.rows)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(table: Table) -> str:
    """It needs booktabs alone. A tabular cannot break across pages, so a long table is several."""
    wide = [max(map(len, column)) > 40 for column in zip(table.headings, *table.rows, strict=True)]
    kinds = [r"p{0.4\linewidth}" if w else "r" if n else "l" for w, n in zip(wide, table.numeric, strict=True)]
    # Many words beside many numbers would not fit a page, so they get a line of their own.
    columns = len(kinds) - (wide[-1] and len(kinds) > 4)

    def line(cells: list[str]) -> str:
        under = [rf"\multicolumn{{{columns}}}{{p{{0.95\linewidth}}}}{{\quad {latex(c)}}}" for c in cells[columns:] if c]
        return "\n".join(rf"{part} \\" for part in (" & ".join(map(latex, cells[:columns])), *under))

    opening = [r"{\footnotesize\setlength{\tabcolsep}{4pt}%", rf"\begin{{tabular}}{{{''.join(kinds[:columns])}}}"]
    opening += [r"\toprule", line(table.headings[:columns]), r"\midrule"]
    rows, step = list(map(line, table.rows)), _LATEX_ROWS // 3 if any(wide) else _LATEX_ROWS
    parts = ([*opening, *part, r"\bottomrule", r"\end{tabular}}"] for part in itertools.batched(rows, step))
    return "\n\n".join(map("\n".join, parts)) + "\n"


def markdown(text: str) -> str:
    """Also keeps a host from making a list, a link or an emoji of it."""
    if isinstance(text, Figures):
        return text
    special = r"[\\`*_\[\]|$~#@]|:(?=[/\w])|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
    return re.sub(special, r"\\\g<0>", html.escape(_one_line(text), quote=False))


def latex(text: str) -> str:
    if isinstance(text, Figures):
        return text.replace("%", r"\%").replace("-", "$-$")
    return "".join(_LATEX.get(letter, letter) for letter in _one_line(text))


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()
