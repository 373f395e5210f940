"""A study file, read and typed. Imports neither torch nor Optuna."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from lspsearch.config import files
from lspsearch.config.node import Node
from lspsearch.config.settings import Count, Giga, Milliseconds, Number, Positive, Seconds, Settings, Whole
from lspsearch.data.settings import DataSettings
from lspsearch.errors import UserError
from lspsearch.profiling.costs import ProfileSettings
from lspsearch.space.space import Space
from lspsearch.storage.design import MAX_SEEDS
from lspsearch.training.recipe import TrainingSettings

CONFIRMING_SHARE = 0.4
"""Of a search's budget in time, the most that is held back for the fresh seeds."""

Objective = Literal["miou", "latency_ms", "gflops", "params"]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
Seeds = Annotated[Whole, Field(ge=0, le=MAX_SEEDS)]


class Limits(Settings):
    params: Count | None = None
    gflops: Giga | None = None
    latency_ms: Milliseconds | None = None


class SearchSettings(Settings):
    sampler: Literal["cost-aware", "tpe", "nsga2", "gp", "random", "grid"] = "cost-aware"
    trials: Positive | None = None
    time: Seconds | None = None
    confirm: Seeds = 3


class AblationSettings(Settings):
    baseline: Any = None
    vary: Any = None
    design: Literal["grid", "one-at-a-time"] = "grid"
    variants: Any = None
    seeds: Seeds = 3
    margin: Annotated[Number, Field(gt=0, le=100)] = 1.0

    @field_validator("seeds")
    @classmethod
    def _enough(cls, seeds: int) -> int:
        if seeds in (1, 2):
            raise ValueError("must be 3 or more, to tell an effect from noise; or 0, to compare costs alone")
        return seeds


class StudySettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    space: Any = None
    data: DataSettings
    training: TrainingSettings = Field(default={}, validate_default=True)
    profile: ProfileSettings = Field(default_factory=ProfileSettings)
    objectives: Annotated[tuple[Objective, ...], Field(max_length=3)] = ("miou", "latency_ms")
    limits: Limits = Field(default_factory=Limits)
    baselines: Annotated[tuple[str, ...], Field(max_length=64)] = ()
    search: SearchSettings | None = None
    ablation: AblationSettings | None = None
    erf: bool = False
    seed: Seed = 0
    storage: str | None = None

    @field_validator("objectives")
    @classmethod
    def _with_miou_once(cls, objectives: tuple[str, ...]) -> tuple[str, ...]:
        if "miou" not in objectives or len(set(objectives)) < len(objectives):
            raise ValueError("must list miou and up to two of latency_ms, gflops and params, each once")
        return objectives


@dataclass(frozen=True)
class StudyFile:
    name: str
    root: Node
    settings: StudySettings
    space_assignments: Sequence[str]

    @classmethod
    def load(cls, study: str, assignments: Sequence[str] = (), to_run: bool = True) -> StudyFile:
        """One that is not to be run need only have its data."""
        path = files.locate(files.argument(study), "studies")
        into_space = [assignment for assignment in assignments if assignment.startswith("space.")]
        root = files.override(files.read(path), (a for a in assignments if a not in into_space))
        check_is_study(root)
        settings = root.parse(StudySettings)
        if to_run:
            _check_kind(settings, root)
        return cls(study_name(root, path.stem), root, settings, into_space)

    def with_root(self, root: Node) -> StudyFile:
        return replace(self, root=root, settings=root.parse(StudySettings))

    def space(self) -> Space:
        node = self.root.at("space")
        if isinstance(node.value, dict):
            return Space(files.override(node, self.space_assignments, "space."))
        return Space.load(node, self.space_assignments, "space.")


def _check_kind(settings: StudySettings, root: Node) -> None:
    if settings.space is None:
        raise root.at("space").error("is required")
    if settings.search and settings.ablation:
        raise root.at("ablation").error("a study is a search or an ablation. Remove one, or give --set search=")
    if not settings.ablation:
        if not settings.search:
            raise root.at("search").error("is required, or `ablation` in its place")
        return
    if settings.baselines:
        raise root.at("baselines").error("belongs to a search. Write `ablation.variants: {NAME: {space: PRESET}}`.")
    if settings.limits != Limits():
        raise root.at("limits").error("belongs to a search. An ablation trains every variant.")
    if len(settings.data.size) > 1:
        raise root.at("data", "size").error("is the baseline's size here. List others under `ablation.vary.data.size`.")


def check_is_study(root: Node) -> None:
    if root.at("network").value is not None:
        raise root.error("this is a space. A study file names it under `space`, beside `data` and `search`.")
    root.mapping(list(StudySettings.model_fields))


def study_name(root: Node, default: str) -> str:
    name = root.at("name").plain()
    return default if name is None else str(name)


def data_section(data: str, format: str | None, assignments: Sequence[str]) -> Node:
    """The `data` section of a study, or one made for a folder, without its size."""
    if Path(data).expanduser().is_dir() or not (Path(data).is_file() or data in files.shipped("studies")):
        root = files.argument("").holding({"data": Node({"path": files.argument(data)}, "", "data", Path())})
    else:
        root = files.read(files.locate(files.argument(data), "studies"))
    for assignment in assignments:
        if not assignment.startswith("data."):
            raise UserError("--set takes only data.* settings here, such as data.ignore=[0]")
    node = files.override(root, assignments).at("data")
    chosen = {"format": Node(format, "--format", "", Path())} if format else {}
    return node.holding({key: value for key, value in node.mapping().items() if key != "size"} | chosen)
