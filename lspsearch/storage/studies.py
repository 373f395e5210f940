"""A study as Optuna stores it, with our notes on it: its definition, and the keys that lead to our tables."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import column, select, table

from lspsearch.errors import UserError, offer
from lspsearch.storage.database import Database
from lspsearch.storage.design import Design
from lspsearch.storage.link import Link
from lspsearch.storage.trials import OURS, Trials

_PARTS = f"{OURS}:parts"
_studies = table("studies", column("study_id"), column("study_name"))
_attributes = table("study_user_attributes", *map(column, ("study_id", "key", "value_json")))
_ours = (_attributes.c.study_id == _studies.c.study_id) & (_attributes.c.key == OURS)


class StoredStudy:
    def __init__(self, database: Database, name: str) -> None:
        query = select(_studies.c.study_id, _attributes.c.value_json).where(_ours, _studies.c.study_name == name)
        if not (found := database.rows(query)):
            raise UserError(f"{database.location} has no study named '{name}'. {offer(name, names(database))}")
        self.database, self.name, self._id = database, name, found[0][0]
        self._notes: dict[str, Any] = json.loads(found[0][1])
        self.trials = Trials(database, self._id)

    @classmethod
    def create(cls, database: Database, name: str, definition: dict[str, Any], note: str) -> StoredStudy:
        """Replaces a study of ours that has the name. The note is Markdown, for the dashboard."""
        import optuna
        from optuna_dashboard import save_note

        storage, objectives = database.optuna, definition["objectives"]
        notes = {"definition": definition, "reference_ms": {}, "elapsed_s": 0.0, "baselines": {}, "remarks": []}
        with database.writing():
            for (study_id,) in database.rows(select(_studies.c.study_id).where(_studies.c.study_name == name)):
                if name not in names(database):
                    raise UserError(
                        f"{database.location} has another program's study named '{name}'. Choose another name."
                    )
                storage.delete_study(study_id)
            study = optuna.create_study(storage=storage, study_name=name, directions=directions(objectives))
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                study.set_metric_names(objectives)
            study.set_user_attr("protocol", definition["training"]["protocol"])
            save_note(study, note)
            study.set_user_attr(OURS, notes)  # the dashboard drops system attributes when it renames a study
        return cls(database, name)

    @property
    def definition(self) -> dict[str, Any]:
        """Everything that must stay the same for the study's results to be comparable."""
        return self._notes["definition"]

    @property
    def reference_ms(self) -> dict[str, float]:
        """For each input size, what turns a timing's ratio into milliseconds. Fixed for the study's life."""
        return self._notes["reference_ms"]

    @property
    def elapsed_s(self) -> float:
        return self._notes["elapsed_s"]

    @property
    def baselines(self) -> dict[str, tuple[Link, str | None]]:
        """Each baseline's link, and the cause if it failed."""
        return {name: (Link(**entry["link"]), entry["cause"]) for name, entry in self._notes["baselines"].items()}

    @property
    def remarks(self) -> list[str]:
        """How the data was read, and what was left out."""
        return self._notes["remarks"]

    @property
    def design(self) -> Design | None:
        """None for a search."""
        stored = self._notes.get("design")
        return TypeAdapter(Design).validate_python(stored) if stored else None

    @property
    def finalists(self) -> list[int]:
        """The trials that were on the front when a run of the search ended."""
        return self._notes.get("finalists", [])

    @property
    def fresh_seeds(self) -> range:
        """Those on which the finalists and the baselines are trained again."""
        return range(self.definition["seed"] + 1, self.definition["seed"] + 1 + self._notes.get("confirm", 0))

    @property
    def failures(self) -> dict[str, str]:
        """By the key of its first training, why an ablation's variant or a fresh seed failed in the latest run."""
        return self._notes.get("failures", {})

    @property
    def origin(self) -> dict[str, Any]:
        """Of the latest run: its study file under `study`, and its machine and versions under `environment`."""
        return self._notes.get("origin", {})

    @property
    def fields(self) -> dict[str, dict[str, Any]]:
        """The figures of each effective receptive field, by the key of its picture."""
        return self._notes.get("fields", {})

    def part_shares(self) -> dict[str, float]:
        """The times from which latency is predicted. They are apart from the notes, which are written often."""
        return self.database.optuna.get_study_system_attrs(self._id).get(_PARTS, {})

    def set_part_shares(self, shares: dict[str, float]) -> None:
        with self.database.writing():
            self.database.optuna.set_study_system_attr(self._id, _PARTS, shares)

    def start(self, remarks: list[str], reference_ms: dict[str, float], origin: dict[str, Any]) -> None:
        """Begins a run, which tries the last one's failures again and may have new input sizes."""
        self._note(remarks=remarks, failures={}, reference_ms=reference_ms | self.reference_ms, origin=origin)

    def set_fields(self, fields: dict[str, dict[str, Any]]) -> None:
        self._note(fields=fields)

    def set_design(self, design: Design) -> None:
        self._note(design=asdict(design))

    def set_confirmation(self, finalists: list[int], seeds: int) -> None:
        self._note(finalists=finalists, confirm=seeds)

    def add_failure(self, first_training: str, seed: int, cause: str) -> None:
        self.set_failures(self.failures | {first_training: f"on seed {seed}: {cause}"})

    def set_failures(self, failures: dict[str, str]) -> None:
        self._note(failures=failures)

    def set_elapsed(self, seconds: float) -> None:
        self._note(elapsed_s=seconds)

    def set_baselines(self, baselines: Mapping[str, tuple[Link, str | None]]) -> None:
        self._note(
            baselines={name: {"link": asdict(link), "cause": cause} for name, (link, cause) in baselines.items()}
        )

    def _note(self, **changes: Any) -> None:
        with self.database.writing():
            self.database.optuna.set_study_user_attr(self._id, OURS, self._notes | changes)
        self._notes |= changes


def names(database: Database) -> list[str]:
    return [name for (name,) in database.rows(select(_studies.c.study_name).where(_ours).order_by(_studies.c.study_id))]


def directions(objectives: Sequence[str]) -> list[Literal["minimize", "maximize"]]:
    return ["maximize" if objective == "miou" else "minimize" for objective in objectives]
