"""Keeps a finished training on disk until the database has it, so that it outlasts a kill and an outage."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lspsearch.machine import cache_folder
from lspsearch.training.recipe import Trained

_FORM = TypeAdapter(Trained)


def path(training: str) -> Path:
    return cache_folder("unstored") / "trainings" / f"{training}.json"


def kept(file: Path, job: Callable[[], Trained]) -> Trained:
    """What the file holds, or else the job's result, which it then holds."""
    with suppress(OSError, ValidationError):
        return _FORM.validate_json(file.read_bytes())
    trained = job()
    scratch = file.with_suffix(f".{os.getpid()}")
    try:
        file.parent.mkdir(exist_ok=True)
        scratch.write_bytes(_FORM.dump_json(trained))
        scratch.replace(file)
    except OSError:  # on a full disk, the pool holds on to it
        scratch.unlink(missing_ok=True)
    return trained


def drop(file: Path) -> None:
    """Also what a worker that was killed had half written."""
    for one in file.parent.glob(f"{file.stem}.*"):
        one.unlink(missing_ok=True)
