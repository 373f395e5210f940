"""Layouts. Each finds a dataset's pairs and, where its files or its name give one, its label table."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from lspsearch.config.node import Node
from lspsearch.data import known, naming, synthetic, table_files, tables
from lspsearch.data.pairing import Paired, check_numbering, pair_by_key, pair_by_name, split_from_lists
from lspsearch.data.settings import ReadSettings
from lspsearch.data.tables import Table
from lspsearch.data.tree import Tree, folder, read_text, stem
from lspsearch.errors import UserError

_CAMVID_FRAME = re.compile(r"(0001TP|0006R0|0016E5|Seq05VD)_f?(\d+)")


@dataclass(frozen=True)
class Layout:
    format: str
    root: Path
    paired: Paired
    table: Table | None


Found = tuple[Paired, Table | None]


def find(root: Path, settings: ReadSettings, node: Node) -> Layout:
    tree = Tree.walk(root)
    name = _detect(tree) if settings.format == "auto" else settings.format
    for key, pattern in (("images", settings.images), ("masks", settings.masks)):
        if pattern is not None and not _matching(tree, pattern):
            raise node.at(key).error(f"no picture under {root} matches '{pattern}'")
    paired, table = _LAYOUTS.get(name, _folders)(tree, settings)
    if not paired.pairs and not paired.unusable:
        raise node.at("path").error(_nothing_found(tree, name))
    if settings.classes is not None:
        table = tables.from_setting(node.at("classes"))
    return Layout(name, root, split_from_lists(tree, paired), table)


def _detect(tree: Tree) -> str:
    def most(pattern: str) -> bool:
        sample = tree.pictures[:: len(tree.pictures) // 300 + 1]
        return sum(bool(re.search(pattern, name)) for name in sample) * 5 > len(sample)

    where = f"{tree.root.resolve().name}/".lower()
    voc_folders = any("SegmentationClass" in name for name in tree.pictures)
    signs = {
        "cityscapes": most(r"_leftImg8bit\.|_gtFine_"),
        "roboflow": tree.named("_classes.csv"),
        "cvat": tree.named("labelmap.txt"),
        "labelme": voc_folders and tree.named("class_names.txt"),
        "camvid": most(_CAMVID_FRAME.pattern) or (most("annot/") and ("camvid" in where or most("(?i)camvid"))),
        "ade20k": most(r"ADE_(train|val)_\d+"),
        "sunrgbd": most(r"(?i)sunrgbd-\w+_images/|label37/") or (most(r"img-\d{6}\.") and most(r"label13|13labels")),
        "voc": voc_folders and ("voc20" in where or most(r"VOC20|/20\d\d_\d{6}\.")),
    }
    return next((name for name, sign in signs.items() if sign), "folders")


def _paired(tree: Tree, settings: ReadSettings, guess: tuple[list[str], list[str]] | None = None) -> Paired:
    images, masks = _sides(tree, settings, guess)
    paired = pair_by_name(images, masks) if images and masks else Paired()
    if len(paired.unusable) == 2:
        try:
            check_numbering(images, masks)
        except ValueError as error:
            raise UserError(f"{tree.root}: {error}") from None
    return paired


def _sides(
    tree: Tree, settings: ReadSettings, guess: tuple[list[str], list[str]] | None
) -> tuple[list[str], list[str]]:
    images, masks = guess or naming.images_and_masks(tree.pictures)
    if settings.masks:
        masks = _matching(tree, settings.masks)
    if settings.images:
        images = _matching(tree, settings.images)
    if settings.masks or settings.images:  # the side that was not named may be all the rest
        images = sorted(set(images or tree.pictures) - set(masks if settings.masks else ()))
        masks = sorted(set(masks or tree.pictures) - set(images))
    return images, masks


def _folders(tree: Tree, settings: ReadSettings) -> Found:
    """Plain folders, and the exports of annotation tools, which are plain folders with a class table."""
    found = [] if settings.classes is not None else _outside_test(tree.named(*table_files.FILE_NAMES))
    first = None
    for name in found:
        try:
            table = tables.from_file(tree.root / name)
        except UserError as error:
            raise UserError(f"{error}. Mend it, or give the classes in data.classes.") from None
        first = first or table
        if table.entries != first.entries:
            raise UserError(
                f"{table.origin}: differs from {first.origin}, so one value may mean different classes in different "
                "masks. Export them with one table or, if one of these holds for all, name it in data.classes."
            )
    return _paired(tree, settings), first


def _synthetic(tree: Tree, settings: ReadSettings) -> Found:
    return _paired(tree, settings), known.numbered("the generator", list(synthetic.CLASSES), first=0)


def _labelme(tree: Tree, settings: ReadSettings) -> Found:
    paired, table = _folders(tree, settings)
    return paired, table and known.voc(table.origin, [entry.name for entry in table.entries])


def _voc(tree: Tree, settings: ReadSettings) -> Found:
    images, masks = naming.images_and_masks(tree.pictures)
    masks = _first_of(masks, "SegmentationClass/", "")
    return _paired(tree, settings, (images, masks)), known.voc("Pascal VOC's 21 classes", known.VOC)


def _cityscapes(tree: Tree, settings: ReadSettings) -> Found:
    pictures = [name for name in tree.pictures if "train_extra/" not in name]
    images, *kinds = (
        [name for name in pictures if stem(name).endswith(ending)]
        for ending in ("_leftImg8bit", "_gtFine_labelIds", "_gtFine_labelTrainIds")
    )

    def frame(name: str) -> tuple[str | None, str]:
        return naming.folder_split(folder(name)), re.sub(r"_(leftImg8bit|gt(Fine|Coarse)_\w+)$", "", stem(name))

    paired = pair_by_key(*_sides(tree, settings, (images, max(kinds, key=len))), frame, frame)
    # Only the name tells the two apart: trainIds read as labelIds are all legal, and all wrong.
    return paired, known.cityscapes(train_ids=any("TrainIds" in pair.mask for pair in paired.pairs))


def _camvid(tree: Tree, settings: ReadSettings) -> Found:
    masks = _first_of(tree.pictures, "annot/", r"^(?!.*(Color11|Gray)/).*_L\.", r"Gray/")
    images = [name for name in tree.pictures if not re.search(r"annot/|_L\.|(Color11|Gray)/", name)]
    paired = _paired(tree, settings, (images, masks) if masks else None)
    if not any(pair.split for pair in paired.pairs):
        paired = paired.with_splits(_camvid_split)
    return paired, known.camvid(settings.grouping)


def _camvid_split(name: str) -> str | None:
    """The usual split, which the original download does not come with."""
    if not (match := _CAMVID_FRAME.search(name)):
        return None
    sequence, frame = match[1], int(match[2])
    if sequence == "Seq05VD" or (sequence == "0001TP" and frame > 8520):
        return "test"
    return "val" if sequence == "0016E5" and 7959 <= frame <= 8159 else "train"


def _ade20k(tree: Tree, settings: ReadSettings) -> Found:
    if full := next((name for name in tree.pictures if name.endswith("_seg.png")), None):
        raise UserError(
            f"{tree.root / full}: is from ADE20K's full release, whose colours pack thousands of classes with "
            "instances. Use the 150-class ADEChallengeData2016."
        )
    images, masks = naming.images_and_masks(tree.pictures)
    paired = _paired(tree, settings, (images, _first_of(masks, r"(^|/)annotations/", "")))
    names = [f"class {value}" for value in range(1, 151)]
    for text in tree.named("objectinfo150.txt")[:1]:
        names = [entry.name for entry in tables.from_file(tree.root / text).entries]
    shifted = any("detectron2" in pair.mask for pair in paired.pairs)
    return paired, known.numbered("ADE20K's 150 classes", names, first=0 if shifted else 1)


def _sunrgbd(tree: Tree, settings: ReadSettings) -> Found:
    photos = [name for name in tree.pictures if name.lower().endswith((".jpg", ".jpeg"))]
    labels = [name for name in tree.pictures if name.lower().endswith(".png") and "depth" not in name.lower()]
    coarse = [name for name in labels if re.search(r"label13|13label", name)]
    fine = _first_of(sorted(set(labels) - set(coarse)), r"(^|/)label37/", "label37/", "")
    if coarse and not fine:
        raise UserError(f"{tree.root / coarse[0]}: is one of SUN RGB-D's 13-class masks. Use the 37-class ones.")
    images, masks = _sides(tree, settings, (photos, fine))
    # Images are numbered from 1 in each split. Handa's masks are in one run, the test split's 5,050 first.
    one_run = not any(split == "train" and number <= 5050 for split, number in map(_numbered, masks))
    listed: dict[tuple[str | None, int], tuple[str | None, int]] = {}
    for text in tree.named("train37.txt", "test37.txt"):  # each line has an image, its depth map and its mask
        rows = map(str.split, read_text(tree.root / text, 10 * table_files.MAX_BYTES).splitlines())
        listed |= {_numbered(row[0]): _numbered(row[-1]) for row in rows if row}

    def image_key(name: str) -> object:
        split, number = _numbered(name)
        if (split, number) in listed:
            return mask_key(listed[split, number])
        return number + 5050 * (split == "train") if one_run else (split, number)

    def mask_key(numbered: tuple[str | None, int]) -> object:
        return numbered[1] if one_run else numbered

    paired = pair_by_key(images, masks, image_key, lambda name: mask_key(_numbered(name)))
    if one_run:  # so that spare test masks in a flat folder are not held against the training split
        paired.unusable = [
            u._replace(split=u.split or ("test" if _numbered(u.name)[1] <= 5050 else "train")) for u in paired.unusable
        ]
    shifted = any("semseg-label37" in name for name in masks)
    return paired, known.numbered("SUN RGB-D's 37 classes", known.SUNRGBD, first=0 if shifted else 1)


def _numbered(name: str) -> tuple[str | None, int]:
    return naming.folder_split(folder(name)), int((re.findall(r"\d+", stem(name)) or [0])[-1])


def _first_of(names: list[str], *patterns: str) -> list[str]:
    """The names that match the first pattern that any matches."""
    return next(filter(None, ([name for name in names if re.search(pattern, name)] for pattern in patterns)), [])


def _matching(tree: Tree, pattern: str) -> list[str]:
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    return [name for name in tree.pictures if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")]


def _outside_test(names: Iterable[str]) -> list[str]:
    return [name for name in names if naming.folder_split(folder(name)) != "test"]


def _nothing_found(tree: Tree, format: str) -> str:
    if not tree.pictures:
        return f"{tree.root} holds no pictures. If they are in an archive, unpack it first."
    folders = sorted({folder(name) or "the folder itself" for name in tree.pictures})
    polygons = (
        " Polygons in JSON files must be exported as masks first."
        if any(t.endswith(".json") for t in tree.texts)
        else ""
    )
    return (
        f"found no images with masks in {tree.root}, read as '{format}'. Its pictures are in: "
        f"{', '.join(folders[:8])}. Give the folder that holds both, and if need be name them with "
        f"data.images and data.masks.{polygons}"
    )


_LAYOUTS: dict[str, Callable[[Tree, ReadSettings], Found]] = {
    "ade20k": _ade20k,
    "camvid": _camvid,
    "cityscapes": _cityscapes,
    "labelme": _labelme,
    "sunrgbd": _sunrgbd,
    "synthetic": _synthetic,
    "voc": _voc,
}
