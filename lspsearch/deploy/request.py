"""What `train` is asked for, read and checked. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from lspsearch.config import files
from lspsearch.config.node import Node
from lspsearch.config.settings import Seconds, Size
from lspsearch.errors import UserError
from lspsearch.planning.candidate import Candidate, check_crop, check_training
from lspsearch.planning.config import StudyFile
from lspsearch.space.resolve import Draw
from lspsearch.space.space import Space, check_reach
from lspsearch.study import lookup
from lspsearch.training.recipe import FULL_RECIPES

# What says where to train, or what the data allows, holds for any recipe.
_CARRIED = ("device", "precision", "flip")


@dataclass(frozen=True)
class Request:
    study: StudyFile
    candidate: Candidate
    seconds: float | None
    """For the steps to fill."""


def read(network: str, study: str, assignments: Sequence[str], time: str | None) -> Request:
    if foreign := [one for one in assignments if lookup.section(one) in ("space", "network", "parameters")]:
        raise UserError(
            f"--set {foreign[0].partition('=')[0]}: NETWORK is trained as it is. Save it, and edit the copy."
        )
    changes = [assignment for assignment in assignments if lookup.section(assignment) == "training"]
    others = [assignment for assignment in assignments if assignment not in changes]
    file = StudyFile.load(study, others, to_run=False)
    section = file.root.at("training")
    if file.settings.training.recipe not in FULL_RECIPES:
        carried = {key: node for key, node in (section.value or {}).items() if key in _CARRIED}
        section = section.holding(carried | {"recipe": section.holding("full")})
    file = file.with_root(files.override(file.root.holding(file.root.value | {"training": section}), changes))
    settings, section = file.settings, file.root.at("training")
    seconds = Node(time, "--time", "", Path()).convert(TypeAdapter[float](Seconds)) if time else None
    if seconds and section.at("steps").value is not None:
        raise section.at("steps").error("is set, and so is --time. Give one of them.")
    if settings.training.protocol == "trunk":
        raise section.at("protocol").error("a trunk belongs to a study. To start from earlier weights, give --init.")
    draw, own_size = _network(network, others)
    training, size = settings.training, _size(file, own_size)
    if training.crop is None:  # the default grows to what the network's widest convolution needs
        sides = zip(size, training.crop_for(size), strict=True)
        crop = Size(*(min(whole, max(side, -(-draw.reach.crop // 32) * 32)) for whole, side in sides))
        training = training.model_copy(update={"crop": crop})
    check_reach(draw.reach, check_crop(training, size, section.at("crop")))
    candidate = Candidate(draw.architecture, size, training, settings.seed, {}, {})
    check_training(candidate, candidate, section, network)
    return Request(file, candidate, seconds)


def _network(name: str, assignments: Sequence[str]) -> tuple[Draw, Size | None]:
    stored = [assignment for assignment in assignments if lookup.section(assignment) in ("name", "storage")]
    if trial := lookup.trial_named(name, stored):
        return Space(files.parse(trial.architecture.as_yaml(), name)).draw({}), trial.size
    return Space.load(files.argument(name)).draw({}), None


def _size(study: StudyFile, of_trial: Size | None) -> Size:
    """The one that will ship, unless --set gives another."""
    sizes, given = study.settings.data.size, study.root.at("data", "size").place == "--set"
    if study.settings.profile.input and not given:
        return study.settings.profile.input
    if len(sizes) == 1:
        return sizes[0]
    if not of_trial:
        raise UserError(f"the study has several sizes. Choose one, as in --set data.size={sizes[-1]}.")
    return of_trial
