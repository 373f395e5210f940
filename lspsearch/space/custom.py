"""Finds a user's own block by its import path. Naming one runs its code."""

import ast
import importlib
import importlib.util
import inspect
import sys
from annotationlib import Format
from functools import lru_cache
from pathlib import Path
from typing import Any

from lspsearch.config.node import Node
from lspsearch.config.settings import SettingError
from lspsearch.errors import UserError
from lspsearch.keys import content_key

GIVEN = ("in_width", "width", "stride")
_RESERVED = {"type", "code", "repeat"}
_imported: dict[str, tuple[str, dict[str, Path]]] = {}
"""For each module, the digest of its source when it was imported, and the files that went into that."""
folders: list[str] = []
"""Those that were added to the import path. A local worker inherits the path, and a cluster's is given these."""


def is_named(kind: Node) -> bool:
    return isinstance(kind.value, str) and "." in kind.value and all(map(str.isidentifier, kind.value.split(".")))


def defaults(kind: Node) -> dict[str, Any]:
    """The class's own settings, each with its default or None."""
    parameters = inspect.signature(_named(kind)[0], annotation_format=Format.STRING).parameters
    if not parameters.keys() >= set(GIVEN) or parameters.keys() & _RESERVED:
        raise kind.error(f"{kind.value} must take {', '.join(GIVEN)}, and none of {', '.join(sorted(_RESERVED))}")
    named = (p for p in parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    # A default that a file could not spell, such as a class, is left to the constructor.
    plain = bool | int | float | str
    return {p.name: p.default if isinstance(p.default, plain) else None for p in named if p.name not in GIVEN}


def digest(kind: Node) -> str:
    return _named(kind)[1]


def build(name: str, code: str, in_width: int, width: int, stride: int, arguments: dict[str, Any]) -> Any:
    kind, current = _load(name)
    if current != code:
        raise UserError(f"the code of {name} has changed since this network was stored. Put the earlier code back.")
    return kind(in_width=in_width, width=width, stride=stride, **arguments)


def check(name: str, code: str, in_width: int, width: int, stride: int, arguments: dict[str, Any]) -> None:
    import torch  # which the user's module has loaded already

    sides = (17, 24)
    wanted = (2, width, *(-(-side // stride) for side in sides))
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            shape = tuple(build(name, code, in_width, width, stride, arguments)(torch.zeros(2, in_width, *sides)).shape)
    except Exception as error:
        raise SettingError("type", f"it fails on {in_width} channels: {type(error).__name__}: {error}") from None
    if shape != wanted:
        raise SettingError("type", f"an input of {(2, in_width, *sides)} must give {wanted}, and it gives {shape}")


def _named(kind: Node) -> tuple[Any, str]:
    _search(kind.folder)
    try:
        return _load(kind.value)
    except UserError as error:
        raise kind.error(str(error)) from None


def _search(folder: Path) -> None:
    for path in (sys.path, folders):
        if str(folder.resolve()) not in path:
            path.append(str(folder.resolve()))


def _load(name: str) -> tuple[Any, str]:
    import torch

    path, _, attribute = name.rpartition(".")
    _search(Path())
    try:
        if path in _imported and _imported[path][0] != _digest(_imported[path][1]):  # edited since, as in a notebook
            for stale in _imported.pop(path)[1]:
                sys.modules.pop(stale, None)
        if path not in _imported or path not in sys.modules:
            importlib.invalidate_caches()
            importlib.import_module(path)
            _imported[path] = _digest(sources := _sources(path)), sources
    except Exception as error:
        advice = ". Put it beside the file that names it, or on PYTHONPATH." * isinstance(error, ModuleNotFoundError)
        raise UserError(f"cannot import {path}: {type(error).__name__}: {error}{advice}") from None
    kind = getattr(sys.modules[path], attribute, None)
    if not (isinstance(kind, type) and issubclass(kind, torch.nn.Module)):
        raise UserError(f"{path} has no subclass of nn.Module named {attribute}")
    return kind, _imported[path][0]


def _sources(path: str) -> dict[str, Path]:
    """The module's file, and those that it imports from its own package or from no installed one."""
    found: dict[str, Path] = {}
    waiting, package = [path], path.partition(".")[0]
    while waiting:
        module = sys.modules.get(name := waiting.pop())
        file, top = Path(getattr(module, "__file__", None) or ""), name.partition(".")[0]
        installed = {"site-packages", "dist-packages"} & set(file.parts) or top in (
            "lspsearch",
            *sys.stdlib_module_names,
        )
        if name in found or file.suffix != ".py" or (installed and top != package):
            continue
        found[name] = file
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                waiting += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), getattr(module, "__package__", None)
                )
                waiting += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return found


def _digest(sources: dict[str, Path]) -> str:
    """Comments and layout do not count."""
    return content_key(
        {name: _normalised(file.read_bytes()) if file.exists() else "" for name, file in sources.items()}
    )


@lru_cache(64)
def _normalised(source: bytes) -> str:
    return ast.unparse(ast.parse(source))
