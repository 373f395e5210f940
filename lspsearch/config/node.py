"""A configuration value that knows its file, line and key, so that any error can name them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from lspsearch.config.settings import SettingError, Settings
from lspsearch.errors import UserError, offer

_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "a mapping of keys to values",
    "float_parsing": "a number",
    "float_type": "a number",
    "int_from_float": "a whole number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "model_type": "a mapping of keys to values",
    "string_type": "text",
    "tuple_type": "a list, such as [a, b]",
}


@dataclass(frozen=True)
class Node:
    value: Any
    """A dict of nodes, a list of nodes or a scalar."""
    place: str
    """FILE:LINE, or --set."""
    key: str
    folder: Path
    """What a relative path in this value resolves against."""

    def error(self, cause: str) -> UserError:
        return UserError(": ".join(part for part in (self.place, self.key, cause) if part))

    def holding(self, value: Any) -> Node:
        return Node(value, self.place, self.key, self.folder)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def anchored(self) -> Node:
        """With paths that no longer depend on the working folder."""
        value = self.value
        if isinstance(value, dict):
            value = {key: node.anchored() for key, node in value.items()}
        return replace(self, value=value, folder=self.folder.absolute())

    def at(self, *path: str | int) -> Node:
        """The node at a path. Where there is none, an empty one placed at its nearest parent."""
        node = self
        for step in path:
            steps = range(len(node.value)) if isinstance(node.value, list) else node.value
            if isinstance(steps, range | dict) and step in steps:
                node = node.value[step]
            else:
                node = replace(node, value=None, key=join_key(node.key, step))
        return node

    def children(self) -> Iterable[Node]:
        return (
            self.value.values() if isinstance(self.value, dict) else self.value if isinstance(self.value, list) else ()
        )

    def leaves(self) -> Iterator[Node]:
        if isinstance(self.value, dict | list):
            for child in self.children():
                yield from child.leaves()
        else:
            yield self

    def mapping(self, valid: Sequence[str] | None = None, required: Sequence[str] = ()) -> dict[str, Node]:
        """The keys that have a value, after checking them."""
        if not isinstance(self.value, dict):
            keys = f" ({', '.join(valid)})" if valid else ""
            raise self.error(f"must be a mapping of keys{keys} to values, not {_brief(self.plain())}")
        for key, node in self.value.items():
            if valid is not None and key not in valid:
                raise node.error(f"unknown key. {offer(key, valid)}")
        for key in required:
            if self.at(key).value is None:
                raise self.at(key).error("is required")
        return {key: node for key, node in self.value.items() if node.value is not None}

    def sequence(self) -> list[Node]:
        if not isinstance(self.value, list) or not self.value:
            raise self.error(f"must be a list of at least one item, not {_brief(self.plain())}")
        return self.value

    def path(self) -> Path:
        try:
            return self.folder / Path(str(self.value)).expanduser()
        except RuntimeError:
            raise self.error(f"the home folder in {self.value!r} is unknown") from None

    def parse[S: Settings](self, kind: type[S]) -> S:
        try:
            return kind.model_validate(self.plain())
        except ValidationError as error:
            raise self._explain(error.errors()[0]) from None

    def convert[T](self, adapter: TypeAdapter[T]) -> T:
        try:
            return adapter.validate_python(self.plain())
        except ValidationError as error:
            raise self._explain(error.errors()[0]) from None

    def _explain(self, detail: ErrorDetails) -> UserError:
        node = self.at(*detail["loc"])
        if detail["loc"][-1:] == (0,) and node.value is None:  # a lone value that stands for a list of one
            node = self.at(*detail["loc"][:-1])
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, SettingError):
            return node.at(cause.key).error(str(cause))
        if isinstance(cause, ValueError):
            return node.error(str(cause))
        if detail["type"] == "missing":
            return node.error("is required")
        if detail["type"] in _EXPECTED:
            rule = f"must be {_EXPECTED[detail['type']]}"
        else:
            rule = detail["msg"].split(" ", 1)[1].replace("should", "must").split(" after validation")[0]
        return node.error(f"{rule}, not {_brief(detail['input'])}")


def join_key(parent: str, step: str | int) -> str:
    return f"{parent}.{step}" if parent else str(step)


def _brief(value: object) -> str:
    # A mapping's values are left out: one of them may be a storage URL with a password.
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list) and value:
        return "a list"
    if value is None:
        return "empty"
    return "a URL" if "://" in str(value) else repr(value)[:60]
