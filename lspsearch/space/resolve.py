"""From a `network` section and a value for each parameter to an Architecture."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from lspsearch.config.node import Node
from lspsearch.config.settings import Positive, SettingError, Settings, Share, Whole
from lspsearch.errors import UserError, offer
from lspsearch.space import custom
from lspsearch.space.architecture import Architecture, Stage
from lspsearch.space.blocks import (
    BLOCKS,
    HEADS,
    AnyBlock,
    AnyHead,
    Block,
    Custom,
    Lsp,
    MultiScaleHead,
    Stem,
    Stride,
    Window,
)
from lspsearch.space.parameters import Label, Parameter, reference

MAX_BLOCKS = 256


REPEAT: TypeAdapter[int] = TypeAdapter(Annotated[Whole, Field(ge=0, le=MAX_BLOCKS)])
_POSITIVE: TypeAdapter[int] = TypeAdapter(Positive)
_SHARE: TypeAdapter[float] = TypeAdapter(Share)
_STRIDE: TypeAdapter[int] = TypeAdapter(Stride)
_FLAG = TypeAdapter(bool)


class Overrun(UserError):
    """A replacement window that does not fit its stage. A search passes over such draws."""


class Reach(NamedTuple):
    """The side of the smallest crop at which every tap of a convolution can meet a real pixel."""

    crop: int
    window: Window
    stride: int
    node: Node


@dataclass(frozen=True)
class Draw:
    architecture: Architecture
    parameters: dict[str, Label]
    """Only those that had an effect."""
    reach: Reach
    """Of the convolution that needs the largest crop."""


@cache
def _fields(kind: type[Settings]) -> dict[str, object]:
    return dict(kind.model_fields)


def per_block_name(name: str, stage: int, block: int) -> str:
    return f"{name}@{stage}.{block}"


class Resolver:
    """Makes one draw. A parameter is looked up only when it matters, which tells those with an effect."""

    def __init__(
        self, parameters: Mapping[str, Parameter], values: Mapping[str, Label], parsed: dict[object, Any]
    ) -> None:
        """`parsed` may be shared by all draws from one network section and these parameters."""
        self.parameters, self.values, self.parsed = parameters, values, parsed
        self.used: dict[str, Label] = {}
        self.reach: Reach | None = None
        self.position: tuple[int, int] | None = None
        self.blocks = 0
        self.stride = 1

    def draw(self, network: Node) -> Draw:
        given = network.mapping(("stem", "stages", "attention", "head"), required=("stages", "head"))
        stem_node = self._filled(given.get("stem", network.at("stem").holding({})))
        stem = stem_node.parse(Stem)
        self._advance(stem.windows(), stem_node)
        self.width, self.before = stem.width, stem_node
        stages = [
            self._stage(n, self._value(node)) for n, node in enumerate(self._value(given["stages"]).sequence(), 1)
        ]
        architecture = Architecture(
            stem=stem,
            stages=tuple(stage for stage in stages if stage.blocks),
            attention="attention" in given and self._value(given["attention"]).convert(_FLAG),
            head=self._head(self._value(given["head"])),
        )
        assert self.reach
        return Draw(architecture, self.used, self.reach)

    def _value(self, node: Node) -> Node:
        """The node itself, or the drawn value of the parameter that it names."""
        name = reference(node)
        if name is None:
            return node
        parameter = self.parameters[name]
        fallback = self.values.get(name, parameter.default)
        if parameter.per_block:
            if self.position is None:
                raise node.error(f"${name} is drawn per block, so it can stand only for a setting of a block")
            name = per_block_name(name, *self.position)
        self.used[name] = self.values.get(name, fallback)
        return parameter.options[self.used[name]]

    def _filled(self, node: Node) -> Node:
        node = self._value(node)
        if isinstance(node.value, dict):
            return node.holding({key: self._filled(child) for key, child in node.value.items()})
        if isinstance(node.value, list):
            return node.holding([self._filled(child) for child in node.value])
        return node

    def _stage(self, number: int, node: Node) -> Stage:
        given = node.mapping(("width", "blocks", "replace"), required=("blocks",))
        entries: list[Node] = []
        for entry in map(self._value, self._value(given["blocks"]).sequence()):
            settings = self._checked_keys(entry, BLOCKS, "repeat")
            repeat = self._value(settings.pop("repeat")).convert(REPEAT) if "repeat" in settings else 1
            entries += [entry.holding(settings)] * repeat
            self.blocks += repeat
            if self.blocks > MAX_BLOCKS:
                raise entry.error(f"the network has more blocks than the limit of {MAX_BLOCKS}")
        replaced = self._window(number, entries, self._value(given["replace"])) if "replace" in given else []
        other = self._value(given["replace"]).at("with") if replaced else node
        blocks, last = [], None
        for index, listed in enumerate(entries):
            self.position = (number, index + 1)
            new = self._value(other) if index in replaced else None
            if last != (last := (id(listed), id(new))):  # once for a run of repeats
                entry = self._completed(listed, new, given.get("width"))
            blocks.append(self._block(entry))
        self.position = None
        return Stage(blocks=tuple(blocks))

    def _completed(self, entry: Node, replacement: Node | None, stage_width: Node | None) -> Node:
        if replacement:
            kept = {"width": entry.value["width"]} if "width" in entry.value else {}
            entry = replacement.holding(kept | self._checked_keys(replacement, BLOCKS))
        return entry.holding({"width": stage_width} | entry.value) if stage_width else entry

    def _window(self, stage: int, entries: list[Node], node: Node) -> list[int]:
        """The indices of the blocks to replace."""
        given = node.mapping(("ratio", "length", "start", "with"), required=("with",))
        if ("ratio" in given) == ("length" in given):
            raise node.error("give either ratio or length")
        eligible = []
        for index, entry in enumerate(entries):
            self.position = (stage, index + 1)
            if "stride" not in entry.value or self._value(entry.value["stride"]).convert(_STRIDE) == 1:
                eligible.append(index)
        self.position = None
        if not eligible and "ratio" in given:
            return []
        if "length" in given:
            length = self._value(given["length"]).convert(REPEAT)
        else:
            length = math.floor(round(self._value(given["ratio"]).convert(_SHARE) * len(eligible), 9) + 0.5)
        if length == 0:
            return []
        start = self._value(given["start"]).convert(_POSITIVE) if "start" in given else len(eligible) - length + 1
        if start < 1 or start + length - 1 > len(eligible):
            window = f"a window of {length} blocks" + (f" from block {start}" if "start" in given else "")
            raise Overrun(*node.error(f"{window} overruns the stage's {len(eligible)} stride-1 blocks").args)
        return eligible[start - 1 : start - 1 + length]

    def _checked_keys(self, node: Node, table: Mapping[str, type[Settings]], *extra: str) -> dict[str, Node]:
        """The settings of a block or head. Where `type` is a parameter, they may belong to any of its choices."""
        if (key := (id(node), id(table), *extra)) not in self.parsed:
            self.parsed[key] = node.mapping([*self._valid_keys(node, table), *extra])
        return dict(self.parsed[key])

    def _valid_keys(self, node: Node, table: Mapping[str, type[Settings]]) -> dict[str, object]:
        kind = node.mapping().get("type")
        if kind is None:
            raise node.at("type").error(f"is required. Valid choices: {', '.join(table)}.")
        name = reference(kind)
        valid: dict[str, object] = {}
        for option in self.parameters[name].options.values() if name else [kind]:
            if table is BLOCKS and custom.is_named(option):
                valid |= self._own_settings(option)
            elif str(option.value) in table:
                valid |= _fields(table[option.value])
            else:
                own = " A block of your own is named as module.Class." * (table is BLOCKS)
                raise option.error(f"unknown type {option.plain()!r}. {offer(option.plain(), table)}{own}")
        return valid

    def _own_settings(self, kind: Node) -> dict[str, Any]:
        """Of a user's block, with their defaults."""
        if kind.value not in self.parsed:
            self.parsed[kind.value] = dict.fromkeys(_fields(Block)) | custom.defaults(kind)
        return self.parsed[kind.value]

    def _typed[S: Settings](self, node: Node, table: Mapping[str, type[S]]) -> tuple[S, Node]:
        named = self._value(node.value["type"])
        kind: Any = table.get(named.value, Custom)
        fields = self._own_settings(named) if kind is Custom else _fields(kind)
        settings = {key: child for key, child in node.value.items() if key in fields}
        if kind is Lsp and "split" in settings and self._value(settings["split"]).convert(_SHARE) == 0:
            settings.pop("kernel", None)  # no channel takes the long path
        # Draws share most of their blocks, and the nodes that spell one outlive them all.
        if (nodes := tuple(map(id, settings.values()))) not in self.parsed:
            self.parsed[nodes] = [leaf for leaf in node.holding(settings).leaves() if reference(leaf) is not None]
        spelling = nodes, *map(id, map(self._value, self.parsed[nodes]))
        if spelling not in self.parsed:
            filled = self._filled(node.holding(settings))
            if kind is Custom:
                implied = {key: value for key, value in fields.items() if value is not None}
                implied["code"] = custom.digest(named)
                whole = {key: named.holding(value) for key, value in implied.items()} | filled.value
                filled = filled.holding(dict(sorted(whole.items())))
            self.parsed[spelling] = filled.parse(kind), filled
        return self.parsed[spelling]

    def _block(self, entry: Node) -> AnyBlock:
        block, node = self._typed(entry, BLOCKS)
        try:
            block.check(self.width)
        except SettingError as error:
            width = self.before.at("width")
            blamed = width if error.key == "in_width" else node.value.get(error.key, width)
            raise blamed.error(f"in the {block.type} block at {entry.place}, {error}") from None
        self._advance(block.windows(), node)
        self.width, self.before = block.width, node
        return block

    def _head(self, entry: Node) -> AnyHead:
        head, node = self._typed(entry.holding(self._checked_keys(entry, HEADS)), HEADS)
        if isinstance(head, MultiScaleHead):
            self._advance([Window(("rates", index), 3, rate) for index, rate in enumerate(head.rates)], node)
        elif self.stride < 8:
            raise entry.error("uphead joins three resolutions, so at least two blocks must have stride 2")
        else:
            self.stride //= 2
            self._advance([Window(("kernel",), head.kernel)], node)
        return head

    def _advance(self, windows: list[Window], node: Node) -> None:
        for window in windows:
            # The outermost tap meets a real pixel only if some output position lies that far from the edge.
            distance = -(-window.reach // window.stride) * window.stride
            if not self.reach or distance * self.stride + 1 > self.reach.crop:
                self.reach = Reach(distance * self.stride + 1, window, self.stride, node.at(*window.setting))
            self.stride *= window.stride
