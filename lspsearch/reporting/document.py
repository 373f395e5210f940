"""A report as data, from which the page, the Markdown and the files are all made."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from lspsearch.reporting.tables import Table


@dataclass(frozen=True)
class Plot:
    name: str
    """Of its files. It holds none of the user's text."""
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Listing:
    name: str
    table: Table
    keys: Sequence[str] = ()
    """For each row, the key by which a point in a plot finds it."""


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    plots: Sequence[Plot] = ()
    listings: Sequence[Listing] = ()
    bullets: Sequence[str] = ()
    code: dict[str, str] = field(default_factory=dict)
    """YAML, by its heading."""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    """The first has the answer, and no title."""
    private: Plot | None = None
    """The figure with the user's images, which has a page of its own."""
    study_file: str | None = None


def sheets[T](name: str, caption: str, parts: Sequence[Sequence[T]], draw: Callable[..., Figure]) -> Iterator[Plot]:
    """A figure that is too long for a column, as several."""
    for n, part in enumerate(parts, 1):
        numbered = (f"{name}-{n}", f"{caption} ({n} of {len(parts)})") if len(parts) > 1 else (name, caption)
        yield Plot(*numbered, lambda part=part: draw(*part))  # type: ignore[misc]


def split[T](items: Sequence[T], most: int) -> list[Sequence[T]]:
    """Into as few parts as may be, of nearly equal length."""
    count = -(-len(items) // most)
    return [items[n * len(items) // count : (n + 1) * len(items) // count] for n in range(count)]
