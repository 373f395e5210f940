"""A study's results as plain data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from lspsearch.storage.design import Design

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Row:
    number: int | None
    """None for a search's baseline."""
    state: str
    architecture: str
    parameters: dict[str, Any] = field(default_factory=dict)
    miou: float | None = None
    """The mean over `seeds` trainings, like the other scores."""
    miou_sd: float | None = None
    miou_low: float | None = None
    miou_high: float | None = None
    seeds: int = 0
    protocol: str = "scratch"
    params: int | None = None
    gflops: float | None = None
    latency_ms: float | None = None
    latency_iqr_ms: float | None = None
    receptive_field: int | None = None
    pareto: bool = False
    pixel_accuracy: float | None = None
    class_iou: dict[str, float | None] = field(default_factory=dict)
    miou_by_seed: dict[int, float] = field(default_factory=dict)
    size: str = ""
    baseline: str | None = None
    cause: str | None = None
    """Why the trial failed or was rejected."""

    @property
    def label(self) -> str:
        return self.baseline or str(self.number)


@dataclass
class TrialRow(Row):
    confirmed: bool = False
    """Whether its scores come from fresh seeds alone."""
    search_miou: float | None = None
    """What the sampler saw."""
    tied_with: list[str] = field(default_factory=list)
    """The labels of the confirmed networks that it cannot be told from."""


@dataclass
class VariantRow(Row):
    variant: str = ""
    verdict: str | None = None
    difference: float | None = None
    """From the baseline, in mIoU, like the interval's ends."""
    difference_low: float | None = None
    difference_high: float | None = None
    seeds_needed: int | None = None
    pooled: bool | None = None
    params_change: int | None = None
    gflops_change: float | None = None
    latency_change_ms: float | None = None

    @property
    def label(self) -> str:
        return self.variant


@dataclass(frozen=True)
class Effect:
    """A main effect in a grid, or the strongest part of an interaction."""

    factors: list[str]
    contrast: str
    verdict: str
    difference: float
    difference_low: float
    difference_high: float
    seeds_needed: int | None
    protocol: str


@dataclass(frozen=True)
class ClassNoise:
    name: str
    sd: float
    """Of its IoU."""
    share: float
    """Of the variance of mIoU. The shares add up to 1, and one is negative if its class moves against the rest."""


@dataclass(frozen=True)
class Ablation:
    design: Design
    variants: list[VariantRow]
    seeds: int
    """That the verdicts rest on."""
    noise_sd: float | None = None
    effects: list[Effect] = field(default_factory=list)
    class_noise: list[ClassNoise] = field(default_factory=list)
    """Largest share first."""

    def frame(self) -> "pd.DataFrame":
        """One row an effect."""
        import pandas as pd

        rows = [asdict(effect) | {"factors": " x ".join(effect.factors)} for effect in self.effects]
        return pd.DataFrame(rows, columns=[f.name for f in fields(Effect)]).astype({"seeds_needed": "Int64"})


@dataclass(frozen=True)
class Results:
    name: str
    definition: dict[str, Any]
    remarks: list[str]
    """How the data was read, and what was left out."""
    elapsed_s: float
    trials: list[Row]
    """An ablation's variants, with its baseline first."""
    baselines: list[Row]
    ablation: Ablation | None = None

    @property
    def front(self) -> list[Row]:
        """Most accurate first."""
        return sorted((row for row in self.trials if row.pareto), key=lambda row: -(row.miou or 0))

    @property
    def protocol(self) -> str:
        return protocols(self.trials + self.baselines)

    @property
    def unscored_classes(self) -> list[str]:
        """Classes that the validation labels do not contain, and that mIoU therefore leaves out."""
        scored = next((row for row in self.trials + self.baselines if row.class_iou), None)
        return [name for name, iou in scored.class_iou.items() if iou is None] if scored else []

    def frame(self, baselines: bool = False) -> "pd.DataFrame":
        """One row a trial. `parameters.NAME`, `class_iou.NAME` and `miou_by_seed.SEED` are columns of their own."""
        import pandas as pd

        rows = [asdict(row) for row in self.trials + (self.baselines if baselines else [])]
        columns = [f.name for f in fields(Row) if f.name not in ("parameters", "class_iou", "miou_by_seed")]
        table = pd.json_normalize(rows) if rows else pd.DataFrame(columns=columns)
        whole = ("number", "params", "receptive_field", "seeds_needed", "params_change")
        return table.astype({name: "Int64" for name in whole if name in table})


def protocols(rows: Sequence[Row]) -> str:
    return " and ".join(sorted({row.protocol for row in rows}))
