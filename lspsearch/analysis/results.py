"""Reads a study's stored results, one row a trial."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from lspsearch.analysis import confirmation, exhibits, verdicts
from lspsearch.analysis.front import on_front
from lspsearch.analysis.rows import Ablation, Results, Row, TrialRow, VariantRow
from lspsearch.storage import schema
from lspsearch.storage.database import Record
from lspsearch.storage.design import Design
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy
from lspsearch.storage.trials import StoredTrial


def load(study: StoredStudy) -> Results:
    about, stored, ablation = (study.name, study.definition, study.remarks, study.elapsed_s), study.trials.all(), None
    trials: Sequence[Row]
    if design := study.design:
        ablation = _ablation(study, stored, design)
        trials, baselines = ablation.variants, list[TrialRow]()
    else:
        trials, baselines = _search(study, stored)
    links = {trial.number: trial.link for trial in stored}
    shown = [(row, links[row.number or 0]) for row in trials if row.pareto or ablation]
    shown += [(row, link) for row, (link, _) in zip(baselines, study.baselines.values(), strict=True)]
    extras = (study.reference_ms, study.origin, exhibits.of(study, shown), exhibits.fields(study))
    return Results(*about, list(trials), list(baselines), ablation, *extras)


def _search(study: StoredStudy, stored: list[StoredTrial]) -> tuple[list[TrialRow], list[TrialRow]]:
    objectives = study.definition["objectives"]
    found = _Measurements(study, [trial.link for trial in stored] + [link for link, _ in study.baselines.values()])
    protocol = study.definition["training"].get("protocol", "scratch")

    def filled(row: TrialRow, link: Link, finalist: bool) -> TrialRow:
        fresh = found.runs(link, study.fresh_seeds) if finalist and row.state == "COMPLETE" else []
        row.protocol, row.confirmed, row.cause = protocol, bool(fresh), row.cause or study.failures.get(link.training)
        found.fill(row, link, fresh or (found.runs(link) if row.state == "COMPLETE" else []))
        return row

    trials, baselines = [], []
    for t in stored:
        row = TrialRow(t.number, t.state, t.link.architecture, t.parameters, cause=t.attributes.get("cause"))
        row.search_miou, row.elapsed_s = t.attributes.get("miou"), t.attributes.get("elapsed_s")
        trials.append(filled(row, t.link, t.number in study.finalists))
    for name, (link, cause) in study.baselines.items():
        state = "FAIL" if cause else "COMPLETE" if link.timing in found.timings and found.runs(link) else "WAITING"
        baselines.append(filled(TrialRow(None, state, link.architecture, baseline=name, cause=cause), link, True))
    confirmation.mark_front([row for row in trials if row.state == "COMPLETE"], objectives)
    confirmation.add_uncertainty([row for row in trials + baselines if row.confirmed])
    return trials, baselines


def _ablation(study: StoredStudy, stored: list[StoredTrial], design: Design) -> Ablation:
    trials = {trial.link.training: trial for trial in stored}
    found = _Measurements(study, [variant.link for variant in design.variants])
    rows, class_iou = [], []
    for variant in design.variants:
        trial, cause = trials[variant.link.training], study.failures.get(variant.link.training)
        runs = found.runs(variant.link, range(variant.seed, variant.seed + design.seeds))
        whole = len(runs) == design.seeds and variant.link.timing in found.timings
        state = "FAIL" if cause else "COMPLETE" if whole else "RUNNING" if trial.state == "RUNNING" else "WAITING"
        row = VariantRow(trial.number, state, variant.link.architecture, trial.choices, cause=cause)
        row.variant, row.protocol = variant.name, variant.protocol
        found.fill(row, variant.link, [] if cause else runs)
        rows.append(row)
        class_iou.append({} if cause else {run["seed"] - variant.seed: run["class_iou"] for run in runs})
    scored = [row for row in rows if row.state == "COMPLETE" and row.seeds]
    for row, kept in zip(scored, on_front([vars(r) for r in scored], study.definition["objectives"]), strict=True):
        row.pareto = kept
    return verdicts.judge(design, rows, class_iou, study.definition["data"]["classes"])


class _Measurements:
    def __init__(self, study: StoredStudy, links: list[Link]) -> None:
        database = study.database
        self.classes, self.reference_ms = study.definition["data"]["classes"], study.reference_ms
        self.counts = {r["key"]: r for r in database.find(schema.counts, "key", (link.counts for link in links))}
        self.timings = {r["key"]: r for r in database.find(schema.timings, "key", (link.timing for link in links))}
        self.trainings: dict[str, dict[int, Record]] = defaultdict(dict)
        protocols = (link.protocol for link in links)
        for record in database.find(schema.trainings, "protocol", protocols, ("confusion", "losses", "settings")):
            self.trainings[record["protocol"]][record["seed"]] = record

    def runs(self, link: Link, seeds: range | None = None) -> list[Record]:
        """Those of these seeds that are stored, or all."""
        return [run for seed, run in sorted(self.trainings[link.protocol].items()) if seeds is None or seed in seeds]

    def fill(self, row: Row, link: Link, runs: Sequence[dict[str, Any]]) -> None:
        row.size = link.size
        if counts := self.counts.get(link.counts):
            row.params, row.gflops = counts["params"], counts["gflops"]
            row.receptive_field = int(counts["receptive_field"])
        if timing := self.timings.get(link.timing):
            scale = self.reference_ms[timing["input"]]
            row.latency_ms, row.latency_iqr_ms = timing["ratio"] * scale, timing["ratio_iqr"] * scale
        if runs:
            row.seeds, row.miou_by_seed = len(runs), {run["seed"]: run["miou"] for run in runs}
            row.miou = statistics.fmean(run["miou"] for run in runs)
            row.miou_sd = statistics.stdev(run["miou"] for run in runs) if len(runs) > 1 else None
            row.pixel_accuracy = statistics.fmean(run["pixel_accuracy"] for run in runs)
            for name, *ious in zip(self.classes, *(run["class_iou"] for run in runs), strict=True):
                row.class_iou[name] = None if ious[0] is None else statistics.fmean(ious)
