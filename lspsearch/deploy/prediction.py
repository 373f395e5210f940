"""Masks and overlays for a user's images."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from lspsearch import gate
from lspsearch.config import files
from lspsearch.config.settings import Size
from lspsearch.data import palette, pictures
from lspsearch.data.tree import Tree
from lspsearch.deploy.models import Model
from lspsearch.errors import UserError
from lspsearch.progress import Progress
from lspsearch.reporting import formats
from lspsearch.reporting.tables import Table

_CLASSES = "classes.csv"


def predict(model: Model, inputs: Sequence[Path], out: Path, force: bool, progress: Progress) -> list[Path]:
    """Returns the masks. Every image is checked before anything is written."""
    card, images = model.card, _named(inputs)
    colours, sizes = palette.colours(range(len(card.classes), 0, -1)), {}
    targets = {name: (out / "masks" / f"{name}.png", out / "overlays" / f"{name}.jpg") for name in images}
    for name, path in images.items():
        with _reading(path), pictures.opened(path) as picture:
            turned = card.exif and pictures.orientation(picture) >= 5
            sizes[name] = Size(*picture.size) if turned else Size(*picture.size[::-1])
            if not card.intensity and pictures.deep_pixels(picture, path) is not None:
                raise ValueError("has more than 8 bits a channel, and the model was trained on 8")
            picture.load()
        for target in targets[name]:
            files.require_free(target, force)
    rows = [[str(n), name, *map(str, colours[n])] for n, name in enumerate(card.classes)]
    files.write_new(out / _CLASSES, formats.as_csv(Table(["id", "name", "r", "g", "b"], rows)), force)
    with gate.working() as give_way, progress.bar("Predicting", len(images)) as advance:
        for name, path in images.items():
            give_way()
            with _reading(path):
                small, whole = (
                    pictures.read_image(path, s, card.exif, card.intensity) for s in (card.size, sizes[name])
                )
            mask = Image.fromarray(model.labels(small, sizes[name]).byte().cpu().numpy())
            mask.putpalette(colours.tobytes())
            overlay = Image.blend(Image.fromarray(whole), mask.convert("RGB"), 0.5)
            for target, picture, form in zip(targets[name], (mask, overlay), ("png", "jpeg"), strict=True):
                picture.save(file := io.BytesIO(), form, quality=90)
                files.write_whole(target, file.getvalue())
            advance(1)
    return [mask for mask, _ in targets.values()]


def _named(inputs: Sequence[Path]) -> dict[str, Path]:
    """By the name of its outputs: its path within its folder, with the ending only if another image needs that."""
    found: dict[Path, Path] = {}
    for given in inputs:
        if given.is_dir():
            within = Path(given.resolve().name if inputs[1:] else "")
            tree = Tree.walk(given)
            earlier = [(given / table).parent for table in tree.named(_CLASSES)]
            written = [
                (at / kind).resolve() for at in earlier if (at / "overlays").is_dir() for kind in ("masks", "overlays")
            ]
            own = {given / name: within / name for name in tree.pictures}
            if not (own := {p: n for p, n in own.items() if not any(map(p.resolve().is_relative_to, written))}):
                raise UserError(f"{given}: holds no pictures")
            found |= own
        else:
            found[given] = Path(given.name)
    stems, named = Counter(name.with_suffix("") for name in found.values()), dict[str, Path]()
    for path, name in found.items():
        key = (name if stems[name.with_suffix("")] > 1 else name.with_suffix("")).as_posix()
        if named.setdefault(key, path) != path:
            raise UserError(f"{named[key]} and {path} would have one mask. Give their folders, or predict them apart.")
    return named


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except pictures.DECODE_ERRORS as error:
        raise UserError(f"{path}: cannot be read: {error}") from None
