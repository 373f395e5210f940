"""What a database holds."""

from collections import Counter
from dataclasses import dataclass

from lspsearch.analysis.results import load
from lspsearch.storage.database import Database
from lspsearch.storage.location import Location
from lspsearch.storage.studies import StoredStudy, names


@dataclass(frozen=True)
class Summary:
    name: str
    kind: str
    trials: dict[str, int]
    """By state."""
    elapsed_s: float
    fingerprint: str
    size: list[str]
    steps: int
    timed_on: str


def summaries(location: Location) -> list[Summary]:
    with Database(location) as database:
        return [_summary(StoredStudy(database, name)) for name in names(database)]


def _summary(study: StoredStudy) -> Summary:
    kind, data, training, profile = (study.definition[key] for key in ("kind", "data", "training", "profile"))
    states = dict(Counter(row.state for row in load(study).trials))
    about = (data["fingerprint"], data["size"], training["steps"], profile["device_name"])
    return Summary(study.name, kind, states, study.elapsed_s, *about)
