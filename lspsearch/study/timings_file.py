"""Reads timings that were taken elsewhere. Imports no torch."""

import csv
import io
import itertools
import math
import re
from collections.abc import Collection
from pathlib import Path

from lspsearch.data.tree import read_text
from lspsearch.errors import UserError
from lspsearch.profiling.costs import Bench, Timing

MAX_BYTES = 10_000_000
_NEEDED = ("network", "latency_ms")
_BENCH = ("device", "runtime", "precision", "threads")


def read(path: Path, known: Collection[str]) -> tuple[Bench, dict[str, Timing]]:
    """By the networks' names. A timing's ratio is to one millisecond."""
    timings: dict[str, Timing] = {}
    first: dict[str, str] = {}
    for place, row in _rows(path):
        name = re.sub(r"(-int8)?(\.(onnx|engine|trt|plan))?$", "", re.split(r"[/\\]", row["network"])[-1])
        if name not in known:
            raise UserError(f"{place}: '{row['network']}' is not a network of this study, such as {min(known)}.onnx")
        if name in timings:
            raise UserError(f"{place}: {name} is there twice")
        for column in _BENCH:
            if first.setdefault(column, row.get(column, "")) != row.get(column, ""):
                raise UserError(
                    f"{place}: {column} is '{row[column]}', not '{first[column]}'. One front has one {column}."
                )
        ms = _number(place, row, "latency_ms")
        spread = _number(place, row, "latency_iqr_ms") if row.get("latency_iqr_ms") else 0
        if not ms:
            raise UserError(f"{place}: latency_ms must be above 0")
        threads = _number(place, row, "threads") if row.get("threads") else 0
        timings[name] = Timing(ms, spread, ms, 1, 0)
    if not timings:
        raise UserError(f"{path}: has no timings")
    bench = Bench("elsewhere", first["device"] or path.stem, first["runtime"], first["precision"], round(threads))
    return bench, timings


def _rows(path: Path) -> list[tuple[str, dict[str, str]]]:
    text = read_text(path, MAX_BYTES)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(f"{path}:{reader.line_num}", [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise UserError(f"{path}:{reader.line_num}: {error}") from None
        filled = (line for line in lines if any(line[1]))
        if lines := list(itertools.dropwhile(lambda line: not set(_NEEDED) <= set(map(str.lower, line[1])), filled)):
            header = [cell.lower() for cell in lines[0][1]]
            if wrong := [place for place, cells in lines if any(cells[len(header) :])]:
                raise UserError(f"{wrong[0]}: has more cells than the header")
            return [(place, dict(zip(header, cells + [""] * len(header), strict=False))) for place, cells in lines[1:]]
    raise UserError(f"{path}: has no header with the columns {' and '.join(_NEEDED)}")


def _number(place: str, row: dict[str, str], column: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text := row[column]):
        raise UserError(
            f"{place}: the comma in {column} '{text}' may mark decimals or thousands. Write it with a point."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise UserError(f"{place}: {column} must be a number, not '{text}'")
    return value
