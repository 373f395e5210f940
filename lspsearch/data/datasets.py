"""A user's own torch Dataset, written into the cache as plain folders so that it gets the same checks as any data."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lspsearch.data.folders import built_once
from lspsearch.data.labels import IGNORE
from lspsearch.data.tables import MAX_VALUE
from lspsearch.errors import UserError
from lspsearch.machine import cache_folder
from lspsearch.progress import Progress


def export(train: Any, val: Any, progress: Progress) -> Path:
    """Every item is read on every call, since nothing else can tell whether a Dataset has changed."""
    splits = {
        name: dataset for name, dataset in (("train", train), ("val", val)) if dataset is not None or name == "train"
    }
    digest = hashlib.sha256()
    for name, arrays in _items(splits, "Reading", progress):
        digest.update(_digest(name, arrays))
    folder = cache_folder("datasets") / digest.hexdigest()[:16]
    with built_once(folder, type(train).__name__) as scratch:
        if scratch:
            again = hashlib.sha256()
            for name, arrays in _items(splits, "Storing", progress):
                again.update(_digest(name, arrays))
                for role, array in zip(("images", "masks"), arrays, strict=True):
                    (scratch / role / name).parent.mkdir(parents=True, exist_ok=True)
                    Image.fromarray(array).save(scratch / role / name, compress_level=1)
            if again.digest() != digest.digest():
                raise UserError(
                    "the Dataset gives other items each time. Remove its random transforms: training has its own."
                )
    return folder


def _items(
    splits: dict[str, Any], verb: str, progress: Progress
) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    for split, dataset in splits.items():
        if not hasattr(dataset, "__len__") or not hasattr(dataset, "__getitem__") or not len(dataset):
            raise UserError(
                f"{split} must be a Dataset with a length and at least one item. Of a DataLoader, give .dataset"
            )
        with progress.bar(f"{verb} the {split} Dataset", len(dataset)) as advance:
            for index in range(len(dataset)):
                item = dataset[index]
                try:
                    if not isinstance(item, tuple | list) or len(item) != 2:
                        raise ValueError("must be a pair, (image, mask)")
                    arrays = _image(item[0]), _mask(item[1])
                except ValueError as error:
                    raise UserError(f"the {split} Dataset, item {index}: {error}") from None
                yield f"{split}/item{index:07}.png", arrays
                advance(1)


def _digest(name: str, arrays: tuple[np.ndarray, ...]) -> bytes:
    return repr([name, *((array.shape, hashlib.sha256(array.tobytes()).digest()) for array in arrays)]).encode()


def _channels_last(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):  # a tensor, perhaps on a GPU or of a type that NumPy lacks
        value = value.detach().cpu().float() if value.is_floating_point() else value.cpu()
    array = np.asarray(value)
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] not in (1, 3, 4):
        array = np.moveaxis(array, 0, 2)
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"the shape {array.shape} is not that of a picture with 1, 3 or 4 channels")
    return array[..., 0] if array.shape[2:] == (1,) else array


def _image(value: Any) -> np.ndarray:
    pixels = _channels_last(value.convert("RGB") if getattr(value, "mode", "") in ("P", "1", "LA", "CMYK") else value)
    if pixels.dtype == np.uint8 or (pixels.dtype == np.uint16 and pixels.ndim == 2):
        return pixels
    if pixels.dtype.kind != "f" or not (pixels.min() >= 0 and pixels.max() <= 1.001):
        raise ValueError(
            f"the image is {pixels.dtype} from {pixels.min():g} to {pixels.max():g}. "
            "Give uint8, or floats from 0 to 1, with no normalisation."
        )
    return (pixels * 255).round().astype(np.uint8)


def _mask(value: Any) -> np.ndarray:
    values = _channels_last(value).astype(np.float32)
    if (values != values.round()).any() or values.max() > (255 if values.ndim == 3 else MAX_VALUE):
        raise ValueError("the mask must hold class indices. ToTensor and smooth resizing turn them into fractions.")
    if values.ndim == 3 and values.max() <= 1:
        raise ValueError("the mask looks one-hot. Give class indices, of shape (height, width).")
    values[values < 0] = IGNORE  # torch's losses ignore -100, and many datasets use -1
    return values.astype(np.uint8 if values.max() <= 255 else np.uint16)
