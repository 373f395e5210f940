"""The files under a dataset's folder, by name only."""

import os
from dataclasses import dataclass
from pathlib import Path

from lspsearch.errors import UserError

MAX_FILES = 1_000_000
MAX_DEPTH = 12

_PICTURES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".ppm")
_TEXTS = (".txt", ".csv", ".tsv", ".json")


@dataclass(frozen=True)
class Tree:
    """Names are relative to `root`, with forward slashes, in sorted order."""

    root: Path
    pictures: list[str]
    texts: list[str]

    @classmethod
    def walk(cls, root: Path) -> Tree:
        tree, count = cls(root, [], []), 0
        folders: list[tuple[str, tuple[Path, ...]]] = [("", (root.resolve(),))]
        while folders:
            prefix, above = folders.pop()
            for entry in _entries(root / prefix):
                count += 1
                if count > MAX_FILES:
                    raise UserError(f"{root}: holds more files than the limit of {MAX_FILES:,}")
                # Archives and file browsers leave hidden copies and thumbnails.
                if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                    continue
                if entry.is_dir():
                    if len(above) > MAX_DEPTH:
                        raise UserError(f"{entry.path}: is nested deeper than the limit of {MAX_DEPTH} folders")
                    if (real := Path(entry.path).resolve()) not in above:  # a link may lead back up
                        folders.append((f"{prefix}{entry.name}/", (*above, real)))
                elif entry.name.lower().endswith(_PICTURES):
                    tree.pictures.append(prefix + entry.name)
                elif entry.name.lower().endswith(_TEXTS):
                    tree.texts.append(prefix + entry.name)
        tree.pictures.sort()
        tree.texts.sort()
        return tree

    def named(self, *names: str) -> list[str]:
        """The text files with any of these lower-case names."""
        return [text for text in self.texts if text.rpartition("/")[2].lower() in names]


def stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]


def folder(name: str) -> str:
    return name.rpartition("/")[0]


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise UserError(f"{path}: is larger than the limit of {max_bytes:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None


def _entries(path: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(path))
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
