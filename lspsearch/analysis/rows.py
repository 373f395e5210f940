"""A study's results as plain data."""

from __future__ import annotations  # or inspect.signature would fail on the types that are not imported

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from lspsearch.errors import UserError, no_such_trial
from lspsearch.keys import content_key
from lspsearch.profiling.field import Field
from lspsearch.space.architecture import Architecture
from lspsearch.space.parameters import Label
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

    @property
    def title(self) -> str:
        """For a sentence or a legend."""
        return f"trial {self.label}" if self.label.isdecimal() else self.label

    @property
    def scored(self) -> bool:
        return self.miou is not None and self.latency_ms is not None

    @property
    def key(self) -> str:
        """Unique in its study, and free of users' text."""
        return content_key(self.baseline) if self.baseline else str(self.number)


@dataclass
class TrialRow(Row):
    confirmed: bool = False
    """Whether its scores come from fresh seeds alone."""
    search_miou: float | None = None
    """What the sampler saw."""
    elapsed_s: float | None = field(default=None, compare=False)
    """The study's time when the trial ended."""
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

    def plane(self, factors: Sequence[str]) -> dict[tuple[Label, ...], VariantRow]:
        """The judged variants by their levels of these factors, with any others as in the baseline."""
        if not self.seeds:
            return {}
        rows = {row.variant: row for row in self.variants if row.verdict or row is self.variants[0]}
        held = {f: level for f, level in self.design.reference.items() if f not in factors} if self.design.grid else {}
        cells = [(levels, name) for levels, name in self.design.cells if levels.keys() >= set(factors)]
        kept = [(levels, name) for levels, name in cells if name in rows and levels.items() >= held.items()]
        return {tuple(levels[factor] for factor in factors): rows[name] for levels, name in kept}

    def frame(self) -> pd.DataFrame:
        """One row an effect."""
        import pandas as pd

        rows = [asdict(effect) | {"factors": " x ".join(effect.factors)} for effect in self.effects]
        return pd.DataFrame(rows, columns=[f.name for f in fields(Effect)]).astype({"seeds_needed": "Int64"})


@dataclass(frozen=True)
class Exhibit:
    """What a report shows of a network beside its numbers."""

    network: Architecture
    losses: dict[int, float]
    """By step, as the mean over its seeds."""
    strips: list[bytes]
    """PNGs of the sample images, their labels and its predictions."""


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
    reference_ms: dict[str, float] = field(default_factory=dict)
    """For each input size, what turned a timing into milliseconds."""
    origin: dict[str, Any] = field(default_factory=dict)
    exhibits: dict[str, Exhibit] = field(default_factory=dict, repr=False)
    """By a row's key, for the front, the baselines and the variants."""
    fields: list[Field] = field(default_factory=list, repr=False)

    def featured(self, most: int) -> list[Row]:
        """The scored networks to show where not all fit: a spread over the front, or the variants that differ most."""
        if self.ablation:
            base, *others = self.ablation.variants
            kept = [base, *sorted(others, key=lambda row: -abs(row.difference or 0))[: most - 1]]
            return sorted((row for row in kept if row.scored), key=self.trials.index)
        front, baselines = self.front, [row for row in self.baselines if row.scored]
        count = min(len(front), most - min(len(baselines), most // 2))
        spread = [front[round(n * (len(front) - 1) / max(1, count - 1))] for n in range(count)]
        return spread + baselines[: most - count]

    def picked(self, trials: Sequence[int | str], most: int) -> list[Row]:
        """These, or else those that are featured."""
        rows = [self.find(trial) for trial in trials] or self.featured(most)
        if unscored := [row.title for row in rows if not row.scored] or ([] if rows else ["any network"]):
            raise UserError(f"the study '{self.name}' has no score for {unscored[0]}")
        return rows

    def scored(self) -> list[Row]:
        """Its trials with a score, of which there must be one."""
        if not (rows := [row for row in self.trials if row.scored]):
            raise UserError(f"the study '{self.name}' has no score for any trial")
        return rows

    def exhibit(self, row: Row) -> Exhibit:
        if row.key not in self.exhibits:
            raise UserError(f"{row.title} is not on the front of '{self.name}', nor a baseline or a variant")
        return self.exhibits[row.key]

    def find(self, trial: int | str) -> Row:
        """By its number, or by the name of a baseline or a variant."""
        known = {str(row.number): row for row in self.trials} | {row.label: row for row in self.trials + self.baselines}
        if str(trial) not in known:
            raise no_such_trial(self.name, trial, known)
        return known[str(trial)]

    @property
    def front(self) -> list[Row]:
        """Most accurate first."""
        return sorted((row for row in self.trials if row.pareto), key=lambda row: -(row.miou or 0))

    @property
    def sizes(self) -> list[str]:
        return sorted({*self.definition["data"]["size"], *(row.size for row in self.trials)})

    @property
    def first_cost(self) -> str | None:
        """Among its objectives."""
        return next((name for name in self.definition["objectives"] if name != "miou"), None)

    @property
    def scored_classes(self) -> list[str]:
        unscored = self.unscored_classes
        return [name for name in self.definition["data"]["classes"] if name not in unscored]

    @property
    def protocol(self) -> str:
        return protocols(self.trials + self.baselines)

    @property
    def unscored_classes(self) -> list[str]:
        """Classes that the validation labels do not contain, and that mIoU therefore leaves out."""
        scored = next((row for row in self.trials + self.baselines if row.class_iou), None)
        return [name for name, iou in scored.class_iou.items() if iou is None] if scored else []

    def frame(self, baselines: bool = False) -> pd.DataFrame:
        """One row a trial. `parameters.NAME`, `class_iou.NAME` and `miou_by_seed.SEED` are columns of their own."""
        import pandas as pd

        rows = [_flat(row) for row in self.trials + (self.baselines if baselines else [])]
        columns = [f.name for f in fields(Row) if f.name not in ("parameters", "class_iou", "miou_by_seed")]
        table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=columns)
        whole = ("number", "params", "receptive_field", "seeds_needed", "params_change")
        return table.astype({name: "Int64" for name in whole if name in table})


def _flat(row: Row) -> dict[str, Any]:
    nested = {name: value for name, value in vars(row).items() if isinstance(value, dict)}
    plain = {name: value for name, value in vars(row).items() if name not in nested}
    return plain | {f"{name}.{key}": value for name, values in nested.items() for key, value in values.items()}


def protocols(rows: Sequence[Row]) -> str:
    return " and ".join(sorted({row.protocol for row in rows}))
