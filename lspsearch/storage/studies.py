"""A study as Optuna stores it: its definition, its trials, and the keys that lead from them to our tables."""

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna.artifacts import FileSystemArtifactStore, upload_artifact
from optuna.distributions import BaseDistribution
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import TrialState
from pydantic import TypeAdapter

from lspsearch.errors import UserError, offer
from lspsearch.storage.database import Database
from lspsearch.storage.design import Design
from lspsearch.storage.link import Link

_ATTRIBUTE = "lspsearch"


@dataclass(frozen=True)
class StoredTrial:
    number: int
    state: str
    parameters: dict[str, Any]
    """Those that had an effect."""
    choices: dict[str, Any]
    """All that the sampler chose."""
    link: Link
    attributes: dict[str, Any]
    distributions: dict[str, BaseDistribution]


class StoredStudy:
    def __init__(self, database: Database, name: str) -> None:
        if name not in (stored := names(database)):
            raise UserError(f"{database.location} has no study named '{name}'. {offer(name, stored)}")
        self.database = database
        self.name = name
        self._storage = database.optuna
        self._id = self._storage.get_study_id_from_name(name)
        self._notes: dict[str, Any] = self._storage.get_study_user_attrs(self._id)[_ATTRIBUTE]

    @classmethod
    def create(cls, database: Database, name: str, definition: dict[str, Any], note: str) -> "StoredStudy":
        """Replaces a study of that name if it has no completed trial. The note is Markdown, for the dashboard."""
        from optuna_dashboard import save_note  # which commands that only read should not wait for

        storage, objectives = database.optuna, definition["objectives"]
        if name in optuna.get_all_study_names(storage):
            study_id = storage.get_study_id_from_name(name)
            if storage.get_n_trials(study_id, TrialState.COMPLETE):
                raise UserError(f"{database.location} has another program's study named '{name}'. Choose another name.")
            storage.delete_study(study_id)
        study = optuna.create_study(storage=storage, study_name=name, directions=directions(objectives))
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            study.set_metric_names(objectives)
        study.set_user_attr("protocol", definition["training"]["protocol"])
        save_note(study, note)
        notes: Any = {
            "definition": definition,
            "reference_ms": {},
            "elapsed_s": 0.0,
            "baselines": {},
            "remarks": [],
        }
        study.set_user_attr(_ATTRIBUTE, notes)  # the dashboard drops system attributes when it renames a study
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

    def trials(self) -> list[StoredTrial]:
        return [
            StoredTrial(
                t.number, t.state.name, t.params, ours["choices"], Link(**ours["link"]), t.user_attrs, t.distributions
            )
            for t in self._storage.get_all_trials(self._id, deepcopy=False)
            if (ours := t.system_attrs.get(_ATTRIBUTE))
        ]

    def begin(
        self, parameters: Mapping[str, Any], distributions: Mapping[str, BaseDistribution], choices: object, link: Link
    ) -> int:
        """Adds a running trial in one transaction, so that a kill cannot leave half of one. Returns its number."""
        template = optuna.create_trial(
            state=TrialState.RUNNING,
            params=dict(parameters),
            distributions={name: distributions[name] for name in parameters},
            user_attrs={"architecture": link.architecture},
            system_attrs={_ATTRIBUTE: {"choices": choices, "link": asdict(link)}},
        )
        return self._storage.get_trial_number_from_id(self._storage.create_new_trial(self._id, template))

    def attach(self, number: int, filename: str, content: bytes) -> None:
        """Gives a running trial a file for the dashboard to show."""
        folder = self.database.location.artifacts
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch, suppress(UpdateFinishedTrialError):
            path = Path(scratch, filename)
            path.write_bytes(content)
            upload_artifact(
                artifact_store=FileSystemArtifactStore(folder),
                file_path=str(path),
                study_or_trial=self._storage.get_trial(self._trial_id(number)),
                storage=self._storage,
                mimetype="text/plain" if path.suffix == ".yaml" else None,
            )

    def set_state(
        self, number: int, state: str, attributes: Mapping[str, Any] = {}, values: Sequence[float] | None = None
    ) -> None:
        trial_id = self._trial_id(number)
        with suppress(UpdateFinishedTrialError):  # the dashboard has a button that ends a running trial
            for key, value in attributes.items():
                self._storage.set_trial_user_attr(trial_id, key, value)
            self._storage.set_trial_state_values(trial_id, TrialState[state], values)

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)

    def _note(self, **changes: Any) -> None:
        self._notes = self._notes | changes
        self._storage.set_study_user_attr(self._id, _ATTRIBUTE, self._notes)


def names(database: Database) -> list[str]:
    return [study.study_name for study in database.optuna.get_all_studies() if _ATTRIBUTE in study.user_attrs]


def directions(objectives: Sequence[str]) -> list[Literal["minimize", "maximize"]]:
    return ["maximize" if objective == "miou" else "minimize" for objective in objectives]
