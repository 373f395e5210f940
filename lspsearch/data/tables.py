"""Label tables: which values and colours in a mask stand for which class."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lspsearch.config.node import Node
from lspsearch.data.tree import read_text
from lspsearch.errors import UserError

MAX_BYTES = 1_000_000
MAX_VALUE = 65535
COLOUR = 1 << 24
"""Added to a packed RGB colour, so that one integer, a code, can stand for a value or a colour."""

FILE_NAMES = (
    *("labelmap.txt", "_classes.csv", "class_names.txt", "label_names.txt", "label_colors.txt", "class_dict.csv"),
    *("classes.txt", "classes.csv", "classes.json", "id2label.json", "codes.txt"),
)
_IGNORED_NAMES = {"void", "ignore", "ignored", "unlabeled", "unlabelled"}
_COLUMNS = {
    "name": ("name", "classname", "classnames", "labelname", "category", "class", "label"),
    "value": ("pixelvalue", "value", "id", "idx", "index", "classid", "labelid", "classindex", "class", "label"),
    "colour": ("color", "colour", "rgb", "hex"),
    "r": ("r", "red"),
    "g": ("g", "green"),
    "b": ("b", "blue"),
}


class Entry(NamedTuple):
    """Entries with one name are one class."""

    name: str
    codes: Sequence[int]
    ignored: bool = False


@dataclass(frozen=True)
class Table:
    origin: str
    entries: list[Entry]
    closed: bool = False
    """Whether 255 is an error unless listed, as it is in a dataset whose values are all known."""

    @property
    def codes(self) -> set[int]:
        return {code for entry in self.entries for code in entry.codes}


def colour(red: int, green: int, blue: int) -> int:
    return COLOUR | red << 16 | green << 8 | blue


def code_text(code: int) -> str:
    return f"{code >> 16 & 255},{code >> 8 & 255},{code & 255}" if code >= COLOUR else str(code)


def parse_codes(text: str) -> Sequence[int]:
    """A value (7), a range (1-255) or a colour (128,64,128 or #804080). Raises ValueError for anything else."""
    text = text.strip(" ()[]")
    if match := re.fullmatch(r"(\d{1,5})(?:\.0+)?(?: *- *(\d{1,5}))?", text):
        low, high = int(match[1]), int(match[2] or match[1])
        if low <= high <= MAX_VALUE:
            return range(low, high + 1)
    elif re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return [COLOUR | int(text[1:], 16)]
    elif match := re.fullmatch(r"[,\s]+".join([r"(\d{1,3})(?:\.0+)?"] * 3), text):
        channels = [int(channel) for channel in match.groups()]
        if max(channels) <= 255:
            return [colour(*channels)]
    raise ValueError(f"'{text}' is not a value up to {MAX_VALUE}, a range such as 1-255 or a colour such as 128,64,128")


def from_setting(node: Node) -> Table:
    """`data.classes`: a table's file, a list of names in the order of their values, or a mapping from values."""
    if not isinstance(node.value, list | dict):
        if not node.path().is_file():
            raise node.error(f"must be a list, a mapping or a class table's file, and there is no file {node.path()}")
        return from_file(node.path())
    rows = []
    for key, name in enumerate(node.value) if isinstance(node.value, list) else node.value.items():
        if not isinstance(name.value, str | int | float):
            raise name.error("must be a class's name")
        rows.append((f"{name.place}: {name.key}", str(name.value), [str(key)]))
    return _table("data.classes", rows, ignoring=())


def from_file(path: Path) -> Table:
    text = read_text(path, MAX_BYTES)
    rows = _json_rows(path, text) if path.suffix.lower() == ".json" else _text_rows(path, text)
    return _table(str(path), rows, _IGNORED_NAMES)


Row = tuple[str, str, list[str]]
"""A place for errors, a class's name, and its codes as text."""


def _table(origin: str, rows: Iterable[Row], ignoring: Iterable[str]) -> Table:
    entries, owners = [], dict[int, str]()
    for place, name, texts in rows:
        name = " ".join(name.split())
        if not name or not name.isprintable():
            raise UserError(f"{place}: a class needs a name of printable text")
        try:
            codes = [code for text in texts for code in parse_codes(text)]
        except ValueError as error:
            raise UserError(f"{place}: {error}") from None
        for code in codes:
            if code in owners:
                raise UserError(f"{place}: {code_text(code)} already stands for '{owners[code]}'")
            owners[code] = name
        entries.append(Entry(name, codes, name.strip("_").lower() in ignoring))
    if not entries:
        raise UserError(f"{origin}: lists no classes")
    return Table(origin, entries)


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


def _text_rows(path: Path, text: str) -> Iterator[Row]:
    """Where a table gives no values, a class's value is its place in the list, counted from 0."""
    numbered = [(f"{path}:{number}", line.strip(" ")) for number, line in enumerate(text.splitlines(), 1)]
    lines = [
        (place, line)
        for place, line in numbered
        if line.strip(',;\t"') and not re.match(r"#(?![0-9a-fA-F]{6}\b)", line)
    ]
    for at, (_, line) in enumerate(lines[:10]):
        for delimiter in ",;\t|":
            if columns := _columns(_cells(line, delimiter)):
                yield from _headed_rows(lines[at + 1 :], delimiter, columns)
                return
    lines = [(place, line.strip()) for place, line in lines if line != "__ignore__"]  # labelme gives it no value
    rgb = r"(?P<colour>\d+[,\s]+\d+[,\s]+\d+)"
    forms = (
        rf"(?P<name>[^:]+):\s*{rgb}\s*(:.*)?",  # CVAT
        rf"{rgb}[,;\s]+(?P<name>\D.*)",  # CamVid
        rf"(?P<name>\D.*?)[,;\s]+{rgb}",
        r"(?P<value>\d+)\s*[,;:\s]\s*(?P<name>\D.*)",
        r"(?P<name>\D.*?)\s*[,;:\t]\s*(?P<value>\d+)",
    )
    form = max(forms, key=lambda form: sum(bool(re.fullmatch(form, line[:200])) for _, line in lines[:20]))
    if sum(bool(re.fullmatch(form, line[:200])) for _, line in lines[:20]) * 2 < len(lines[:20]):
        if path.suffix.lower() != ".txt" and any(re.search("[,;\t]", line) for _, line in lines):
            raise UserError(f"{lines[0][0]}: expected a header such as name,r,g,b or value,name")
        form = r"(?P<name>.+)"
    for index, (place, line) in enumerate(lines):
        if len(line) > 200 or not (match := re.fullmatch(form, line)):
            raise UserError(f"{place}: is not written like the table's other lines")
        found = match.groupdict()
        yield place, found["name"], [found.get("value", str(index)), *filter(None, [found.get("colour")])]


def _cells(line: str, delimiter: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(csv.reader([line[:10_000].replace("\0", "?")], delimiter=delimiter, skipinitialspace=True))
    ]


def _columns(header: list[str]) -> dict[str, int] | None:
    """Where each known column is, if this line is a header."""
    titles = [re.sub(r"[\W_]", "", cell).lower() for cell in header]
    columns: dict[str, int] = {}
    for column, known in _COLUMNS.items():
        free = [
            titles.index(title) for title in known if title in titles and titles.index(title) not in columns.values()
        ]
        if free:
            columns[column] = free[0]
    return columns if "name" in columns and len(columns) > 1 else None


def _headed_rows(lines: list[tuple[str, str]], delimiter: str, columns: dict[str, int]) -> Iterator[Row]:
    for index, (place, line) in enumerate(lines):
        cells = _cells(line, delimiter)
        if len(cells) <= max(columns.values()):
            raise UserError(f"{place}: has fewer columns than the header")
        row = {column: cells[at] for column, at in columns.items()}
        colours = [",".join(row[channel] for channel in "rgb")] if row.keys() >= set("rgb") else []
        yield place, row["name"], [row.get("value", str(index)), *(colours or filter(None, [row.get("colour")]))]
