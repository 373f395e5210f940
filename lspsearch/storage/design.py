"""What an ablation compares, as it is stored with its study."""

from dataclasses import dataclass

from lspsearch.space.parameters import Label
from lspsearch.storage.link import Link

BASELINE = "baseline"
MAX_SEEDS = 100


@dataclass(frozen=True)
class Variant:
    name: str
    link: Link
    """Of its first seed."""
    seed: int
    protocol: str


@dataclass(frozen=True)
class Design:
    variants: list[Variant]
    """All distinct, with the baseline first."""
    grid: list[tuple[dict[str, Label], str]]
    """Each legal cell's levels, and the variant that it is. Empty unless two or more factors are crossed."""
    seeds: int
    margin: float
    remarks: list[str]
    """On the cells that are illegal or identical."""
