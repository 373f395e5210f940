"""Cache folders that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


@contextmanager
def built_once(target: Path) -> Iterator[Path | None]:
    """Yields a scratch folder that becomes `target` once filled, or None if `target` is already there."""
    with FileLock(target.with_suffix(".lock")):
        if target.exists():
            yield None
            return
        scratch = target.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)  # left by a killed process
        scratch.mkdir()
        try:
            yield scratch
            scratch.rename(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
