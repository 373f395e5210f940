"""Reads what a report shows beside the numbers: networks, loss curves, predictions and receptive fields."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lspsearch.analysis.rows import Exhibit, Row
from lspsearch.data import samples
from lspsearch.profiling.field import Field
from lspsearch.space.architecture import Architecture
from lspsearch.storage import schema
from lspsearch.storage.database import Record
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy
from lspsearch.training.recipe import LOSS_STEPS


def of(study: StoredStudy, shown: Sequence[tuple[Row, Link]]) -> dict[str, Exhibit]:
    find, links = study.database.find, [link for _, link in shown]
    networks = {r["key"]: r["network"] for r in find(schema.networks, "key", (link.architecture for link in links))}
    runs: dict[str, list[Record]] = defaultdict(list)
    for run in find(schema.trainings, "protocol", (link.protocol for link in links), ("confusion", "class_iou")):
        runs[run["protocol"]].append(run)
    fingerprint = study.definition["data"]["fingerprint"]
    strips = {link: (*schema.sample_keys(fingerprint, link.size), link.training) for link in links}
    pictures = study.database.pictures(key for keys in strips.values() for key in keys)
    found = {}
    for row, link in shown:
        found[row.key] = Exhibit(
            Architecture.model_validate(networks[link.architecture]),
            _curve([run for run in runs[link.protocol] if run["seed"] in row.miou_by_seed]),
            [pictures[key] for key in strips[link] if key in pictures],
        )
    return found


def fields(study: StoredStudy) -> list[Field]:
    pictures = study.database.pictures(study.fields)
    return [Field.restored(figures, samples.pixels(pictures[key])) for key, figures in study.fields.items()]


def _curve(runs: Sequence[Record]) -> dict[int, float]:
    if not runs:
        return {}
    steps, losses = runs[0]["settings"]["recipe"]["steps"], np.mean([run["losses"] for run in runs], 0).tolist()
    return {min(steps, n * LOSS_STEPS): loss for n, loss in enumerate(losses, 1)}
