"""Sorts pairs into splits, and holds out a validation split where there is none."""

import hashlib
import re
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from lspsearch.config.node import Node
from lspsearch.data import holdout
from lspsearch.data.labels import Labels
from lspsearch.data.pairing import Pair
from lspsearch.data.scan import THUMBNAIL, Scan
from lspsearch.data.settings import ReadSettings
from lspsearch.data.tree import folder, stem


def by_split(pairs: list[Pair]) -> tuple[dict[str, list[Pair]], list[Pair]]:
    """Also returns the pairs that belong to no split, although others do."""
    found = {split: [pair for pair in pairs if pair.split == split] for split in ("train", "val", "test", None)}
    spare = found[None]
    # Among many folders with no such name, one called train is as likely to hold pictures of trains.
    if not found["train"] or (len(spare) > len(found["train"]) and not found["val"] and not found["test"]):
        found["train"], spare = sorted(found["train"] + spare, key=lambda pair: pair.image), []
    if not found["train"]:
        found["train"], found["val"] = found["val"], []
    return {split: own for split, own in found.items() if split}, spare


def hold_out(
    pairs: list[Pair], scan: Scan, labels: Labels, settings: ReadSettings, node: Node
) -> tuple[list[Pair], list[Pair], str]:
    """Returns the training pairs, the validation pairs, and how they were parted."""
    names = [pair.image for pair in pairs]
    holds = np.zeros((len(pairs), len(labels.classes)), bool)
    thumbnails = np.zeros((len(pairs), THUMBNAIL**2), np.uint8)
    for row, (_, facts) in enumerate(scan.facts(pairs)):
        holds[row, [index for index, _ in labels.count(facts)]] = True
        thumbnails[row] = np.frombuffer(bytes.fromhex(facts.thumbnail), np.uint8)

    def duplicates(threshold: float) -> list[int]:
        stamp = hashlib.sha256(thumbnails.data).hexdigest()
        if (groups := scan.recall(f"duplicates {threshold}", stamp)) is None:
            scan.remember(f"duplicates {threshold}", stamp, groups := holdout.near_duplicates(thumbnails, threshold))
        return groups

    def attempts() -> Iterator[tuple[str, list[Iterable[Hashable]]]]:
        """From the safest grouping to the finest."""
        kept = "data.group_by's groups" if settings.group_by else "copies, tiles"
        alike = duplicates(holdout.ALIKE)
        for numbers in () if settings.group_by else (4, 2, 1):
            sequences = [holdout.sequence_name(name, numbers) for name in names]
            yield f"numbered sequences, {kept} and near-duplicates", [alike, sequences]
        yield f"{kept} and near-duplicates", [alike]
        yield f"{kept} and duplicates", [duplicates(holdout.SAME)]
        if settings.group_by:
            yield kept, []

    pattern = settings.group_by
    named = [_group(name, pattern, node.at("group_by")) for name in names] if pattern else _pictures(names)
    for kept_together, groupings in attempts():
        if (held := holdout.choose(holdout.merged(named, *groupings), names, holds, settings.val_share)) is not None:
            how = f"keeping {kept_together} on one side"
            break
    else:
        if settings.group_by:
            raise node.at("group_by").error(f"gives {len(set(named))} groups, and none can be spared for validation")
        held = holdout.tail(holdout.merged(named), names, settings.val_share)
        how = (
            "the last by name, since no independent groups could be spared. Neighbouring frames may flatter the scores"
        )
    if held.all():
        return pairs, [], "none could be spared"
    train, val = ([pair for pair, side in zip(pairs, held, strict=True) if side == wanted] for wanted in (False, True))
    return train, val, how


def _group(name: str, pattern: str, node: Node) -> str:
    if not (match := re.search(pattern, name)):
        raise node.error(f"does not match {name}")
    return repr(match.groups() or match[0])


def _pictures(names: list[str]) -> list[Hashable]:
    """For each file, a key that it shares with the other copies and tiles of its picture."""
    # A name that recurs in many folders, like 0001.png, is a frame's number and not one picture.
    recurring = len(set(map(stem, names))) <= 0.9 * len(names)
    groupings = []
    for keys in (map(holdout.picture_name, names), holdout.originals(names)):
        placed = [(folder(name) * recurring, key) for name, key in zip(names, keys, strict=True)]
        groupings.append(placed if len(set(placed)) > 1 else names)
    return holdout.merged(*groupings).tolist()
