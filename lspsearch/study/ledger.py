"""Stores what workers return, and finds what has already been paid for."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

import numpy as np
from optuna.distributions import BaseDistribution

from lspsearch.config.settings import Size
from lspsearch.data import samples
from lspsearch.keys import content_key
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.plan import Plan
from lspsearch.profiling.costs import Bench, Counts, Timing
from lspsearch.reporting import artifacts
from lspsearch.space.parameters import Label
from lspsearch.storage import schema
from lspsearch.storage.database import Database
from lspsearch.storage.link import Link
from lspsearch.storage.studies import StoredStudy
from lspsearch.training.metrics import scores
from lspsearch.training.recipe import Trained

_NO_STUDY = ""


def add_costs(
    database: Database, link: Link, size: Size, classes: int, bench: Bench, counts: Counts, timing: Timing
) -> None:
    subject = {"architecture": link.architecture, "input": str(size), "classes": classes}
    with database.writing():
        database.add(schema.counts, link.counts, **subject, **asdict(counts))
        database.add(schema.timings, link.timing, **subject, **asdict(bench), **asdict(timing))


class Ledger:
    def __init__(self, plan: Plan, database: Database, reference_ms: dict[str, float] | None = None) -> None:
        """Without `reference_ms` it serves no stored study, so it knows no latency and keeps no weights but trunks."""
        self.plan, self.database, self.reference_ms = plan, database, reference_ms

    def measured(self, link: Link) -> dict[str, float]:
        """Whatever is stored of a network's costs and score."""
        measured: dict[str, float] = {}
        for table, key, columns in (
            (schema.counts, link.counts, ("params", "gflops", "receptive_field")),
            (schema.trainings, link.training, ("miou", "pixel_accuracy")),
        ):
            if record := self.database.get(table, key):
                measured |= {column: record[column] for column in columns}
        if self.reference_ms and (timing := self.database.get(schema.timings, link.timing)):
            measured["latency_ms"] = timing["ratio"] * self.reference_ms[timing["input"]]
        return measured

    def add_network(self, candidate: Candidate) -> None:
        self.database.add(schema.networks, candidate.architecture.digest, network=candidate.architecture.as_data())

    def begin(
        self,
        study: StoredStudy,
        candidate: Candidate,
        shown: Mapping[str, Label],
        ranges: Mapping[str, BaseDistribution],
    ) -> int:
        """Adds a running trial, of whose parameters the dashboard gets those `shown`. Returns its number."""
        with self.database.writing():
            self.add_network(candidate)
            number = study.trials.begin(shown, ranges, candidate.choices, self.plan.link(candidate))
            study.trials.update(
                number, "RUNNING", files=artifacts.of_network(f"trial {number}", candidate.architecture)
            )
        return number

    def predictions(self, link: Link) -> dict[str, bytes]:
        """As a file for the dashboard."""
        keys = (*schema.sample_keys(self.plan.source.fingerprint, link.size), link.training)
        found = self.database.pictures(keys)
        return {"predictions.jpg": artifacts.of_predictions(*(found[key] for key in keys))}

    def add_samples(self) -> None:
        for size, cache in self.plan.caches.items():
            keys = schema.sample_keys(self.plan.source.fingerprint, str(size))
            for key, picture in zip(keys, (samples.images, samples.truth), strict=True):
                if not self.database.get(schema.pictures, key):
                    self.database.add(schema.pictures, key, png=picture(cache))

    def add_profile(self, candidate: Candidate, link: Link, counts: Counts, timing: Timing) -> None:
        plan = self.plan
        add_costs(self.database, link, plan.input(candidate), len(plan.source.classes), plan.bench, counts, timing)

    def add_training(self, candidate: Candidate, trained: Trained) -> None:
        with self.database.writing():
            self._add_scores(candidate, trained)
            if self.reference_ms:
                self._add_weights(self.plan.study.name, self.plan.link(candidate).training, trained.weights)

    def add_trunk(self, fork: Candidate, trained: Trained) -> None:
        """A trunk's weights belong to no study and are never dropped, so that later variants start from the same."""
        trunk = self.plan.trunk(fork)
        assert trunk
        with self.database.writing():
            self._add_scores(trunk, trained)
            self._add_weights(_NO_STUDY, self.plan.link(trunk).training, trained.weights)

    def trunk_weights(self, link: Link) -> bytes | None:
        record = self.database.get(schema.weights, content_key(_NO_STUDY, link.training))
        return record["safetensors"] if record else None

    def keep_weights(self, trainings: Iterable[str]) -> None:
        """Drops this study's other weights, and takes a copy of any of these that only another study holds."""
        wanted, study = set(trainings), self.plan.study.name
        held = self.database.find(schema.weights, "study", [study], ["safetensors"])
        self.database.remove(schema.weights, (record["key"] for record in held if record["training"] not in wanted))
        for record in self.database.find(schema.weights, "training", wanted - {record["training"] for record in held}):
            self._add_weights(study, record["training"], record["safetensors"])

    def spare_weights(self) -> None:
        """Those under a new study's name are of one that was deleted or renamed, and this one must not drop them."""
        for held in self.database.find(schema.weights, "study", [self.plan.study.name], ["safetensors"]):
            [record] = self.database.find(schema.weights, "key", [held["key"]])
            self._add_weights(_NO_STUDY, record["training"], record["safetensors"])
            self.database.remove(schema.weights, [record["key"]])

    def _add_scores(self, candidate: Candidate, trained: Trained) -> None:
        link = self.plan.link(candidate)
        self.add_network(candidate)
        self.database.add(schema.pictures, link.training, png=trained.predictions)
        self.database.add(
            schema.trainings,
            link.training,
            architecture=link.architecture,
            protocol=link.protocol,
            seed=candidate.seed,
            settings=self.plan.training_settings(candidate),
            **scores(np.array(trained.confusion))._asdict(),
            confusion=trained.confusion,
            losses=trained.losses,
            step_s=trained.step_s,
            scoring_s=trained.scoring_s,
        )

    def _add_weights(self, study: str, training: str, weights: bytes) -> None:
        self.database.add(
            schema.weights, content_key(study, training), training=training, study=study, safetensors=weights
        )
