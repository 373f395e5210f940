"""What the data commands print."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lspsearch.cli.printing import table
from lspsearch.data.folders import CacheEntry
from lspsearch.data.guessing import listing
from lspsearch.data.labels import IGNORE
from lspsearch.data.source import Source
from lspsearch.machine import cache_folder


def checked(source: Source, sheet: Path) -> None:
    _found(source)
    totals = [sum(split.pixels) + split.ignored for split in source.splits.values()]
    counts = zip(*([*split.pixels, split.ignored] for split in source.splits.values()), strict=True)
    names = [*enumerate(source.classes), (IGNORE, "(ignored)")]
    rows = [
        (name, *(_share(*pair) for pair in zip(pixels, totals, strict=True)), listing(source.labels.stored_as(index)))
        for (index, name), pixels in zip(names, counts, strict=True)
    ]
    table(("class", *source.splits, "stored as"), rows, wrap_last=True)
    print("", *source.remarks(), f"\nLook at the overlays in {sheet}", sep="\n")


def drafted(source: Source, out: Path) -> None:
    _found(source)
    print(*source.remarks(), sep="\n")
    print(f"\nWrote {out}:\n\n{out.read_text(encoding='utf-8')}\nNext:")
    for command in (["data", "check"], ["run"]):
        print(f"  lspsearch {shlex.join([*command, str(out)])}")


def as_data(source: Source) -> dict[str, Any]:
    splits: dict[str, Any] = {
        name: {
            "images": len(split.pairs),
            "pixels": split.pixels,
            "ignored": split.ignored,
            "sizes": list(map(str, split.sizes)),
        }
        for name, split in source.splits.items()
    }
    if source.test_images:
        splits.setdefault("test", {"images": source.test_images, "pixels": None, "ignored": None, "sizes": None})
    return {
        "format": source.format,
        "classes": source.classes,
        "splits": splits,
        "grouping": source.grouping,
        "intensity": source.intensity,
        "fingerprint": source.fingerprint,
        "held_out": [pair.image for pair in source.splits["val"].pairs if pair.split != "val"],
        "notes": source.notes,
        "left_out": source.left_out,
    }


def cache(entries: Sequence[CacheEntry], title: str) -> None:
    if entries:
        table(("name", "MB", "of"), ((e.name, f"{e.bytes / 1e6:,.1f}", e.about) for e in entries), wrap_last=True)
    print(f"{title}: {sum(entry.bytes for entry in entries) / 1e6:,.1f} MB ({cache_folder('')})")


def _found(source: Source) -> None:
    print(f"{source.root}: read as {source.format}, with {len(source.classes)} classes")
    for name, split in source.splits.items():
        smallest, median, largest = split.sizes or ("", "", "")
        sizes = median if smallest == largest else f"{smallest} to {largest}, typically {median}"
        print(f"  {name:<6}{len(split.pairs):>7,} images  {sizes}")
    if source.test_images and "test" not in source.splits:
        print(f"  test  {source.test_images:>7,} images  not read")
    print()


def _share(pixels: int, total: int) -> str:
    return "-" if not pixels else "<0.01%" if pixels < total / 10_000 else f"{pixels / total:.2%}"
