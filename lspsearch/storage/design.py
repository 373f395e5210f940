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
    cells: list[tuple[dict[str, Label], str]]
    """The levels of each legal cell of `vary`, and the variant that it is."""
    seeds: int
    margin: float
    remarks: list[str]
    """On the cells that are illegal or identical."""

    @property
    def grid(self) -> list[tuple[dict[str, Label], str]]:
        """Empty unless two or more factors are crossed."""
        return [(levels, variant) for levels, variant in self.cells if len(levels) > 1]

    @property
    def levels(self) -> dict[str, list[Label]]:
        """Of each factor, as they were listed."""
        factors = dict.fromkeys(factor for levels, _ in self.cells for factor in levels)
        return {f: list(dict.fromkeys(levels[f] for levels, _ in self.cells if f in levels)) for f in factors}

    @property
    def reference(self) -> dict[str, Label]:
        """The baseline's place in the grid, or the first cell if it has none."""
        return next((levels for levels, name in self.grid if name == BASELINE), self.grid[0][0])
