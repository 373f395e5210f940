"""Label tables: which values and colours in a mask stand for which class."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lspsearch.config.node import Node
from lspsearch.data import table_files
from lspsearch.errors import UserError

MAX_VALUE = 65535
COLOUR = 1 << 24
"""Added to a packed RGB colour, so that one integer, a code, can stand for a value or a colour."""

_IGNORED_NAMES = {"void", "ignore", "ignored", "unlabeled", "unlabelled"}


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
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return [COLOUR | int(text[1:], 16)]
    with suppress(ValueError):
        numbers = [float(part) for part in re.split(r"\s*[,-]\s*|\s+", text)]  # a spreadsheet may write 7 as 7.0
        whole = [int(number) for number in numbers if number.is_integer() and number <= MAX_VALUE]
        if whole == numbers and len(whole) == 3 and "-" not in text and max(whole) <= 255:
            return [colour(*whole)]
        if whole == numbers and len(whole) == 1 + ("-" in text) and whole[0] <= whole[-1]:
            return range(whole[0], whole[-1] + 1)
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
    return _table(str(path), table_files.rows(path), _IGNORED_NAMES)


def _table(origin: str, rows: Iterable[table_files.Row], ignoring: Iterable[str]) -> Table:
    entries, owners = [], dict[int, str]()
    for place, name, texts in rows:
        name = " ".join(name.split())
        if not name or re.search(r"[\x00-\x1f\ud800-\udfff]", name):
            raise UserError(f"{place}: a class needs a name, with no control characters, not {name!r}")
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
    return Table(origin, sorted(entries, key=lambda entry: min(entry.codes[0], COLOUR)))
