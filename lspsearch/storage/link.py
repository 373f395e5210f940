"""What leads from a study to its measurements."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    """Where the measurements of a trial or a baseline are, or will be."""

    architecture: str
    size: str
    counts: str
    timing: str
    protocol: str
    training: str
