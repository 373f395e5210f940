"""Decodes images and masks. Images become 8-bit RGB; a mask's values are never converted."""

import math
import warnings
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from lspsearch.config.settings import Size
from lspsearch.data.tables import COLOUR, MAX_VALUE

MAX_PIXELS = 120_000_000

Kind = Literal["grey", "palette", "rgb"]
DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, MemoryError)

# Our own limit is checked instead, in `opened`.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Mask(NamedTuple):
    kind: Kind
    values: np.ndarray
    """Grey levels, palette indices or colour codes."""
    palette: list[int]
    """A colour code for each index."""


def opened(path: Path) -> Image.Image:
    """Reads only the header, so that a decompression bomb is refused before it costs anything."""
    if not path.is_file():
        raise ValueError("is missing, or not a file")
    try:
        picture = Image.open(path)
    except Image.DecompressionBombError:
        raise ValueError(f"has more pixels than the limit of {MAX_PIXELS:,}") from None
    except UnidentifiedImageError:
        raise ValueError("is not a picture in a format that can be read") from None
    if picture.width * picture.height > MAX_PIXELS:
        picture.close()
        raise ValueError(f"has more pixels than the limit of {MAX_PIXELS:,}")
    return picture


def orientation(picture: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. Pillow applies a TIFF's as it loads."""
    tag = 1 if picture.format == "TIFF" else picture.getexif().get(ExifTags.Base.Orientation, 1)
    return tag if tag in range(2, 9) else 1


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def deep_pixels(picture: Image.Image, path: Path) -> np.ndarray | None:
    """The pixels of a picture with more than 8 bits a channel, without alpha. None for any other."""
    if picture.mode in ("I", "F") or picture.mode.startswith("I;16"):
        return np.asarray(picture)
    tiles = getattr(picture, "tile", [])
    if picture.format not in ("PNG", "TIFF") or not tiles or ";16" not in str(tiles[0][3]):
        return None
    import imagecodecs  # Pillow keeps only the high byte of deep colour, which leaves a 12-bit picture black

    pixels = imagecodecs.imread(path, picture.format.lower())
    if pixels.shape[:2] != picture.size[::-1]:
        pixels = np.moveaxis(pixels, 0, -1)
    return pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., :3]


def intensity_scale(darkest: float, brightest: float) -> tuple[float, float]:
    """From 0 to a whole number of bits, so that a 12-bit camera gets 4095 whichever of its pictures are at hand.

    Where that would waste most of the range, as for a thermal camera, the values' own range.
    """
    black, white = min(0.0, darkest), float(2 ** max(1, math.ceil(brightest)).bit_length() - 1)
    return (darkest, brightest) if 0 < brightest - darkest < (white - black) / 4 else (black, white)


def read_image(path: Path, size: Size, exif: bool, intensity: tuple[float, ...] | None) -> np.ndarray:
    """(height, width, 3) at `size`. A deep picture is scaled so that `intensity` spans black to white."""
    with opened(path) as picture:
        deep = deep_pixels(picture, path)
        turn = orientation(picture) if exif else 1
        stored = size[::-1] if turn < 5 else size
        if deep is None:
            picture.draft(None, (2 * stored[0], 2 * stored[1]))
            shallow = eight_bit(picture)
        else:
            assert intensity
            scaled = (deep.astype(np.float32) - intensity[0]) * (255 / (intensity[1] - intensity[0]))
            shallow = Image.fromarray(np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)).convert("RGB")
        return upright(np.asarray(shallow.resize(stored, Image.Resampling.BILINEAR)), turn)


def eight_bit(picture: Image.Image) -> Image.Image:
    picture.load()
    picture.info.pop("transparency", None)  # alpha is dropped, and Pillow would warn of it
    return picture.convert("RGB")


def read_mask(picture: Image.Image, path: Path) -> Mask:
    if (deep := deep_pixels(picture, path)) is not None:
        if deep.ndim == 3 and (deep != deep[..., :1]).any():
            raise ValueError("is a colour mask with more than 8 bits a channel")
        deep = deep[..., 0] if deep.ndim == 3 else deep
        if not ((deep >= 0) & (deep <= MAX_VALUE) & (deep == deep.round())).all():
            raise ValueError(f"holds values that are not whole numbers from 0 to {MAX_VALUE}")
        return Mask("grey", deep.astype(np.uint16), [])
    if picture.mode == "P":
        colours = np.zeros(3 * 256, np.uint8)
        given = picture.getpalette() or []
        colours[: len(given)] = given
        return Mask("palette", np.asarray(picture), _codes(colours.reshape(256, 3)).tolist())
    if picture.mode in ("1", "L"):
        return Mask("grey", np.asarray(picture.convert("L")), [])
    if picture.mode not in ("RGB", "RGBA", "LA"):
        raise ValueError(f"has the pixel format {picture.mode}, which is none that a mask is stored in")
    pixels = np.asarray(picture.convert("RGBA") if picture.mode == "LA" else picture)
    if pixels.shape[2] == 4 and (alpha := pixels[..., 3:]).min() < 255:
        # The mask is painted on a clear sheet or, if the paint is all black, drawn in the alpha channel alone.
        painted = (pixels[..., :3] * (alpha > 0)).any(2)
        if painted.any() and (~painted & (alpha[..., 0] == 255)).any():
            raise ValueError("has both clear and black pixels, which would be one class. Give one of them a colour")
        pixels = pixels * (alpha > 0) if painted.any() else alpha.repeat(3, 2)
    return Mask("rgb", _codes(pixels), [])


def _codes(pixels: np.ndarray) -> np.ndarray:
    codes = np.full(pixels.shape[:-1], COLOUR >> 24, np.int32)
    for channel in range(3):
        codes <<= 8
        codes |= pixels[..., channel]
    return codes
