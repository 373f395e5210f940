"""What a dataset's masks hold, taken together, and so whether each kind of file is read by value or by colour."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from lspsearch.data.pairing import Pair
from lspsearch.data.pictures import Kind
from lspsearch.data.scan import Facts
from lspsearch.data.tables import COLOUR, Table

Reading = Literal["value", "colour", "level"]
"""A pixel stands for its stored value, for its colour, or for the grey level of its colour."""

_MAX_DISTINCT = 100_000


def code(value: int, colour: int, reading: Reading) -> int:
    return value if reading == "value" else colour if reading == "colour" else colour & 255


class Census:
    def __init__(self, masks: Iterable[tuple[Pair, Facts]]) -> None:
        self.seen: dict[Kind, dict[tuple[int, int], list[int]]] = defaultdict(dict)
        """For each kind of file and each (value, colour): its pixels, those inside a patch, and its files."""
        self.files = 0
        self.example = self.lossy = ""
        self.runs: Counter[int] = Counter()
        """For each n, how many masks hold exactly the values 1 to n, with or without 0."""
        self.has_1_and_255 = False
        for pair, facts in masks:
            self.files += 1
            self.example = self.example or pair.mask
            self.lossy = self.lossy or (pair.mask if facts.lossy else "")
            seen = self.seen[facts.kind]
            for value, colour, pixels, inside in facts.values:
                if (value, colour) in seen or len(seen) < _MAX_DISTINCT:
                    tally = seen.setdefault((value, colour), [0, 0, 0])
                    tally[:] = tally[0] + pixels, tally[1] + inside, tally[2] + 1
            values = {value & 255 if value >= COLOUR else value for value, *_ in facts.values}
            self.has_1_and_255 |= {1, 255} <= values
            if len(values - {0, 255}) == (last := max(values - {255}, default=0)):
                self.runs[last] += 1

    @property
    def palettes_disagree(self) -> bool:
        """As they do once a PNG optimiser has renumbered each file's colours."""
        seen = self.seen.get("palette", {})
        return len({value for value, _ in seen}) < len(seen)

    def readings(self, table: Table | None) -> dict[Kind, Reading]:
        listed = {code for code in table.codes if code >= COLOUR} if table else set()
        colours = {kind: {colour for _, colour in seen} for kind, seen in self.seen.items()}
        all_grey = {
            kind: all(c < COLOUR or c & 0xFFFFFF == (c & 255) * 0x10101 for c in found)
            for kind, found in colours.items()
        }
        in_colour = not all_grey.get("rgb", True) or bool(table and listed == table.codes)
        readings: dict[Kind, Reading] = {}
        if "palette" in colours:
            distinct = len(colours["palette"]) == len(self.seen["palette"])
            # Indices are the labels unless something says that the colours are.
            beside_others = in_colour or (all_grey["palette"] and len(colours) > 1)
            if not (self.palettes_disagree or (distinct and (colours["palette"] <= listed or beside_others))):
                readings["palette"] = "value"
            elif all_grey["palette"] and not in_colour and not colours["palette"] <= listed:
                readings["palette"] = "level"
            else:
                readings["palette"] = "colour"
            in_colour |= readings["palette"] == "colour"
        # An optimiser also stores a colour mask that happens to be all grey as a grey file.
        if "rgb" in colours:
            readings["rgb"] = "colour" if in_colour or (colours["rgb"] <= listed and "grey" not in colours) else "level"
        if "grey" in colours:
            readings["grey"] = "colour" if in_colour and (colours["grey"] <= listed or not table) else "value"
        return readings

    def tallies(self, readings: dict[Kind, Reading]) -> dict[int, list[int]]:
        """The tallies by code, in its order."""
        merged: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0])
        for kind, seen in self.seen.items():
            for (value, colour), tally in seen.items():
                key = code(value, colour, readings[kind])
                merged[key] = [a + b for a, b in zip(merged[key], tally, strict=True)]
        return dict(sorted(merged.items()))
