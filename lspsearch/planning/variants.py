"""An `ablation` section as the networks and trainings that it asks for. Imports neither torch nor Optuna."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter

from lspsearch.config.node import Node
from lspsearch.config.settings import ImageSize, Size
from lspsearch.errors import UserError, offer
from lspsearch.planning.candidate import SIZE, Candidate, check_crop, check_training
from lspsearch.planning.config import Seed, StudyFile
from lspsearch.space.architecture import Architecture
from lspsearch.space.parameters import label, spell
from lspsearch.space.resolve import Overrun
from lspsearch.space.space import Space, Values, check_reach
from lspsearch.storage.design import BASELINE
from lspsearch.training.recipe import Recipe, TrainingSettings

MAX_CELLS = 256

_SETTINGS = [*(f"training.{name}" for name in Recipe.model_fields), SIZE, "space", "seed"]

Changes = dict[str, Node]


@dataclass(frozen=True)
class Cell:
    name: str
    """Leaves out the changes that have no effect."""
    spelled: str
    """As the file asks for it."""
    levels: Values
    """Its place in the grid, or its level of the one factor that it varies."""
    candidate: Candidate


class Variants:
    """Making one checks every cell. The baseline comes first, and cells that are identical are all still there."""

    def __init__(self, study: StudyFile) -> None:
        self.study, self.space, node = study, study.space(), study.root.at("ablation")
        self.illegal: list[str] = []
        self.baseline = self._changes(node.at("baseline"), list(self.space.parameters | self.space.dimensions))
        self.base = self._candidate({})
        named = _named(node.at("variants"))
        self.cells = [Cell(BASELINE, BASELINE, {}, self.base), *self._varied(node, len(named))]
        for name, variant in named.items():
            if any(name == cell.name for cell in self.cells):
                raise variant.error("that name is taken by the baseline or by a cell of `vary`")
            own = _space(variant.at("space")) if variant.at("space").value else self.space
            changes = self._changes(variant, [*own.parameters | own.dimensions, *_SETTINGS])
            self.cells.append(Cell(name, name, {}, self._candidate(changes)))
        for cell in self.cells:
            check_training(cell.candidate, self.base, study.root.at("training"), f"'{cell.name}'")

    @property
    def architectures(self) -> list[Architecture]:
        return [cell.candidate.architecture for cell in self.cells]

    def _varied(self, node: Node, named: int) -> Iterator[Cell]:
        known = [*self.space.parameters | self.space.dimensions, *_SETTINGS]
        factors = {name: _levels(levels) for name, levels in self._changes(node.at("vary"), known).items()}
        grid = node.at("design").value != "one-at-a-time" and len(factors) > 1
        count = (math.prod if grid else sum)(len(levels) for levels in factors.values())
        if not count + named:
            raise node.error("needs `vary`, `variants` or both")
        if count + named > MAX_CELLS:
            raise node.error(f"has {count + named:,} cells, and the limit is {MAX_CELLS}")
        singles = [{name: level} for name, levels in factors.items() for level in levels]
        crossed = (dict(zip(factors, levels, strict=True)) for levels in itertools.product(*factors.values()))
        mistakes: dict[int, UserError] = {}
        legal: set[int] = set()
        for changes in crossed if grid else singles:
            levels = {name: label(level) for name, level in changes.items()}
            try:
                candidate = self._candidate(changes)
            except UserError as error:
                self.illegal.append(f"{_spelled(levels)} is left out: {error}")
                mistakes |= {} if isinstance(error, Overrun) else dict.fromkeys(map(id, changes.values()), error)
                continue
            used = {*candidate.parameters, *(name.partition("@")[0] for name in candidate.parameters)}
            legal |= {id(level) for name, level in changes.items() if name in used}
            name = _spelled({name: level for name, level in levels.items() if name in used})
            yield Cell(name, _spelled(levels), levels, candidate)
        # Some combinations may be illegal. A level that is legal in none is a slip, such as an even kernel.
        for level, mistake in mistakes.items():
            if level not in legal:
                raise mistake

    def _changes(self, node: Node, known: list[str]) -> Changes:
        """`training: {lr: ...}`, which is what --set writes, is read as `training.lr`."""
        changes: Changes = {}
        for key, child in _given(node).items():
            nested = key not in known and isinstance(child.value, dict)
            changes |= {f"{key}.{inner}": value for inner, value in child.mapping().items()} if nested else {key: child}
        for key, child in changes.items():
            if key not in known:
                raise child.error(f"cannot be changed here. {_hint(key, known)}")
        return changes

    def _candidate(self, changes: Changes) -> Candidate:
        settings, root = self.study.settings, self.study.root
        space = self.space
        if "space" in changes and "space" not in space.parameters:
            space = _space(changes["space"])
        values = {k: v for k, v in (self.baseline | changes).items() if k.partition("@")[0] in space.parameters}
        others = {key: node for key, node in changes.items() if key not in values and key in _SETTINGS}
        section = root.at("training")
        recipe = {key.removeprefix("training."): node for key, node in others.items() if key.startswith("training.")}
        section = section.holding((section.value or {}) | recipe)
        training = section.parse(TrainingSettings)
        size = others[SIZE].convert(TypeAdapter[Size](ImageSize)) if SIZE in others else settings.data.size[0]
        seed = others["seed"].convert(TypeAdapter[int](Seed)) if "seed" in others else settings.seed
        draw = space.draw_any(values)
        check_reach(draw.reach, check_crop(training, size, section.at("crop")))
        parameters = draw.parameters | {key: label(node) for key, node in others.items()}
        return Candidate(draw.architecture, size, training, seed, parameters, parameters)


def _given(node: Node) -> Changes:
    return {} if node.value is None else node.mapping()


def _named(node: Node) -> Changes:
    """An empty variant is most often a slip of indentation. With --set, it is how one is removed."""
    given = _given(node)
    for name, variant in (node.value or {}).items():
        if not variant.value and variant.place != "--set":
            raise variant.error("changes nothing. Write its changes after it, as in {kernel: 5}.")
        if name.isdecimal() or not name.strip():
            raise variant.error("a variant's name needs a letter, to tell it from a trial's number")
    return given


def _space(node: Node) -> Space:
    return Space(node) if isinstance(node.value, dict) else Space.load(node)


def _hint(key: str, known: list[str]) -> str:
    if f"training.{key}" in known:
        return f"Did you mean 'training.{key}'?"
    if key in _SETTINGS or key.removeprefix("training.") in TrainingSettings.model_fields:
        return "Set it for the whole study, outside `ablation`."
    if key.partition("@")[0] in known:
        return "Only a parameter with `per_block: true` can differ by block, and only in the blocks that use it."
    return offer(key, known)


def _levels(node: Node) -> list[Node]:
    levels = node.sequence()
    seen = set()
    for level in levels:
        if label(level) in seen:
            raise level.error(f"repeated level {label(level)}")
        seen.add(label(level))
    return levels


def _spelled(levels: Values) -> str:
    return " ".join(f"{name}={spell(level)}" for name, level in levels.items())
