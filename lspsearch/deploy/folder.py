"""The folder that a full training fills. Imports no torch."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lspsearch.config import files
from lspsearch.config.node import Node
from lspsearch.errors import UserError
from lspsearch.keys import content_key
from lspsearch.machine import cache_folder

MODEL, CHECKPOINT, RECORD = "model.safetensors", "checkpoint.safetensors", "training.json"
NETWORK, DATA, LOGS = "network.yaml", "data.yaml", "tensorboard"
_FILES = (RECORD, MODEL, CHECKPOINT, NETWORK, DATA)


@contextmanager
def held(folder: Path) -> Iterator[None]:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, and --out takes a folder")
    try:
        lock = FileLock(cache_folder("locks") / content_key(str(folder.resolve()))).acquire(blocking=False)
    except Timeout:
        raise UserError(f"another training is writing to {folder}") from None
    with lock:
        yield


def record(folder: Path) -> dict[str, Any] | None:
    """What the folder's training was asked for, its steps and, once it has ended, its result."""
    try:
        return json.loads((folder / RECORD).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise UserError(f"{folder / RECORD}: cannot be read: {error}. Start again with --force.") from None


def write_record(folder: Path, content: dict[str, Any]) -> None:
    files.write_whole(folder / RECORD, json.dumps(content, indent=2).encode())


def require_free(folder: Path, force: bool) -> None:
    for name in _FILES:
        files.require_free(folder / name, force)


def clear(folder: Path) -> None:
    """Of what an earlier training wrote. Other files stay."""
    if (folder / RECORD).exists():
        shutil.rmtree(folder / LOGS, ignore_errors=True)
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)


def write_data(folder: Path, section: Node) -> None:
    """A study file of the data alone, by which `evaluate` and `export` find it from anywhere."""
    paths = {key: node for key, node in section.mapping().items() if key in ("path", "classes")}
    whole = {key: str(node.path().resolve()) for key, node in paths.items() if isinstance(node.value, str)}
    files.write_whole(folder / DATA, files.dump({"data": section.plain() | whole}).encode())
