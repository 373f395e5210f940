"""A named choice among finitely many values."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from pydantic import TypeAdapter

from lspsearch.config.node import Node
from lspsearch.config.settings import Number

MAX_CHOICES = 256

Label = bool | int | float | str
"""How a value is named in results and to Optuna. A list or a mapping is named by its JSON."""

_NUMBER: TypeAdapter[float] = TypeAdapter(Number)
_FLAG = TypeAdapter(bool)


@dataclass(frozen=True)
class Parameter:
    options: dict[Label, Node]
    default: Label
    per_block: bool = False

    @cached_property
    def ordered(self) -> list[Label]:
        """The values from low to high, however they were listed."""
        return sorted(self.options, key=order)


def order(value: Label) -> tuple[int, float, str]:
    return (1, len(value), value) if isinstance(value, str) else (0, value, "")


def reference(node: Node) -> str | None:
    """The parameter that a `$name` value stands for."""
    return node.value[1:] if isinstance(node.value, str) and node.value.startswith("$") else None


def label(node: Node) -> Label:
    return node.value if isinstance(node.value, Label) else json.dumps(node.plain(), default=str)


def spell(value: object) -> str:
    """A label for a table or a name: as in YAML, and with no spaces."""
    return str(value).lower() if isinstance(value, bool) else str(value).replace(" ", "").replace('"', "")


def option(node: Node) -> dict[Label, Node]:
    if any(reference(leaf) for leaf in node.leaves()):
        raise node.error("a choice cannot refer to another parameter")
    return {label(node): node}


def parse_parameter(name: str, node: Node) -> Parameter:
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise node.error("a parameter's name is up to 64 letters, digits, '_' and '-'")
    given = node.mapping(("choices", "low", "high", "step", "default", "per_block"))
    if ("choices" in given) == bool(given.keys() & {"low", "high", "step"}):
        raise node.error("give either choices, or low and high with an optional step")
    values = given["choices"].sequence() if "choices" in given else _range(node)
    if len(values) > MAX_CHOICES:
        raise node.error(f"has more values than the limit of {MAX_CHOICES}")
    options: dict[Label, Node] = {}
    for value in values:
        if label(value) in options:
            raise value.error(f"repeated choice {label(value)}")
        options |= option(value)
    default = label(given["default"]) if "default" in given else next(iter(options))
    if default not in options:
        raise given["default"].error(f"{default} is not among the values: {', '.join(map(str, options))}")
    return Parameter(options, label(options[default]), "per_block" in given and given["per_block"].convert(_FLAG))


def _range(node: Node) -> list[Node]:
    given = node.mapping(required=("low", "high"))
    # Decimals, so that steps of 0.1 give 0.3 and end exactly at `high`.
    low, high = (Decimal(str(given[key].convert(_NUMBER))) for key in ("low", "high"))
    if "step" not in given and (low != int(low) or high != int(high)):
        raise node.at("step").error("is required where low or high is not a whole number")
    step = Decimal(str(given["step"].convert(_NUMBER))) if "step" in given else Decimal(1)
    if high < low:
        raise given["high"].error(f"must be at least low ({given['low'].value})")
    if step <= 0:
        raise given["step"].error("must be greater than 0")
    steps = (high - low) / step
    if steps != int(steps):
        raise node.at("step").error(f"does not lead from {given['low'].value} to {given['high'].value} in whole steps")
    kind = int if low == int(low) and step == int(step) else float
    return [node.holding(kind(low + index * step)) for index in range(min(int(steps), MAX_CHOICES) + 1)]
