"""A space: a network with named parameters. A preset is a space with none."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from lspsearch.config import files
from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.errors import offer
from lspsearch.space import custom
from lspsearch.space.parameters import Label, Parameter, label, option, parse_parameter, reference
from lspsearch.space.resolve import REPEAT, Draw, Overrun, Reach, Resolver, per_block_name

MAX_PARAMETERS = 128
SURVEY_DRAWS = 300

Values = dict[str, Label]


class Space:
    def __init__(self, root: Node) -> None:
        if root.at("space").value is not None:
            raise root.error(
                "this is a study. Give a space or a network, or one of the study's trials as STUDY:NUMBER."
            )
        given = root.mapping(("parameters", "network"), required=("network",))
        self.root = root
        self._parsed: dict[object, Any] = {}
        declared = given["parameters"].mapping() if "parameters" in given else {}
        if len(declared) > MAX_PARAMETERS:
            raise given["parameters"].error(f"has more parameters than the limit of {MAX_PARAMETERS}")
        self.parameters = {name: parse_parameter(name, node) for name, node in declared.items()}
        for leaf in given["network"].leaves():
            if (name := reference(leaf)) is not None and name not in declared:
                raise leaf.error(f"unknown parameter ${name}. {offer(name, declared)}")
        used = _references(given["network"])
        for name, node in declared.items():
            if name not in used:
                raise node.error(f"is never used. Write ${name} somewhere under network, or remove it.")

    @classmethod
    def load(cls, name: Node, assignments: Iterable[str] = (), prefix: str = "") -> Space:
        return cls(files.override(files.read(files.locate(name, "spaces")), assignments, prefix))

    def draw(self, values: Mapping[str, Label]) -> Draw:
        """The network for these values, with defaults for the rest. Raises Overrun for an illegal window."""
        return Resolver(self.parameters, values, self._parsed).draw(self.root.at("network"))

    def draw_any(self, values: Mapping[str, Node]) -> Draw:
        """Like `draw`, for values that need not be among a parameter's choices."""
        parameters = dict(self.parameters)
        for dimension, node in values.items():
            name = dimension.partition("@")[0]
            parameters[name] = replace(parameters[name], options=parameters[name].options | option(node))
        labels = {name: label(node) for name, node in values.items()}
        return Resolver(parameters, labels, {}).draw(self.root.at("network"))

    def as_data(self) -> dict[str, Any]:
        """What decides the set of networks, apart from how it was spelled."""
        named = filter(custom.is_named, self._types(self.root))
        code = {leaf.value: custom.digest(leaf) for leaf in named}
        parameters = {name: {"choices": p.ordered, "per_block": p.per_block} for name, p in self.parameters.items()}
        return {"parameters": parameters, "network": self.root.at("network").plain()} | ({"code": code} if code else {})

    @cached_property
    def dimensions(self) -> dict[str, Parameter]:
        """Everything that a sampler chooses: one entry for a parameter, or one for each block that it can reach."""
        dimensions = {name: parameter for name, parameter in self.parameters.items() if not parameter.per_block}
        stages = self.root.at("network", "stages").value
        for number, stage in enumerate(stages if isinstance(stages, list) else [], 1):
            for block, names in self._names_by_block(stage):
                for name in sorted(names):
                    if self.parameters[name].per_block:
                        dimensions[per_block_name(name, number, block)] = self.parameters[name]
        return dimensions

    @cached_property
    def survey(self) -> list[Draw | None]:
        """A fixed sample of draws, or all of a small space, with None for an overrun. Making it checks the space."""
        draws: list[Draw | None] = []
        overruns = []
        for values in _spread(self.dimensions):
            try:
                draws.append(self.draw(values))
            except Overrun as overrun:
                draws.append(None)
                overruns.append(overrun)
        if not any(draws):
            raise overruns[0]
        return draws

    def size(self) -> tuple[int, bool]:
        """The number of distinct networks, and whether that is exact."""
        legal = [draw for draw in self.survey if draw]
        if combinations(self.dimensions) <= SURVEY_DRAWS:
            return len({draw.architecture for draw in legal}), True
        # A draw turns up with probability 1 / (the combinations of the parameters that had an effect in it).
        weights = (combinations({name: self.dimensions[name] for name in draw.parameters}) for draw in legal)
        return sum(weights) // len(self.survey), False

    def never_drawn(self) -> list[str]:
        """Values with which the replacement window always overruns its stage."""

        def legal(values: Values) -> bool:
            with suppress(Overrun):
                return bool(self.draw(values))
            return False

        if all(self.survey):
            return []
        whole = {name: parameter for name, parameter in self.parameters.items() if not parameter.per_block}
        seen = {item for draw in self.survey if draw for item in draw.parameters.items()}
        # The survey may have missed a legal draw, so those nearest the lowest corner are tried too.
        lowest = {name: parameter.ordered[0] for name, parameter in whole.items()}
        near = [lowest | {name: parameter.ordered[-1]} for name, parameter in whole.items()]
        return [
            f"{name}={value}"
            for name, parameter in whole.items()
            for value in parameter.ordered
            if (name, value) not in seen and not any(legal(base | {name: value}) for base in [lowest, *near])
        ]

    def check_crop(self, crop: Size) -> None:
        """Refuses the space if any of its networks has taps that only padding would reach at this crop."""
        draws = [draw for draw in self.survey if draw]
        for end in (0, -1):  # the farthest reach is at a corner, which a sample may miss
            with suppress(Overrun):
                draws.append(self.draw({name: p.ordered[end] for name, p in self.dimensions.items()}))
        check_reach(max((draw.reach for draw in draws), key=lambda reach: reach.crop), crop)

    def _types(self, node: Node) -> Iterator[Node]:
        """Every value that a `type` may have."""
        name = reference(kind := node.at("type"))
        yield from self.parameters[name].options.values() if name in self.parameters else [kind]
        for child in node.children():
            yield from self._types(child)

    def _names_by_block(self, stage: Node) -> Iterator[tuple[int, set[str]]]:
        fewest = most = 0
        entries = stage.at("blocks")
        for entry in entries.value if isinstance(entries.value, list) else []:
            repeat = entry.at("repeat")
            name = reference(repeat)
            options = self.parameters[name].options.values() if name else [repeat]
            counts = [1 if count.value is None else count.convert(REPEAT) for count in options]
            names = _references(entry) | _references(stage.at("width"))
            if entry.at("stride").value != 2:
                names |= _references(stage.at("replace", "with"))
            for block in range(fewest + 1, most + max(counts) + 1):
                yield block, names
            fewest, most = fewest + min(counts), most + max(counts)


def combinations(dimensions: Mapping[str, Parameter]) -> int:
    return math.prod(len(parameter.options) for parameter in dimensions.values())


def combination(dimensions: Mapping[str, Parameter], index: int) -> Values:
    values = {}
    for name, parameter in dimensions.items():
        index, chosen = divmod(index, len(parameter.options))
        values[name] = parameter.ordered[chosen]
    return values


def check_reach(reach: Reach, crop: Size, where: str = "") -> None:
    if reach.crop > min(crop):
        window = reach.window
        what = f"kernel {window.kernel}" + (f" with dilation {window.dilation}" if window.dilation > 1 else "")
        needed = Size(*(max(side, reach.crop) for side in crop))
        raise reach.node.error(
            f"{what}{where} has taps that reach only padding: at the training crop of {crop}, its feature map is "
            f"{crop.at_stride(reach.stride)} (1/{reach.stride}). It needs a crop of at least {needed}. "
            "Raise data.size and training.crop, or use a smaller value, as the '-small' spaces and '-cpu' presets do."
        )


def _references(node: Node) -> set[str]:
    return {name for leaf in node.leaves() if (name := reference(leaf))}


def _spread(dimensions: Mapping[str, Parameter]) -> Iterator[Values]:
    """Every combination if there are few; otherwise a seeded sample in which each value comes equally often."""
    if combinations(dimensions) <= SURVEY_DRAWS:
        yield from (combination(dimensions, index) for index in range(combinations(dimensions)))
        return
    rng = random.Random(0)
    columns = {
        name: rng.sample((parameter.ordered * SURVEY_DRAWS)[:SURVEY_DRAWS], SURVEY_DRAWS)
        for name, parameter in dimensions.items()
    }
    for row in range(SURVEY_DRAWS):
        yield {name: column[row] for name, column in columns.items()}
