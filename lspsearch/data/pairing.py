"""Pairs images with masks by an explicit key, never by their order, and gives each pair its split."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lspsearch.data import naming
from lspsearch.data.tree import Tree, folder, read_text, stem

_MAX_LIST_BYTES = 200_000_000

_LIST_WORDS = {"list", "set", "split", "files", "ids", "names", "images", "data"}

Key = Callable[[str], Hashable]


class Pair(NamedTuple):
    """Names relative to the dataset's folder. The split is None where nothing gives one."""

    image: str
    mask: str
    split: str | None


class Unusable(NamedTuple):
    name: str
    cause: str
    split: str | None


@dataclass
class Paired:
    pairs: list[Pair] = field(default_factory=list)
    unusable: list[Unusable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def with_splits(self, split_of: Callable[[str], str | None]) -> Paired:
        pairs = [pair._replace(split=split_of(pair.image)) for pair in self.pairs]
        return Paired(pairs, [entry._replace(split=split_of(entry.name)) for entry in self.unusable], self.notes)


def pair_by_name(images: Sequence[str], masks: Sequence[str]) -> Paired:
    """Tries keys from the strictest to the loosest, and takes the first that pairs the most."""
    best: Paired | None = None
    best_score = (-1, -1)
    for image_key, mask_key in _keys(images, masks):
        paired = pair_by_key(images, masks, image_key, mask_key)
        score = (len(paired.pairs), -len(paired.unusable))
        if best is None or score > best_score:
            best, best_score = paired, score
        if len(paired.pairs) == min(len(images), len(masks)):
            break
    assert best
    return best


def pair_by_key(images: Sequence[str], masks: Sequence[str], image_key: Key, mask_key: Key) -> Paired:
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (names, key) in enumerate(((images, image_key), (masks, mask_key))):
        for name in names:
            groups[key(name)][side].append(name)
    paired = Paired()
    for own_images, own_masks in groups.values():
        cause = _obstacle(own_images, own_masks)
        if cause is None:
            paired.pairs.append(Pair(own_images[0], own_masks[0], _split(own_images[0]) or _split(own_masks[0])))
        else:
            paired.unusable += [Unusable(name, cause, _split(name)) for name in own_images or own_masks]
    return paired


def split_from_lists(tree: Tree, paired: Paired) -> Paired:
    """Where no folder names a split, lists such as train.txt may, or the files' own names."""
    if any(pair.split for pair in paired.pairs):
        return paired
    stems = {stem(pair.image) for pair in paired.pairs}
    listed: dict[str, str] = {}
    for split, text in _lists(tree):
        names = _listed(read_text(tree.root / text, _MAX_LIST_BYTES), stems)
        if absent := names - stems:
            paired.notes.append(
                f"{len(absent):,} of the {len(names):,} names in {text} have no pair: {min(absent)}, ..."
            )
        if twice := {name for name in names & stems if listed.get(name, split) != split}:
            paired.notes.append(f"{len(twice):,} names are on two lists, and go to {split}: {min(twice)}, ...")
        listed |= dict.fromkeys(names, split)
    if stems & listed.keys():
        # Only what is listed counts: most of Pascal VOC's pictures have no mask, and are on no list.
        paired.unusable = [entry for entry in paired.unusable if stem(entry.name) in listed]
        return paired.with_splits(lambda name: listed.get(stem(name)))
    named = {naming.split_named(name) for name in stems}
    if "train" in named and None not in named:
        return paired.with_splits(lambda name: naming.split_named(stem(name)))
    return paired


def check_numbering(images: Sequence[str], masks: Sequence[str]) -> None:
    """Raises ValueError if one side counts from 0 and the other from 1: all but two would pair, and all wrongly."""
    first, second = (
        sorted(int(("0", *re.findall(r"\d+", stem(name)))[-1]) for name in side) for side in (images, masks)
    )
    if len(first) == len(second) > 2 and {a - b for a, b in zip(first, second, strict=True)} in ({1}, {-1}):
        raise ValueError(
            f"the images are numbered {first[0]} to {first[-1]} and the masks {second[0]} to {second[-1]}, so each may "
            "belong to its neighbour. Renumber them, or remove the two that have no partner."
        )


def _lists(tree: Tree) -> Iterator[tuple[str, str]]:
    """Training lists come first, so that a name on two lists is not trained on."""
    for split in ("train", "val", "test"):
        for text in (text for text in tree.texts if text.lower().endswith((".txt", ".csv"))):
            # Pascal VOC has lists for its other tasks too.
            ours = "ImageSets/" not in text or "ImageSets/Segmentation/" in text
            if (
                ours
                and naming.split_named(stem(text)) == split
                and len(set(naming.words(stem(text))) - _LIST_WORDS) == 1
            ):
                yield split, text


def _listed(text: str, stems: set[str]) -> set[str]:
    """A line is a name, or has one among its columns, with or without a folder and an extension."""
    names = []
    for line in filter(None, map(str.strip, text.replace("\\", "/").splitlines())):
        cells = [line, *re.split(r'[,;\t"]+', line), *line.split()]
        forms = (form for cell in cells for form in (stem(cell), stem(f"{cell}.")))
        names.append(next((form for form in forms if form in stems), stem(cells[-1]) or line[:80]))
    return set(names[0 if names and names[0] in stems else 1 :])  # the first line may be a header


def _split(name: str) -> str | None:
    return naming.folder_split(folder(name))


def _obstacle(images: list[str], masks: list[str]) -> str | None:
    if not images or not masks:
        return "has no mask of the same name" if images else "has no image of the same name"
    if len(images) > 1:
        return f"shares its name with another image ({images[0]}, {images[1]}), so its mask is unclear"
    if len(masks) > 1:
        return (
            f"has several masks ({masks[0]}, {masks[1]}). Choose a folder with data.masks or, if there is one file "
            "for each class, merge them into one mask, deciding which class wins where they overlap"
        )
    if len({_split(images[0]), _split(masks[0])} - {None}) > 1:
        return f"has no mask in its own split, only {masks[0]}"
    return None


def _keys(images: Sequence[str], masks: Sequence[str]) -> Iterator[tuple[Key, Key]]:
    places: tuple[Key, ...] = (lambda name: (_split(name), naming.folder_rest(folder(name))), _split, lambda name: None)
    for stems in ((stem, stem), (naming.bare_stems(images), naming.bare_stems(masks))):
        for place in places:
            yield _joined(place, stems[0]), _joined(place, stems[1])


def _joined(place: Key, name_of: Key) -> Key:
    return lambda name: (place(name), name_of(name))
