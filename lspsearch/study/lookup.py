"""From the names that users type to stored studies and to networks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from lspsearch.config import files
from lspsearch.config.node import Node
from lspsearch.config.settings import ImageSize, Size, parse_size
from lspsearch.errors import UserError, no_such_trial, offer
from lspsearch.planning.config import StudyFile, check_is_study, study_name
from lspsearch.profiling.costs import ProfileSettings
from lspsearch.space.architecture import Architecture
from lspsearch.space.parameters import label
from lspsearch.space.space import Space

if TYPE_CHECKING:
    from lspsearch.storage.database import Database
    from lspsearch.storage.location import Location
    from lspsearch.storage.studies import StoredStudy

DEFAULT_INPUT, DEFAULT_CLASSES = Size(360, 480), 19


class Subject(NamedTuple):
    name: str
    architecture: Architecture
    classes: int
    size: Size


def whereabouts(study: str | None, assignments: Sequence[str]) -> tuple[str, Location]:
    """The stored name and database of a study file, a shipped study, or a study in the default database."""
    from lspsearch.storage.location import Location

    root = files.argument("").holding({})
    if study and (Path(study).is_file() or study in files.shipped("studies") or study.endswith((".yaml", ".yml"))):
        path = files.locate(files.argument(study), "studies")
        root, study = files.read(path), path.stem
    root = files.override(root, (a for a in assignments if not a.startswith("space.")))
    check_is_study(root)
    return study_name(root, study or ""), Location.parse(root.at("storage"))


def location(study: StudyFile) -> Location:
    from lspsearch.storage.location import Location

    return Location.parse(study.root.at("storage"))


@contextmanager
def existing(study: StudyFile) -> Iterator[Database | None]:
    """Its database, if that holds any results. Creates nothing."""
    from lspsearch.storage.database import Database, NoResults

    try:
        database = Database(location(study))
    except NoResults:
        yield None
    else:
        with database:
            yield database


def stored_definition(study: StudyFile, to_run: bool) -> dict[str, Any] | None:
    """If it has a completed trial. A database that is out of reach, or a study that is running, is refused at once."""
    from lspsearch.storage.studies import StoredStudy, names

    with existing(study) as database:
        if database and to_run:
            database.claim(study.name)
        if not database or study.name not in names(database):
            return None
        stored = StoredStudy(database, study.name)
        return stored.definition if stored.trials.numbers("COMPLETE") else None


@contextmanager
def stored_study(study: str, assignments: Sequence[str]) -> Iterator[StoredStudy]:
    name, place = whereabouts(study, assignments)
    from lspsearch.storage.database import Database
    from lspsearch.storage.studies import StoredStudy

    with Database(place) as database:
        yield StoredStudy(database, name)


def profile_request(
    networks: Sequence[str], sizes: Sequence[str], classes: int | None, assignments: Sequence[str]
) -> tuple[list[Subject], ProfileSettings, Node]:
    """Sorts --set by its key: `profile.*`, where trials are stored, a part of the network file, or a parameter."""

    def under(*keys: str) -> list[str]:
        return [a for a in assignments if section(a) in keys]

    settings, node = profile_section(assignments)
    if settings.input:
        raise node.at("input").error("is given with --input here")
    chosen = [input_size(size.strip()) for given in sizes for size in given.split(",")] or [None]
    if classes is not None:
        Node(classes, "--classes", "", Path()).convert(TypeAdapter[int](Annotated[int, Field(ge=1, le=4096)]))
    stored, edits = under("storage", "name"), under("network", "parameters")
    values = [a for a in assignments if a not in stored + edits + under("profile")]
    subjects = []
    for name in networks:
        if trial := trial_named(name, stored):
            if edits or values:
                raise UserError(
                    f"--set cannot change the trial {name}. Save it with `lspsearch show`, and edit that. How it is "
                    "timed goes under `profile.`, as in --set profile.threads=2."
                )
            subject = trial
        elif Path(name, "network.yaml").exists() or Path(name).suffix in (".onnx", ".safetensors"):
            raise UserError(
                f"{name} is no network's file. `train` and `export` each write one, ending in network.yaml."
            )
        else:
            space = Space.load(files.argument(name), edits)
            subject = Subject(name, _with_values(space, values), DEFAULT_CLASSES, DEFAULT_INPUT)
        subjects += [subject._replace(classes=classes or subject.classes, size=size or subject.size) for size in chosen]
    return subjects, settings, node


def profile_section(assignments: Sequence[str]) -> tuple[ProfileSettings, Node]:
    """From --set alone."""
    own = [assignment for assignment in assignments if section(assignment) == "profile"]
    node = files.override(files.argument("").holding({}), own).at("profile")
    return node.parse(ProfileSettings) if node.value is not None else ProfileSettings(), node


def section(assignment: str) -> str:
    return re.split("[.=]", assignment)[0].strip()


def input_size(given: str | None) -> Size | None:
    return Node(given, "--input", "", Path()).convert(TypeAdapter[Size](ImageSize)) if given else None


def yaml_of(name: str, assignments: Sequence[str]) -> str:
    if trial := trial_named(name, assignments):
        return trial.architecture.as_yaml()
    if assignments:
        raise UserError("a shipped file is shown as it is, so --set cannot change it. Save it, and edit the copy.")
    shipped = files.shipped("studies") | files.shipped("spaces")
    if name not in shipped:
        raise UserError(f"'{name}' is neither STUDY:NUMBER nor a shipped file. {offer(name, shipped)}")
    return shipped[name].read_text(encoding="utf-8")


def weights_of(study: StoredStudy, trial: int | str) -> bytes:
    from lspsearch.storage import schema

    links = {name: link for name, (link, _) in study.baselines.items()}
    links |= {variant.name: variant.link for variant in study.design.variants} if study.design else {}
    links |= {str(trial.number): trial.link for trial in study.trials.all()}
    if str(trial) not in links:
        raise no_such_trial(study.name, trial, links)
    found = study.database.find(schema.weights, "training", [links[str(trial)].training])
    if not found:
        raise UserError(
            f"'{study.name}' has no weights for {trial}. They are kept for the front, the baselines and the "
            "variants, unless the training failed or was reused from a study that had dropped them."
        )
    return found[0]["safetensors"]


def trial_named(name: str, assignments: Sequence[str]) -> Subject | None:
    match = re.fullmatch(r"(.+):(\d{1,9})", name)
    if not match or Path(name).is_file():
        return None
    from lspsearch.storage import schema

    with stored_study(match[1], assignments) as study:
        trials = {trial.number: trial for trial in study.trials.all()}
        if int(match[2]) not in trials:
            raise UserError(f"the study '{study.name}' has no trial {match[2]}; it has {len(trials)}, numbered from 0")
        link, definition = trials[int(match[2])].link, study.definition
        [record] = study.database.find(schema.networks, "key", [link.architecture])
    size = parse_size(definition["profile"]["input"] or link.size)
    return Subject(name, Architecture.model_validate(record["network"]), len(definition["data"]["classes"]), size)


def _with_values(space: Space, assignments: Sequence[str]) -> Architecture:
    values = {}
    for assignment in assignments:
        name, node = files.parse_assignment(assignment)
        parameters = space.parameters | space.dimensions
        if name not in parameters:
            raise node.error(f"is not a parameter of {space.root.place.rpartition(':')[0]}. {offer(name, parameters)}")
        if label(node) not in parameters[name].options:
            raise node.error(f"{label(node)} is not among its values. {offer('', parameters[name].options)}")
        values[name] = label(node)
    return space.draw(values).architecture
