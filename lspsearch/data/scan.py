"""Looks into each pair of files once, and remembers what it saw for as long as neither file changes."""

import hashlib
import itertools
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from lspsearch.config.settings import Size
from lspsearch.data import parallel, pictures
from lspsearch.data.folders import describe
from lspsearch.data.pairing import Pair
from lspsearch.data.tables import colour
from lspsearch.keys import content_key
from lspsearch.machine import cache_folder
from lspsearch.progress import Progress

THUMBNAIL = 16
_VERSION = 1
_MAX_VALUES = 1024
_BATCH = 250
_NO_DATA = -9999
"""Maps and scans fill their gaps with this, or with less."""


class Facts(NamedTuple):
    """Sizes are (height, width) as stored."""

    problem: str | None = None
    digest: str = ""
    image_size: tuple[int, int] = (0, 0)
    image_orientation: int = 1
    mask_size: tuple[int, int] = (0, 0)
    mask_orientation: int = 1
    kind: pictures.Kind = "grey"
    lossy: bool = False
    values: Sequence[tuple[int, int, int, int]] = ()
    """For each of the mask's values: itself, its colour, its pixels, and those of them that are inside a patch."""
    intensity: tuple[float, float] | None = None
    """The darkest and brightest of a deep image, without outliers."""
    thumbnail: str = ""


class Scan:
    """The facts stay on disk, so that memory does not grow with the dataset."""

    def __init__(self, root: Path) -> None:
        self.root = root
        folder = cache_folder("scans") / content_key(_VERSION, str(root.resolve()))
        folder.mkdir(exist_ok=True)
        describe(folder, str(root.resolve()))
        self.store = sqlite3.connect(folder / "facts.db", timeout=600)
        self.store.execute("create table if not exists facts (name text primary key, stamp text, value text)")

    def close(self) -> None:
        self.store.close()

    def update(self, pairs: Sequence[Pair], progress: Progress) -> None:
        unsaved: list[tuple[str, str, str]] = []

        def look(pair: Pair) -> tuple[str, str, str]:
            stamp, facts = self._stamp(pair), inspect(self.root, pair)
            # A failure may be the machine's and not the file's, so it gets a stamp that never matches.
            return _name(pair), "again" if facts.problem else stamp, json.dumps(facts)

        def keep(row: tuple[str, str, str]) -> None:
            unsaved.append(row)
            if len(unsaved) == _BATCH:
                self._save(unsaved)

        stale = [pair for pair, (stamp, _) in zip(pairs, self._rows(pairs), strict=True) if stamp != self._stamp(pair)]
        parallel.each(stale, look, keep, "Checking files", progress)
        self._save(unsaved)

    def facts(self, pairs: Sequence[Pair]) -> Iterator[tuple[Pair, Facts]]:
        return ((pair, Facts(*json.loads(value))) for pair, (_, value) in zip(pairs, self._rows(pairs), strict=True))

    def recall(self, name: str, stamp: str) -> Any:
        """What was last remembered under this name, if it had the same stamp."""
        row = self.store.execute("select value from facts where name = ? and stamp = ?", (name, stamp)).fetchone()
        return json.loads(row[0]) if row else None

    def remember(self, name: str, stamp: str, value: object) -> None:
        self._save([(name, stamp, json.dumps(value))])

    def _rows(self, pairs: Sequence[Pair]) -> Iterator[tuple[str, str]]:
        for names in itertools.batched(map(_name, pairs), _BATCH):
            query = f"select name, stamp, value from facts where name in ({','.join('?' * len(names))})"
            found = {name: (stamp, value) for name, stamp, value in self.store.execute(query, names)}
            yield from (found.get(name, ("", "")) for name in names)

    def _save(self, rows: list[tuple[str, str, str]]) -> None:
        with self.store:
            self.store.executemany("insert or replace into facts values (?, ?, ?)", rows)
        rows.clear()

    def _stamp(self, pair: Pair) -> str:
        try:
            found = [os.stat(f"{self.root}/{name}") for name in pair[:2]]  # noqa: PTH116 - a Path would take as long
        except OSError:
            return "missing"
        # The change time catches an edit that kept the size and the modification time.
        return " ".join(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" for status in found)


def inspect(root: Path, pair: Pair) -> Facts:
    image_path, mask_path, blamed = root / pair.image, root / pair.mask, ""
    try:
        with pictures.opened(image_path) as image:
            blamed = f"its mask {pair.mask} "
            with pictures.opened(mask_path) as mask:
                sizes = Size(*image.size[::-1]), Size(*mask.size[::-1])
                if sorted(sizes[0]) != sorted(sizes[1]):
                    return Facts(size_mismatch(pair, *sizes))
                if (
                    image.format == "TIFF"
                    and getattr(image, "is_animated", False)
                    and getattr(mask, "is_animated", False)
                ):
                    return Facts("is a stack of several pictures")
                read = pictures.read_mask(mask, mask_path)
                values, lossy, mask_turn = _values(read), mask.format == "JPEG", pictures.orientation(mask)
            blamed = ""
            intensity, thumbnail = _glance(image, image_path)
            turn = pictures.orientation(image)
        digest = hashlib.sha256(image_path.read_bytes())
        digest.update(mask_path.read_bytes())
    except pictures.DECODE_ERRORS as error:
        cause = str(error) if type(error) is ValueError else f"cannot be decoded: {error or 'out of memory'}"
        return Facts(blamed + cause)
    return Facts(
        None,
        digest.hexdigest()[:32],
        sizes[0],
        turn,
        sizes[1],
        mask_turn,
        read.kind,
        lossy,
        values,
        intensity,
        thumbnail,
    )


def size_mismatch(pair: Pair, image: Size, mask: Size) -> str:
    return f"is {image}, but its mask {pair.mask} is {mask}"


def _name(pair: Pair) -> str:
    return ascii(pair[:2])


def _values(mask: pictures.Mask) -> list[tuple[int, int, int, int]]:
    pixels, corner = mask.values, mask.values[:-1, :-1]
    counts = _histogram(pixels.ravel())
    as_below, as_beside = corner == pixels[1:, :-1], corner == pixels[:-1, 1:]
    inside = _histogram(corner[as_below & as_beside])

    if mask.kind == "rgb" and len(counts) > 256 and sum(inside.values()) < 0.2 * pixels.size:
        raise ValueError("looks like a photograph, not like labels")

    def shown(value: int) -> int:
        if mask.kind == "grey":
            return colour(value, value, value) if value < 256 else value
        return mask.palette[value] if mask.kind == "palette" else value

    commonest = sorted(counts, key=lambda value: -counts[value])[:_MAX_VALUES]
    return [(value, shown(value), counts[value], inside.get(value, 0)) for value in commonest]


def _histogram(flat: np.ndarray) -> dict[int, int]:
    """Masks are mostly long runs of one value, so the runs are counted, not the pixels."""
    if not flat.size:
        return {}
    starts = np.concatenate(([0], np.flatnonzero(flat[1:] != flat[:-1]) + 1))
    values, which = np.unique(flat[starts], return_inverse=True)
    counts = np.bincount(which, np.diff(starts, append=flat.size)).astype(np.int64)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def _glance(image: Image.Image, path: Path) -> tuple[tuple[float, float] | None, str]:
    """Decodes the whole file, which finds a truncated one, but a JPEG only coarsely."""
    intensity = None
    if (deep := pictures.deep_pixels(image, path)) is not None:
        deep = np.nan_to_num(deep.astype(np.float32), posinf=0, neginf=0)
        real = deep[deep > _NO_DATA]
        low, high = np.quantile(real if real.size else 0, [0.001, 0.999], method="nearest").tolist()
        intensity, deep = (low, high), deep.clip(low, high)
        grey = Image.fromarray(deep.mean(2) if deep.ndim == 3 else deep)
    else:
        image.draft(None, (4 * THUMBNAIL, 4 * THUMBNAIL))
        grey = pictures.eight_bit(image).convert("L")
    small = np.asarray(grey.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX), np.float32)
    return intensity, ((small - small.min()) * (255 / (np.ptp(small) or 1))).astype(np.uint8).tobytes().hex()
