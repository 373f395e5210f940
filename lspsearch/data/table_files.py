"""The rows of a class table's file, in the forms that tools and people write."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

from lspsearch.data.tree import read_text
from lspsearch.errors import UserError

MAX_BYTES = 1_000_000
_MAX_LINE = 2000

FILE_NAMES = (
    *("labelmap.txt", "_classes.csv", "class_names.txt", "label_names.txt", "label_colors.txt", "class_dict.csv"),
    *("classes.txt", "classes.csv", "classes.json", "id2label.json", "codes.txt"),
)
_COLUMNS = {
    "name": ("name", "classname", "classnames", "labelname", "category", "class", "label"),
    "value": ("pixelvalue", "value", "id", "idx", "index", "classid", "labelid", "classindex", "class", "label"),
    "colour": ("color", "colour", "rgb", "hex"),
    "r": ("r", "red"),
    "g": ("g", "green"),
    "b": ("b", "blue"),
}
_RGB = r"(?P<colour>\d+[,\s]+\d+[,\s]+\d+)"
_CVAT = rf"(?P<name>[^:]+):\s*{_RGB}\s*(:.*)?"
_FORMS = (
    _CVAT,
    rf"{_RGB}[,;\s]+(?P<name>\D.*)",
    rf"(?P<name>\D.*?)[,;\s]+{_RGB}",
    r"(?P<value>\d+)\s*[,;:\s]\s*(?P<name>\D.*)",
    r"(?P<name>\D.*?)\s*[,;:\t]\s*(?P<value>\d+)",
)

Line = tuple[str, str]
"""A place for errors, and the text there."""
Row = tuple[str, str, list[str]]
"""A place for errors, a class's name, and its value and colour as text."""


def rows(path: Path) -> Iterator[Row]:
    """Where a table gives no values, a class's value is its place in the list, counted from 0."""
    text = read_text(path, MAX_BYTES)
    if path.suffix.lower() == ".json":
        return _json_rows(path, text)
    lines: list[Line] = []
    for number, line in enumerate(text.splitlines(), 1):
        if len(line) > _MAX_LINE:
            raise UserError(f"{path}:{number}: is longer than the limit of {_MAX_LINE:,} characters")
        comment = re.match(r"#\s" if lines else r"#(?![0-9a-fA-F]{6}\b)", line + " ")
        if line.strip(' ,;\t"') and not comment and line.strip() != "__ignore__":  # labelme gives that one no value
            lines.append((f"{path}:{number}", line.strip(" ")))
    for at, (_, line) in enumerate(lines[:10]):
        for delimiter in ",;\t|":
            columns = _columns(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            if "name" in columns and (len(columns) > 1 or (at == 0 and not re.search(r"[,;\t|]", line))):
                return _headed_rows(lines[at + 1 :], delimiter, columns)
    return _plain_rows(path, [(place, line.strip()) for place, line in lines])


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    try:
        data = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: is not valid JSON: {error}") from None
    items = enumerate(data) if isinstance(data, list) else data if isinstance(data, tuple) else [("", None)]
    for key, value in items:
        if not isinstance(value, str | int):
            raise UserError(f"{path}: must be a list of names, or a mapping between values and names")
        name, code = (value, key) if isinstance(value, str) else (key, value)
        yield f"{path}: {key}", str(name), [str(code)]


def _plain_rows(path: Path, lines: list[Line]) -> Iterator[Row]:
    def fits(form: str) -> int:
        return sum(bool(re.fullmatch(form, line[:200])) for _, line in lines[:20])

    form = _CVAT if path.name.lower() == "labelmap.txt" else max(_FORMS, key=fits)
    if path.name.lower() != "labelmap.txt" and fits(form) * 2 < len(lines[:20]):
        # One name a line. Numbers between separators, or a CSV's columns, are of a form that is not known.
        unknown = r"\d[,;:\t]|[,;:\t]\d" if path.suffix.lower() == ".txt" else r"[,;\t]|^\d+$"
        if any(re.search(unknown, line) for _, line in lines):
            raise UserError(f"{lines[0][0]}: expected one name a line, or a header such as name,r,g,b or value,name")
        form = r"(?P<name>.+)"
    for index, (place, line) in enumerate(lines):
        if len(line) > 200 or not (match := re.fullmatch(form, line)):
            expected = "name:r,g,b::" if form == _CVAT else "the table's other lines"
            raise UserError(f"{place}: {line[:60]!r} is not written like {expected}")
        found = match.groupdict()
        yield place, found["name"], [found.get("value", str(index)), *filter(None, [found.get("colour")])]


def _columns(header: list[str]) -> dict[str, int]:
    """Where each known column is."""
    titles = [re.sub(r"[\W_]", "", cell).lower() for cell in header]
    columns: dict[str, int] = {}
    for column, known in _COLUMNS.items():
        free = [
            titles.index(title) for title in known if title in titles and titles.index(title) not in columns.values()
        ]
        if free:
            columns[column] = free[0]
    return columns


def _headed_rows(lines: list[Line], delimiter: str, columns: dict[str, int]) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        for index, cells in enumerate(reader):
            place = lines[reader.line_num - 1][0]
            if len(cells) <= max(columns.values()):
                raise UserError(f"{place}: has fewer columns than the header")
            row = {column: cells[at].strip() for column, at in columns.items()}
            colours = [",".join(row[channel] for channel in "rgb")] if row.keys() >= set("rgb") else []
            yield place, row["name"], [row.get("value", str(index)), *(colours or filter(None, [row.get("colour")]))]
    except csv.Error as error:
        raise UserError(f"{lines[reader.line_num - 1][0]}: {error}") from None
