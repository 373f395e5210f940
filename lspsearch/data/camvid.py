"""CamVid in the SegNet layout."""

from pathlib import Path

from lspsearch.data.source import IGNORE, Pair, Source
from lspsearch.errors import UserError

CLASSES = (
    *("Sky", "Building", "Pole", "Road", "Pavement", "Tree"),
    *("SignSymbol", "Fence", "Car", "Pedestrian", "Bicyclist"),
)
_FOLDERS = ("train", "trainannot", "val", "valannot")


def find(root: Path) -> Source:
    """Raises ValueError if the folder is not in this layout."""
    if missing := [name for name in _FOLDERS if not (root / name).is_dir()]:
        raise ValueError(
            f"{root} has no folder {', '.join(missing)}. CamVid in the SegNet layout has {', '.join(_FOLDERS)}."
        )
    labels = {index: index for index in range(len(CLASSES))} | {len(CLASSES): IGNORE}
    return Source("CamVid", CLASSES, labels, train=_pairs(root, "train"), val=_pairs(root, "val"))


def _pairs(root: Path, split: str) -> list[Pair]:
    images, masks = _by_stem(root / split), _by_stem(root / f"{split}annot")
    for stem in sorted(images.keys() ^ masks.keys()):
        if stem in images:
            raise UserError(f"{images[stem]}: has no mask in {root / f'{split}annot'}")
        raise UserError(f"{masks[stem]}: has no image in {root / split}")
    return [Pair(images[stem], masks[stem]) for stem in sorted(images)]


def _by_stem(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".png", ".jpg", ".jpeg") and not path.name.startswith("."):
            if path.stem in found:
                raise UserError(f"{path}: has the same name as {found[path.stem].name}, so its pair is unclear")
            found[path.stem] = path
    if not found:
        raise UserError(f"{folder}: holds no PNG or JPEG files")
    return found
