"""What leads from a study to its measurements."""

from dataclasses import dataclass

from lspsearch.keys import content_key


@dataclass(frozen=True)
class Link:
    """Where the measurements of a trial or a baseline are, or will be."""

    architecture: str
    size: str
    counts: str
    timing: str
    protocol: str
    training: str


def cost_keys(architecture: str, size: tuple[int, int], classes: int, bench: str) -> tuple[str, str]:
    """Of a network's counts, and of its timing on the bench with that key."""
    counted = content_key(architecture, size, classes)
    return counted, content_key(counted, bench)
