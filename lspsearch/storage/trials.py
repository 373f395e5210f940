"""A study's trials in Optuna's tables. They are read by plain SQL, since Optuna's objects take ten times as long."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import String, cast, column, select, table

from lspsearch.storage.database import Database
from lspsearch.storage.link import Link

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

OURS = "lspsearch"
"""The name of our attribute, on a study and on a trial."""
UNFINISHED = ("RUNNING", "WAITING")

_trials = table("trials", *map(column, ("trial_id", "study_id", "number", "state")))
_user, _system = (
    table(f"trial_{kind}_attributes", *map(column, ("trial_id", "key", "value_json"))) for kind in ("user", "system")
)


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


class Trials:
    def __init__(self, database: Database, study_id: int) -> None:
        self._database, self._id = database, study_id
        self._own = _trials.c.study_id == study_id

    def all(self) -> list[StoredTrial]:
        """States are read first, so that a trial which ends meanwhile is not seen without its figures."""
        query = select(_trials.c.number, _trials.c.state, _system.c.value_json).order_by(_trials.c.number)
        ours = self._database.rows(
            query.where(self._own, _system.c.trial_id == _trials.c.trial_id, _system.c.key == OURS)
        )
        query = select(_trials.c.number, _user.c.key, _user.c.value_json)
        rows = self._database.rows(query.where(self._own, _user.c.trial_id == _trials.c.trial_id))
        attributes: dict[int, dict[str, Any]] = defaultdict(dict)
        for (number, key, _), value in zip(rows, _values(rows), strict=True):
            attributes[number][key] = value
        found = []
        for (number, state, _), notes in zip(ours, _values(ours), strict=True):
            if state not in UNFINISHED and not (own := attributes[number]).keys() & {"miou", "cause"}:
                state, own["cause"] = "FAIL", "was ended in the dashboard"
            link = Link(**notes["link"])
            found.append(StoredTrial(number, state, notes["parameters"], notes["choices"], link, attributes[number]))
        return found

    def numbers(self, state: str) -> list[int]:
        query = select(_trials.c.number).where(self._own, cast(_trials.c.state, String) == state)  # it is an enum
        return [number for (number,) in self._database.rows(query.order_by(_trials.c.number))]

    def distributions(self, number: int) -> dict[str, BaseDistribution]:
        return self._database.optuna.get_trial(self._trial_id(number)).distributions

    def begin(
        self, parameters: Mapping[str, Any], distributions: Mapping[str, BaseDistribution], choices: object, link: Link
    ) -> int:
        """Adds a running trial, and returns its number."""
        import optuna

        notes: Any = {"parameters": dict(parameters), "choices": choices, "link": asdict(link)}
        template = optuna.create_trial(
            state=optuna.trial.TrialState.RUNNING,
            params=dict(parameters),
            distributions={name: distributions[name] for name in parameters},
            user_attrs={"architecture": link.architecture},
            system_attrs={OURS: notes},
        )
        storage = self._database.optuna
        with self._database.writing():
            try:
                return storage.get_trial_number_from_id(storage.create_new_trial(self._id, template))
            except optuna.exceptions.StorageInternalError as error:
                # Optuna has tried again in the transaction that the failure ended, and tells only of that.
                raise self._database.last_error or error  # noqa: B904  # `from` would drop the driver's own error

    def update(
        self,
        number: int,
        state: str,
        attributes: Mapping[str, Any] = {},
        values: Sequence[float] | None = None,
        files: Mapping[str, bytes] = {},
    ) -> None:
        """`files` are for the dashboard to show."""
        from optuna.exceptions import UpdateFinishedTrialError
        from optuna.trial import TrialState

        storage = self._database.optuna
        # The dashboard has a button that ends a running trial.
        with suppress(UpdateFinishedTrialError), self._database.writing():
            trial_id = self._trial_id(number)
            for key, value in attributes.items():
                storage.set_trial_user_attr(trial_id, key, value)
            if files:
                self._attach(trial_id, files)
            storage.set_trial_state_values(trial_id, TrialState[state], values)

    def _attach(self, trial_id: int, files: Mapping[str, bytes]) -> None:
        from optuna.artifacts import FileSystemArtifactStore, upload_artifact

        storage, folder = self._database.optuna, self._database.location.artifacts
        trial = storage.get_trial(trial_id)
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for filename, content in files.items():
                (path := Path(scratch, filename)).write_bytes(content)
                upload_artifact(
                    artifact_store=FileSystemArtifactStore(folder),
                    file_path=str(path),
                    study_or_trial=trial,
                    storage=storage,
                    mimetype="text/plain" if path.suffix == ".yaml" else None,
                )

    def _trial_id(self, number: int) -> int:
        return self._database.optuna.get_trial_id_from_study_id_trial_number(self._id, number)


def _values(rows: Sequence[Any]) -> list[Any]:
    """The JSON in their last column. One call for all is several times quicker than one for each."""
    return json.loads(f"[{','.join(row[-1] for row in rows)}]")
