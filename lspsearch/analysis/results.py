"""A study's stored results, one row a trial."""

import statistics
from collections import defaultdict
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from lspsearch.analysis.front import on_front
from lspsearch.storage import schema
from lspsearch.storage.database import Record
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Row:
    number: int | None
    """None for a baseline."""
    state: str
    architecture: str
    parameters: dict[str, Any] = field(default_factory=dict)
    miou: float | None = None
    """The mean over `seeds` trainings, like the other scores."""
    miou_sd: float | None = None
    seeds: int = 0
    params: int | None = None
    gflops: float | None = None
    latency_ms: float | None = None
    latency_iqr_ms: float | None = None
    receptive_field: int | None = None
    pareto: bool = False
    pixel_accuracy: float | None = None
    class_iou: dict[str, float | None] = field(default_factory=dict)
    size: str = ""
    baseline: str | None = None
    cause: str | None = None
    """Why the trial failed or was rejected."""

    @property
    def label(self) -> str:
        return self.baseline or str(self.number)


@dataclass(frozen=True)
class Results:
    name: str
    definition: dict[str, Any]
    remarks: list[str]
    """How the data was read, and what was left out."""
    elapsed_s: float
    trials: list[Row]
    baselines: list[Row]

    @property
    def front(self) -> list[Row]:
        """Most accurate first."""
        return sorted((row for row in self.trials if row.pareto), key=lambda row: -(row.miou or 0))

    @property
    def unscored_classes(self) -> list[str]:
        """Classes that the validation labels do not contain, and that mIoU therefore leaves out."""
        scored = next((row for row in self.trials + self.baselines if row.class_iou), None)
        return [name for name, iou in scored.class_iou.items() if iou is None] if scored else []

    def frame(self, baselines: bool = False) -> "pd.DataFrame":
        """One row a trial, with a column for each parameter (`parameters.NAME`) and class (`class_iou.NAME`)."""
        import pandas as pd

        rows = [asdict(row) for row in self.trials + (self.baselines if baselines else [])]
        columns = [f.name for f in fields(Row) if f.name not in ("parameters", "class_iou")]
        table = pd.json_normalize(rows) if rows else pd.DataFrame(columns=columns)
        return table.astype(dict.fromkeys(("number", "params", "receptive_field"), "Int64"))


def load(study: StoredStudy) -> Results:
    stored, baselines = study.trials(), study.baselines
    links = [trial.link for trial in stored] + [link for link, _ in baselines.values()]
    measurements = _Measurements(study, links)
    trials = [
        measurements.fill(
            Row(t.number, t.state, t.link.architecture, t.parameters, cause=t.attributes.get("cause")), t.link
        )
        for t in stored
    ]
    complete = [row for row in trials if row.state == "COMPLETE"]
    for row, pareto in zip(
        complete, on_front([vars(r) for r in complete], study.definition["objectives"]), strict=True
    ):
        row.pareto = pareto
    others = []
    for name, (link, cause) in baselines.items():
        state = "FAIL" if cause else "COMPLETE" if measurements.has_all(link) else "WAITING"
        others.append(measurements.fill(Row(None, state, link.architecture, baseline=name, cause=cause), link))
    return Results(study.name, study.definition, study.remarks, study.elapsed_s, trials, others)


class _Measurements:
    def __init__(self, study: StoredStudy, links: list[Link]) -> None:
        database = study.database
        self.classes, self.reference_ms = study.definition["data"]["classes"], study.reference_ms
        self.counts = {r["key"]: r for r in database.find(schema.counts, "key", (link.counts for link in links))}
        self.timings = {r["key"]: r for r in database.find(schema.timings, "key", (link.timing for link in links))}
        self.trainings: dict[str, list[Record]] = defaultdict(list)
        protocols = (link.protocol for link in links)
        for record in database.find(schema.trainings, "protocol", protocols, ("confusion", "losses", "settings")):
            self.trainings[record["protocol"]].append(record)

    def has_all(self, link: Link) -> bool:
        return link.timing in self.timings and bool(self.trainings[link.protocol])

    def fill(self, row: Row, link: Link) -> Row:
        row.size = link.size
        if counts := self.counts.get(link.counts):
            row.params, row.gflops = counts["params"], counts["gflops"]
            row.receptive_field = int(counts["receptive_field"])
        if timing := self.timings.get(link.timing):
            scale = self.reference_ms[timing["input"]]
            row.latency_ms, row.latency_iqr_ms = timing["ratio"] * scale, timing["ratio_iqr"] * scale
        if row.state == "COMPLETE":
            runs = self.trainings[link.protocol]
            row.seeds = len(runs)
            row.miou = statistics.fmean(run["miou"] for run in runs)
            row.miou_sd = statistics.stdev(run["miou"] for run in runs) if len(runs) > 1 else None
            row.pixel_accuracy = statistics.fmean(run["pixel_accuracy"] for run in runs)
            for name, *ious in zip(self.classes, *(run["class_iou"] for run in runs), strict=True):
                row.class_iou[name] = None if ious[0] is None else statistics.fmean(ious)
        return row
