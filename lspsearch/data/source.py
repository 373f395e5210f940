"""A dataset as pairs of files."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lspsearch.errors import UserError
from lspsearch.keys import content_key

IGNORE = 255


class Pair(NamedTuple):
    image: Path
    mask: Path


@dataclass(frozen=True)
class Source:
    """The two splits that a search reads. It has no test split, so none can be read by accident."""

    name: str
    classes: tuple[str, ...]
    labels: dict[int, int]
    """From a mask's value to a class index, or IGNORE."""
    train: list[Pair]
    val: list[Pair]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the files' contents and their meaning, and not with where they lie."""
        splits = [[_digest(path) for pair in split for path in pair] for split in (self.train, self.val)]
        return content_key(self.classes, sorted(self.labels.items()), splits)


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
