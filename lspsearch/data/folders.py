"""The entries of the cache: folders that appear whole or not at all, and can be listed and cleared."""

import json
import platform
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, ReadWriteLock, Timeout

from lspsearch import pulse
from lspsearch.errors import UserError, offer
from lspsearch.machine import cache_folder

KINDS = ("decoded", "scans", "datasets", "downloads", "unstored")


class CacheEntry(NamedTuple):
    name: str
    bytes: int
    about: str
    folder: Path


@contextmanager
def built_once(target: Path, about: str) -> Iterator[Path | None]:
    """Yields a scratch folder that becomes `target` once filled, or None if `target` is already there."""
    with pulse.waiting():
        lock = FileLock(cache_folder("locks") / f"{target.parent.name}-{target.name}").acquire()
    with lock:
        if target.exists():
            yield None
            return
        scratch = target.with_suffix(".partial")
        shutil.rmtree(scratch, ignore_errors=True)  # left by a killed process
        try:
            scratch.mkdir()
            describe(scratch, about)
            yield scratch
            scratch.rename(target)
        except OSError as error:
            raise UserError(f"{target.parent}: cannot write the cache: {error.strerror}. Set XDG_CACHE_HOME.") from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def describe(folder: Path, about: str) -> None:
    (folder / "about").write_text(json.dumps(about))


def in_use() -> AbstractContextManager[None]:
    """Keeps `clear` from taking files from under a running command."""
    return _lock().read_lock()


def entries() -> list[CacheEntry]:
    found = []
    for kind in KINDS:
        for folder in sorted(path for path in cache_folder(kind).iterdir() if path.is_dir()):
            about = (folder / "about").read_text() if (folder / "about").exists() else ""
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            found.append(CacheEntry(f"{kind}/{folder.name}", size, json.loads(about or '""'), folder))
    return found


def clear(names: Sequence[str]) -> list[CacheEntry]:
    """Removes the named entries or kinds of entry, or all if none is named."""
    try:
        with _lock().write_lock(blocking=False):
            found = entries()
            for name in set(names) - {*KINDS, *(entry.name for entry in found)}:
                raise UserError(
                    f"the cache has no '{name}'. {offer(name, KINDS)} `lspsearch cache list` has the entries."
                )
            chosen = [entry for entry in found if not names or {entry.name, entry.name.split("/")[0]} & set(names)]
            for entry in chosen:
                # Renamed first, so that an interrupted removal cannot leave what looks like a whole entry.
                shutil.rmtree(entry.folder.rename(entry.folder.with_name(f"{entry.folder.name}.removed")))
            return chosen
    except Timeout:
        raise UserError("the cache is in use by a running lspsearch command. Clear it when that has ended.") from None


def _lock() -> ReadWriteLock:
    return ReadWriteLock(cache_folder("locks") / f"{platform.node()}.cache")
