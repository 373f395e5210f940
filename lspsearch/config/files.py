"""Finds and reads YAML files, and applies --set to them."""

import io
import os
import re
from collections.abc import Callable, Iterable
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from lspsearch.config.node import Node, join_key
from lspsearch.errors import UserError, offer

MAX_BYTES = 128_000
MAX_VALUES = 20_000
MAX_DEPTH = 24

# What an editor does not show, or a web page adds.
_HINTS = {
    rb"(?m)^ *\t": " Indent with spaces, not tabs.",
    rb"\xc2\xa0": " The file holds non-breaking spaces: replace them with plain ones.",
    rb"(?m)^```": " Remove the ``` lines of Markdown.",
}

Shelf = Literal["spaces", "studies"]


def shipped(shelf: Shelf) -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(resources.files(f"lspsearch.{shelf}"))).glob("*.yaml"))}


def argument(text: str) -> Node:
    """A command-line argument as a node."""
    return Node(text, "", "", Path())


def locate(name: Node, shelf: Shelf) -> Path:
    """The file that a name stands for: the user's own if there is one, otherwise a shipped one."""
    if name.path().is_file():
        return name.path()
    names = shipped(shelf)
    if str(name.value) in names:
        return names[str(name.value)]
    raise name.error(f"'{name.value}' is neither a file nor one of the shipped {shelf}. {offer(name.value, names)}")


def read(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes for a YAML file")
    return _Reader(lambda line: f"{path}:{line}", path.parent).read(content, "")


def parse(text: str, place: str, key: str = "") -> Node:
    """YAML that is in no file."""
    return _Reader(lambda _: place, Path()).read(text.encode(errors="surrogateescape"), key)


def override(root: Node, assignments: Iterable[str], prefix: str = "") -> Node:
    """Applies KEY.PATH=VALUE assignments. Values are YAML, and list items are numbered from 0."""
    for key, value in map(parse_assignment, assignments):
        root = _assign(root, key.removeprefix(prefix).split("."), value)
    return root


def parse_assignment(assignment: str) -> tuple[str, Node]:
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not re.fullmatch(r"[\w@-]+(\.[\w@-]+){0,20}", key):
        raise UserError("--set takes KEY.PATH=VALUE, such as training.steps=100, and `set` in Python a list of them")
    if not re.fullmatch(r"""[\[{'"].*|[-+.\w~]*""", text, re.DOTALL):
        return key, Node(text, "--set", key, Path())  # a path may hold ' #' or ': ', which YAML would act on
    return key, parse(text, "--set", key)


def dump(data: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.width = 160
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()


def require_free(path: Path, force: bool) -> None:
    if path.is_dir() or (path.exists() and not force):
        raise UserError(f"{path} exists. Choose another file with --out, or replace it with --force.")


def write_new(path: Path, text: str, force: bool) -> None:
    if not (path.is_file() and path.read_bytes() == text.encode()):
        require_free(path, force)
        write_whole(path, text.encode())


def write_whole(path: Path, content: bytes) -> None:
    """Whatever stops it, the file is the old one or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None


def _assign(node: Node, path: list[str], value: Node) -> Node:
    if not path:
        return value
    step, *rest = path
    if isinstance(node.value, list):
        if not step.isdecimal() or int(step) >= len(node.value):
            raise value.error(f"{node.key} is a list whose items are numbered 0 to {len(node.value) - 1}")
        return node.holding([_assign(n, rest, value) if i == int(step) else n for i, n in enumerate(node.value)])
    if node.value is not None and not isinstance(node.value, dict):
        raise value.error(f"{node.key} holds a single value, so it has no key '{step}'")
    children = node.value or {}
    child = children.get(step, Node(None, value.place, join_key(node.key, step), value.folder))
    return node.holding({**children, step: _assign(child, rest, value)})


class _Reader:
    """Turns YAML 1.2 into nodes. Values are counted as aliases expand, which stops alias bombs."""

    def __init__(self, place: Callable[[int], str], folder: Path) -> None:
        self.place = place
        self.folder = folder
        self.yaml = YAML(typ="safe", pure=True)
        self.values = 0

    def read(self, content: bytes, key: str) -> Node:
        top = Node(None, self.place(1), key, self.folder)
        try:
            parsed = self.yaml.compose(content)
            return top if parsed is None else self._node(parsed, key, parsed.start_mark.line, 0)
        except MarkedYAMLError as error:
            # Only the problem is quoted, since the line itself may hold a password.
            start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
            hint = next((hint for sign, hint in _HINTS.items() if re.search(sign, content)), "")
            place = Node(None, self.place(error.problem_mark.line + 1), key, self.folder)
            raise place.error(f"not valid YAML: {error.problem}{start}.{hint}") from None
        except YAMLError:
            raise top.error("is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise top.error(f"is nested deeper than the limit of {MAX_DEPTH} levels") from None

    def _node(self, parsed: Any, key: str, line: int, depth: int) -> Node:
        node = Node(None, self.place(line + 1), key, self.folder)
        self.values += 1
        if self.values > MAX_VALUES:
            raise node.error(f"the file expands to more than the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise node.error(f"is nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(parsed, MappingNode):
            return node.holding(self._mapping(parsed, node, depth))
        if isinstance(parsed, SequenceNode):
            items = enumerate(parsed.value)
            return node.holding([self._node(v, join_key(key, i), v.start_mark.line, depth + 1) for i, v in items])
        if parsed.tag.endswith(":timestamp"):
            return node.holding(parsed.value)
        try:
            return node.holding(self.yaml.constructor.construct_object(parsed))
        except ValueError, KeyError:
            raise node.error("is not a readable value") from None

    def _mapping(self, parsed: Any, parent: Node, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for name, value in parsed.value:
            if not isinstance(name.value, str):
                raise parent.error("a key must be a plain name")
            child = self._node(value, join_key(parent.key, name.value), name.start_mark.line, depth + 1)
            if name.value == "<<":
                for source in child.value if isinstance(child.value, list) else [child]:
                    merged = source.mapping() | merged
            elif name.value in own:
                raise child.error(f"repeated key; it is first set at {own[name.value].place}")
            else:
                own[name.value] = child
        return merged | own
