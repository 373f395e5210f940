"""The one lookup from what masks store to class indices."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lspsearch.config.node import Node
from lspsearch.data.census import Census, Reading, code
from lspsearch.data.guessing import guess_table, listing
from lspsearch.data.pictures import Kind, Mask
from lspsearch.data.scan import Facts
from lspsearch.data.tables import COLOUR, MAX_VALUE, Entry, Table, code_text, parse_codes
from lspsearch.errors import offer

IGNORE = 255
MAX_CLASSES = 255
_MAX_UNKNOWN_IN_ALL, _MAX_UNKNOWN_IN_ONE = 0.01, 0.1


@dataclass(frozen=True)
class Labels:
    origin: str
    known: bool
    """Whether the table is that of a public dataset or a tool, in which the meaning of 0 is settled."""
    classes: tuple[str, ...]
    mapping: dict[int, int]
    """From a code to a class index, or to IGNORE."""
    readings: dict[Kind, Reading]
    tallies: dict[int, int]
    """The pixels of each code that the masks hold."""

    def apply(self, mask: Mask) -> np.ndarray:
        reading = self.reading(mask.kind)
        if mask.kind == "rgb":
            return self._lookup[mask.values if reading == "colour" else mask.values & 255]
        if reading == "value":
            return self._lookup[mask.values]
        colours = mask.palette or [
            COLOUR | level * 0x10101 if level < 256 else level for level in range(int(mask.values.max()) + 1)
        ]
        return self._lookup[[code(0, colour, reading) for colour in colours]][mask.values]

    def reading(self, kind: Kind) -> Reading:
        return self.readings.get(kind, "colour" if kind == "rgb" else "value")

    def count(self, facts: Facts) -> list[tuple[int, int]]:
        """The (class, pixels) in one mask. Raises ValueError if the table does not explain it."""
        codes = [(code(value, colour, self.reading(facts.kind)), pixels) for value, colour, pixels, _ in facts.values]
        unknown = {found: pixels for found, pixels in codes if found not in self.mapping}
        # A few stray colours are blended edges. A stray number is never that harmless.
        if unknown and (
            min(unknown) < COLOUR or sum(unknown.values()) > _MAX_UNKNOWN_IN_ONE * np.prod(facts.mask_size)
        ):
            raise ValueError(f"holds {listing(sorted(unknown))}, which is not in the label table ({self.origin})")
        return [(self.mapping[found], pixels) for found, pixels in codes if self.mapping.get(found, IGNORE) != IGNORE]

    def stored_as(self, index: int) -> list[int]:
        """The codes that the masks hold for a class, or for IGNORE."""
        return [found for found in self.tallies if self.mapping.get(found) == index]

    def doubtful(self) -> list[int]:
        """Codes that are scored here, and that other datasets use for 'not labelled': 0, black and 255."""
        usual = [] if self.known else [0, COLOUR, *[255] * (len(self.classes) > 2)]
        return [found for found in usual if found in self.tallies and self.mapping.get(found, IGNORE) != IGNORE]

    @property
    def unknown_colours(self) -> dict[int, int]:
        return {
            found: pixels for found, pixels in self.tallies.items() if found >= COLOUR and found not in self.mapping
        }

    @cached_property
    def _lookup(self) -> np.ndarray:
        by_colour = "colour" in self.readings.values()
        lookup = np.full(2 * COLOUR if by_colour else MAX_VALUE + 1, IGNORE, np.uint8)
        usable = [found for found in self.mapping if found < len(lookup)]
        lookup[usable] = [self.mapping[found] for found in usable]
        return lookup


def decide(census: Census, table: Table | None, node: Node, example: str) -> Labels:
    """`node` is the data section, and `example` a mask's path for messages."""
    classes, ignore = node.at("classes"), node.at("ignore")
    readings = census.readings(table)
    if table and census.palettes_disagree and readings["palette"] == "colour" and max(table.codes) < COLOUR:
        if classes.value is None:
            raise classes.error(
                f"the masks' palettes differ from file to file, so their indices may not be those of {table.origin}. "
                "List the classes by colour or, if the indices are right, by index."
            )
        readings = {kind: "level" if kind == "rgb" else "value" for kind in readings}
    tallies = census.tallies(readings)
    ignored = _ignored(ignore, table)
    try:
        if list(tallies) == [0, 1, 255] and not census.has_1_and_255 and classes.value is None and not ignored:
            raise ValueError(
                "some hold 0 and 1, and the rest 0 and 255. If both mean the object, use "
                "{0: background, 1: object, 255: object}. If 255 means 'ignore', set data.ignore to [255]."
            )
        table = (
            _completed(table, list(tallies))
            if table
            else guess_table(census, tallies, ignored, ignore.value is not None)
        )
    except ValueError as error:
        raise classes.error(f"is needed for masks such as {example}: {error}") from None
    scored = [entry for entry in table.entries if not entry.ignored and set(entry.codes) - ignored]
    names = tuple(dict.fromkeys(entry.name for entry in scored))
    if len(names) > MAX_CLASSES:
        raise classes.error(
            f"{table.origin} give {len(names):,} classes, and the limit is {MAX_CLASSES}. Is {example} a mask?"
        )
    mapping = dict.fromkeys(table.codes, IGNORE) | {c: names.index(entry.name) for entry in scored for c in entry.codes}
    pixels = {found: tally[0] for found, tally in tallies.items()}
    labels = Labels(table.origin, table.closed, names, mapping | dict.fromkeys(ignored, IGNORE), readings, pixels)
    _check_colours(labels, classes, example)
    return labels


def _ignored(node: Node, table: Table | None) -> set[int]:
    """`data.ignore`: values, ranges, colours or names. A class is ignored however it is stored."""
    ignored: set[int] = set()
    entries = table.entries if table else []
    for item in node.value if isinstance(node.value, list) else [node] if node.value is not None else []:
        text = str(item.plain())
        if named := [entry for entry in entries if entry.name == item.value]:
            ignored.update(*(entry.codes for entry in named))
            continue
        try:
            codes = set(parse_codes(text))
        except ValueError as error:
            names = f", nor a class's name. {offer(text, dict.fromkeys(e.name for e in entries))}" if table else ""
            raise item.error(f"{error}{names}") from None
        ignored |= codes
        # An entry's value and colour are two spellings of one label; the values in a range are not.
        ignored.update(
            *(e.codes for e in entries if len(e.codes) == 2 and max(e.codes) >= COLOUR and codes & set(e.codes))
        )
    return ignored


def _completed(table: Table, codes: list[int]) -> Table:
    """Gives a meaning to what a table leaves unsaid about 255, and keeps 'unlabelled' where it is one class of two."""
    entries = table.entries
    if table.closed:
        return table
    if len(entries) == 2:
        entries = [entry._replace(ignored=False) for entry in entries]
    if 255 not in table.codes:
        binary = len(entries) == 2 and codes == [0, 255] and 0 in entries[0].codes
        entries = [*entries, Entry(entries[1].name, [255]) if binary else Entry("void", [255], ignored=True)]
    return replace(table, entries=entries)


def _check_colours(labels: Labels, node: Node, example: str) -> None:
    unknown, total = labels.unknown_colours, sum(labels.tallies.values())

    def swapped(colour: int) -> int:
        return colour & ~0xFF00FF | (colour & 255) << 16 | colour >> 16 & 255

    missed = sum(unknown.values())
    colours = {found: pixels for found, pixels in labels.tallies.items() if found >= COLOUR}
    if sum(pixels for found, pixels in colours.items() if swapped(found) not in labels.mapping) < missed / 2:
        raise node.error(
            f"masks such as {example} fit {labels.origin} better with red and blue exchanged, so one of the two is in "
            "BGR order. Save the masks as RGB, or list the colours as they are stored."
        )
    if missed > _MAX_UNKNOWN_IN_ALL * total:
        commonest = ", ".join(f"({code_text(c)})" for c in sorted(unknown, key=lambda c: -unknown[c])[:5])
        raise node.error(
            f"{missed / total:.1%} of the pixels in masks such as {example} have colours that are not in the label "
            f"table ({labels.origin}), above all {commonest}. Add them there, or to data.ignore."
        )
