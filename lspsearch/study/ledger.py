"""Stores what workers return, and finds what has already been paid for."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from lspsearch.keys import content_key
from lspsearch.profiling.costs import Counts, Timing
from lspsearch.storage import schema
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy
from lspsearch.study.candidates import Candidate
from lspsearch.study.plan import Plan
from lspsearch.training.metrics import scores
from lspsearch.training.recipe import Trained


class Ledger:
    def __init__(self, plan: Plan, stored: StoredStudy) -> None:
        self.plan = plan
        self.database = stored.database
        self.reference_ms = stored.reference_ms

    def measured(self, link: Link) -> dict[str, float]:
        """Whatever is stored of a network's costs and score."""
        measured: dict[str, float] = {}
        for table, key, columns in (
            (schema.counts, link.counts, ("params", "gflops", "receptive_field")),
            (schema.trainings, link.training, ("miou", "pixel_accuracy")),
        ):
            if record := self.database.get(table, key):
                measured |= {column: record[column] for column in columns}
        if timing := self.database.get(schema.timings, link.timing):
            measured["latency_ms"] = timing["ratio"] * self.reference_ms[timing["input"]]
        return measured

    def add_network(self, candidate: Candidate) -> None:
        self.database.add(schema.networks, candidate.architecture.digest, network=candidate.architecture.as_data())

    def add_profile(self, candidate: Candidate, link: Link, counts: Counts, timing: Timing) -> None:
        plan, add = self.plan, self.database.add
        size, classes = plan.screen.input(candidate), len(plan.source.classes)
        subject = {"architecture": link.architecture, "input": str(size), "classes": classes}
        add(schema.counts, link.counts, **subject, **asdict(counts))
        add(schema.timings, link.timing, **subject, **asdict(plan.bench), **asdict(timing))

    def add_training(self, candidate: Candidate, link: Link, trained: Trained) -> None:
        self._add_weights(link.training, trained.weights)
        self.database.add(
            schema.trainings,
            link.training,
            architecture=link.architecture,
            protocol=link.protocol,
            seed=self.plan.study.settings.seed,
            settings=self.plan.training_settings(candidate),
            **scores(np.array(trained.confusion))._asdict(),
            confusion=trained.confusion,
            losses=trained.losses,
            step_s=trained.step_s,
            scoring_s=trained.scoring_s,
        )

    def keep_weights(self, trainings: Iterable[str]) -> None:
        """Drops this study's other weights, and takes a copy of any of these that only another study holds."""
        wanted = set(trainings)
        held = self.database.find(schema.weights, "study", [self.plan.study.name], ["safetensors"])
        self.database.remove(schema.weights, (record["key"] for record in held if record["training"] not in wanted))
        for record in self.database.find(schema.weights, "training", wanted - {record["training"] for record in held}):
            self._add_weights(record["training"], record["safetensors"])

    def _add_weights(self, training: str, weights: bytes) -> None:
        study = self.plan.study.name
        self.database.add(
            schema.weights, content_key(study, training), training=training, study=study, safetensors=weights
        )
