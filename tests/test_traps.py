"""The ways in which masks get misread without an error. Each gives the right value, or a message with the cause."""

import itertools
import os
import resource
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from helpers import COMMAND, bands, check, first_row, paletted, photo, save, write_pairs
from PIL import Image, ImageOps

from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.data.cache import prepare
from lspsearch.progress import Progress

BLACK, RED, GREEN, BLUE = (0, 0, 0), (200, 0, 0), (0, 200, 0), (0, 0, 200)
TABLE = "name,r,g,b\nsky,0,0,0\nroad,200,0,0\ntree,0,200,0\n"


def first_image(source, index=0):
    return source.read(source.splits["train"].pairs[index], Size(32, 48))[0]


def test_a_palette_mask_is_read_by_index_not_as_grey():
    write_pairs([paletted(bands(0, 1, 2), [RED, BLACK, GREEN])])
    assert first_row(check("classes=[a, b, c]")) == ["a", "b", "c"]


def test_palettes_renumbered_by_an_optimiser_are_read_by_colour():
    write_pairs([paletted(bands(0, 1), [BLACK, RED]), paletted(bands(0, 1), [GREEN, BLACK]), bands(0)])
    assert first_row(check(), 1) == ["colour 0,200,0", "colour 0,0,0"]
    Path("data/classes.txt").write_text("sky\nroad\ntree\n")
    with pytest.raises(UserError, match="palettes differ"):
        check()
    Path("data/classes.txt").rename("data/class_dict.csv").write_text(TABLE)
    assert [first_row(check(), n) for n in range(3)] == [["sky", "road"], ["tree", "sky"], ["sky"]]


def test_grey_masks_that_an_optimiser_gave_palettes_keep_their_levels():
    write_pairs([bands(0, 1, 2), paletted(bands(0, 1), [(2, 2, 2), BLACK])])
    assert first_row(check(), 1) == ["class 2", "class 0"]


@pytest.mark.parametrize(
    "mask",
    [
        bands(0, 255),
        bands(0, 1),
        bands(False, True, dtype=bool),
        bands(0, 65535, dtype=np.uint16),
        bands(BLACK, (255, 255, 255)),
        bands((*BLACK, 255), (255, 255, 255, 255)),
        bands((*BLACK, 0), (*BLACK, 255)),
        bands((255, 255, 255, 0), (255, 255, 255, 255)),
    ],
    ids=["255", "1", "1-bit", "16-bit", "RGB", "RGBA", "alpha alone", "on a clear sheet"],
)
def test_255_is_foreground_in_binary_masks(mask):
    write_pairs([mask, np.zeros_like(mask)])
    source = check()
    assert (first_row(source), first_row(source, 1)) == (["background", "foreground"], ["background"])
    assert source.splits["val"].ignored == 0


def test_255_is_foreground_beside_a_list_of_two_names():
    write_pairs([bands(0, 255)])
    assert first_row(check("classes=[skin, mole]")) == ["skin", "mole"]


@pytest.mark.parametrize("change", ["ignore=[255]", "classes=[a, b, c]"])
def test_one_class_is_never_left_to_score_100(change):
    write_pairs([bands(0, 255)])
    with pytest.raises(UserError, match="only the class"):
        check(change)


def test_255_is_ignored_beside_class_indices():
    write_pairs([bands(0, 1, 2, 255)])
    assert first_row(check()) == first_row(check("ignore=[]")) == ["class 0", "class 1", "class 2", None]


@pytest.mark.parametrize("masks", [[bands(0, 50, 100, 255)], [bands(0, 1), bands(0, 255)]])
def test_an_unclear_255_stops_with_the_setting(masks):
    write_pairs(masks)
    with pytest.raises(UserError, match=r"data.classes: .*255.*data.ignore"):
        check()
    assert check("ignore=[255]").splits["train"].ignored > 0


def test_grey_levels_share_one_table_for_the_dataset():
    write_pairs([bands(0, 85), bands(170, 255), bands(0, 255)])
    source = check()
    assert [first_row(source, n) for n in (1, 2)] == [["class 170", "class 255"], ["class 0", "class 255"]]


def test_one_mask_file_for_each_class_is_refused():
    for name in ("road", "car"):
        write_pairs([bands(BLACK, (255, 255, 255))], mask=f"masks/{{split}}/{name}/p{{n}}.png")
    with pytest.raises(UserError, match=r"several masks.*which class wins where they overlap"):
        check()
    assert first_row(check("masks=masks/*/road")) == ["background", "foreground"]


@pytest.mark.parametrize(
    ("dtype", "suffix"), [(np.uint16, "png"), (np.uint16, "tif"), (np.int32, "tif"), (np.float32, "tif")]
)
def test_16_bits_are_not_narrowed(dtype, suffix):
    write_pairs([bands(0, 256, 257, 513, dtype=dtype)], mask="masks/{split}/p{n}." + suffix)
    assert first_row(check()) == ["class 0", "class 256", "class 257", "class 513"]


def test_instance_ids_are_not_taken_for_classes():
    write_pairs([bands(*range(n)) for n in (2, 4, 6, 8, 12)])
    with pytest.raises(UserError, match="instance ids"):
        check()
    assert first_row(check("classes={0: background, 1-65535: object}"), 4) == ["background", "object"]


def test_the_meaning_of_0_is_printed_and_never_inferred():
    write_pairs([bands(0, 1, 2, 2, 2, 2)])
    assert "0 is scored, as 'class 0'. If it means 'not labelled', add it to data.ignore" in check().notes
    assert first_row(check("ignore=[0]")) == [None, "class 1", "class 2"]
    assert check("classes=[a, b, c]", "ignore=a").classes == ("b", "c")


def test_labels_that_were_already_remapped_are_not_mapped_again():
    write_pairs([bands(0, 7, 255)], "{split}/a{n}_leftImg8bit.png", "{split}/a{n}_gtFine_labelIds.png")
    with pytest.raises(UserError, match="holds 255, which is not in the label table"):
        check()


def test_a_few_unknown_colours_are_ignored_and_counted_and_many_are_refused():
    mask = bands(BLACK, RED).copy()
    mask[0, 24] = (100, 0, 0)
    write_pairs([mask])
    Path("data/class_dict.csv").write_text(TABLE)
    source = check()
    assert (first_row(source), source.splits["train"].ignored) == (["sky", None, "road"], 1)
    assert "2 pixels are ignored for colours in no class: (100,0,0)" in source.notes
    write_pairs([bands(BLACK, RED, (1, 2, 3))])
    with pytest.raises(UserError, match=r"33.3% of the pixels.*\(1,2,3\)"):
        check()


def test_masks_saved_as_bgr_are_refused():
    write_pairs([bands(BLACK, BLUE, GREEN)])
    Path("data/class_dict.csv").write_text(TABLE)
    with pytest.raises(UserError, match="BGR"):
        check()


def test_pairs_go_by_name_and_orphans_and_duplicates_are_named():
    write_pairs([bands(0, 1 + n % 3) for n in range(12)])
    Path("data/masks/train/p0.png").unlink()
    Path("data/images/train/p1.png").unlink()
    save(Path("data/images/val/p2.jpg"), photo())
    source = check()
    assert all(Path(pair.image).stem == Path(pair.mask).stem for pair in source.splits["train"].pairs)
    assert sorted(line.split(" (")[0] for line in source.left_out) == [
        "images/train/p0.png: has no mask of the same name",
        "images/val/p2.jpg: shares its name with another image",
        "images/val/p2.png: shares its name with another image",
        "masks/train/p1.png: has no image of the same name",
    ]


def test_numbering_that_is_off_by_one_is_refused():
    write_pairs([bands(0, 1)] * 12, splits=[""])
    Path("data/masks/p0.png").rename("data/masks/p12.png")
    with pytest.raises(UserError, match="numbered 0 to 11 and the masks 1 to 12"):
        check()


def test_a_speck_a_photograph_and_hidden_black_make_no_classes():
    speck = bands(BLACK, RED).copy()
    speck[3, 3] = (77, 77, 77)
    hidden = bands((*BLACK, 0), (*BLACK, 255), (*RED, 255))
    write_pairs([speck, photo(), hidden] + [bands(BLACK, RED)] * 7)
    source = check()
    assert source.classes == ("colour 0,0,0", "colour 200,0,0")
    assert "looks like a photograph" in source.left_out[0]
    assert "both clear and black" in source.left_out[1]


def test_instance_ids_that_run_on_through_the_dataset_are_not_classes():
    write_pairs([bands(0, 2 * n + 300, 2 * n + 301, dtype=np.uint16) for n in range(8)], splits=[""])
    with pytest.raises(UserError, match="instance ids"):
        check()


@pytest.mark.parametrize(
    ("levels", "expected"),
    [((-9999, 0.25, 1), (0, 1)), ((29000, 29100, 29255), (29000, 29255)), ((-1000, 0, 2000), (-1000, 2047))],
    ids=["no data", "thermal", "CT"],
)
def test_deep_images_keep_their_contrast(levels, expected):
    write_pairs([bands(0, 1)] * 3, image="images/{split}/p{n}.tif")
    for path in Path("data/images").rglob("*.tif"):
        save(path, bands(*levels, dtype=np.float32))
    assert check().intensity == expected
    save(path, bands(0, 1e7, dtype=np.float32))
    with pytest.raises(UserError, match=r"data.intensity: is needed"):
        check()


def test_a_bare_stem_never_pairs_across_splits():
    write_pairs([bands(0, 1)] * 3, mask="masks/p{n}.png")
    with pytest.raises(UserError, match="cannot be used"):
        check()


def test_the_overlay_sheet_shows_each_class_where_the_mask_has_it():
    write_pairs([bands(0, 1)])
    save(Path("data/images/train/p0.png"), bands(BLACK))
    check("classes=['$\\x{$', _b]", sheet="sheet.png")
    sheet = np.asarray(Image.open("sheet.png").convert("RGB"))
    row = sheet[((sheet == 0).all(2).sum(1) > 200).nonzero()[0][10]]  # through the black image and its overlay
    runs = [
        len(run)
        for colour, pixels in itertools.groupby(row.tolist())
        if len(run := list(pixels)) > 20 and colour != [255] * 3
    ]
    assert runs == pytest.approx([runs[0], runs[0] / 2, runs[0] / 2], rel=0.05)


def test_a_few_size_mismatches_are_left_out_by_name_and_many_are_an_error():
    write_pairs([bands(0, 1)] * 8)
    save(Path("data/masks/val/p3.png"), bands(0, 1, size=(16, 24)))
    assert check().left_out == ["images/val/p3.png: is 32x48, but its mask masks/val/p3.png is 16x24"]
    for n in range(3):
        save(Path(f"data/masks/val/p{n}.png"), bands(0, 1, size=(48, 32)))
    with pytest.raises(UserError, match=r"(?s)4 of 8 val pairs cannot be used.*data.max_unusable: 0.5"):
        check()
    assert len(check("max_unusable=0.5").left_out) == 4


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("LA", "png"), ("RGBA", "png"), ("P", "png"), ("CMYK", "tif")]
)
def test_images_of_any_mode_become_rgb(mode, suffix):
    write_pairs([bands(0, 1)], image="images/{split}/p{n}." + suffix)
    save(Path(f"data/images/train/p0.{suffix}"), Image.fromarray(bands(0, 102, 204)).convert(mode))
    assert np.array_equal(first_image(check()), bands(BLACK, (102,) * 3, (204,) * 3))


@pytest.mark.parametrize(
    ("channels", "suffix"), [((), "png"), ((), "tif"), ((3,), "png"), ((3,), "tif"), ((4,), "png")]
)
def test_12_bit_images_get_one_scale_for_the_dataset(channels, suffix):
    write_pairs([bands(0, 1)] * 2, image="images/{split}/p{n}." + suffix)
    for n, levels in enumerate(((0, 1028, 4000), (0, 257, 1028))):
        pixels = bands(*(np.full(channels, level) for level in levels), dtype=np.uint16)
        imagecodecs.imwrite(f"data/images/train/p{n}.{suffix}", pixels)
    source = check()
    assert source.intensity == (0, 4095)
    assert [first_image(source, n)[0, ::16, 0].tolist() for n in (0, 1)] == [[0, 64, 249], [0, 16, 64]]
    assert first_image(check("intensity=[0, 1028]"))[0, ::16, 0].tolist() == [0, 255, 255]


@pytest.mark.parametrize("how", ["JPEG", "bilinear", "bilinear indices", "colours"])
def test_blurred_masks_are_refused(how):
    rows, columns = np.indices((64, 96))
    disc = (np.hypot(rows - 30, columns - 40) < 22).astype(np.uint8)
    sharp = {"bilinear indices": disc * 6, "colours": disc[..., None] * np.uint8(RED)}.get(how, disc * 255)
    mask = sharp if how == "JPEG" else Image.fromarray(sharp).resize((80, 50), Image.Resampling.BILINEAR)
    write_pairs([mask], mask="masks/{split}/p{n}." + ("jpg" if how == "JPEG" else "png"))
    with pytest.raises(UserError, match=r"data.classes: .*blurred"):
        check()
    if how == "JPEG":
        assert check("classes={0-127: a, 128-255: b}").splits["val"].pixels == [(1 - disc).sum(), disc.sum()]


def test_resizing_makes_no_new_classes_and_pads_nothing():
    write_pairs([bands(0, 2), bands(2, 0, size=(70, 20))])
    cache = prepare(check("classes=[a, b, c]"), Size(21, 33), Progress())
    assert np.unique(cache.train_labels()).tolist() == [0, 2]
    assert (cache.train_labels() == 0).mean() == pytest.approx(0.5, abs=0.02)
    assert [labels.shape for labels in cache.val_labels()] == [(32, 48), (70, 20)]


def rotated(orientation, mask_as):
    exif = Image.Exif()
    exif[0x0112] = orientation
    write_pairs([bands(0, 1)])
    stored = photo(5)
    path = save(Path("data/images/train/p0.png"), stored, exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    drawn_on = shown if mask_as == "shown" else stored
    options = {"exif": exif} if mask_as == "tagged" else {}
    save(Path("data/masks/train/p0.png"), (drawn_on[..., 0] > 127).astype(np.uint8), **options)
    return Size(*(stored if mask_as == "stored" else shown).shape[:2])


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("mask_as", ["shown", "stored", "tagged"])
def test_exif_rotation_never_parts_an_image_from_its_mask(orientation, mask_as):
    size, changes = rotated(orientation, mask_as), []
    if orientation < 5 and mask_as != "tagged":  # a half turn or a flip passes any size check
        with pytest.raises(UserError, match=r"data.exif: is needed: .*p0.png"):
            check()
        changes = ["exif=apply" if mask_as == "shown" else "exif=ignore"]
    source = check(*changes)
    image, labels = source.read(source.splits["train"].pairs[0], size)
    assert np.array_equal(image[..., 0] > 127, labels)


def test_a_truncated_image_is_left_out_by_name():
    write_pairs([bands(0, 1, size=(200, 200))] * 4, image="images/{split}/p{n}.jpg")
    for path in (Path("data/images/train/p1.jpg"), Path("data/masks/val/p2.png")):
        os.truncate(path, path.stat().st_size * 2 // 3)
    first, second = check().left_out
    assert first.startswith("images/train/p1.jpg: cannot be decoded: image file is truncated")
    assert second.startswith("images/val/p2.jpg: its mask masks/val/p2.png cannot be decoded")


def png_bomb(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    rows = zlib.compress(bytes(side * (1 + side // 8)), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap")
@pytest.mark.parametrize("side", [12_000, 32_000])
def test_a_decompression_bomb_is_refused_under_a_memory_cap(side):
    write_pairs([bands(0, 1)])
    for folder in ("images", "masks"):
        Path(f"data/{folder}/train/p0.png").write_bytes(png_bomb(side))
    done = subprocess.run(
        [*COMMAND, "data", "check", "data"],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20)),
    )
    assert done.returncode == 2
    assert "images/train/p0.png: has more pixels than the limit of 120,000,000" in done.stderr
