"""Each layout on small generated files, and on the real data where it is at hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import bands, check, cli, first_row, paletted, photo, save, write_pairs
from PIL import Image

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size

VOC_COLOURS = [(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0)] + [(9, 9, 9)] * 251 + [(224, 224, 192)]


def counts(source):
    return {name: len(split.pairs) for name, split in source.splits.items()} | {"test": source.test_images}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{split}/p{n}.jpg", "masks/{split}/p{n}.png"),
        ("{split}/img/p{n}.JPG", "{split}/GT/p{n}.PNG"),
        ("wrapper/{split}_images/p{n}.jpeg", "wrapper/{split}_labels/p{n}_label.png"),
        ("{split}/p{n}.tif", "{split}/p{n}_mask.gif"),
        ("{split}/p{n}_sat.bmp", "{split}/p{n}_mask.png"),
        ("{split}/img_{n}.png", "{split}/mask_{n}.png"),
        ("{split}/p.{n}.v2.webp", "{split}annot/p.{n}.v2.webp.png"),
        ("{split}/case{n}/image.png", "{split}/case{n}/label.png"),
        ("segmentation/images/{split}/seq{n}/0.png", "segmentation/annotations/{split}/seq{n}/0.png"),
        ("images/{split}/{split}{n}x.png", "masks/{split}{n}x.png"),
        ("xray/{split}_{n}.png", "ground truth/{split}_{n}.png"),
        ("{split}set/imagesTr/case_00{n}_0000.png", "{split}set/labelsTr/case_00{n}.png"),
        ("{split}/images/{n}_{split}.tif", "{split}/1st_manual/{n}_1stHO.gif"),
        ("a{n}_{split}.png", "a{n}_{split}_mask.png"),
        ("Bilder/{split}/é {n}.png", "masks/{split}/é {n}.png"),
    ],
)
def test_plain_folders(image, mask):
    write_pairs([bands(0, value) for value in (1, 2, 3)], image, mask)
    for stray in ("Thumbs.db", "notes.txt", "__MACOSX/images/._p0.jpg", ".thumbnails/p0.png"):
        Path("data", stray).parent.mkdir(parents=True, exist_ok=True)
        Path("data", stray).write_text("stray")
    source = check()
    assert (source.format, counts(source), source.left_out) == ("folders", {"train": 3, "val": 3, "test": 0}, [])
    assert [first_row(source, n, "val") for n in range(3)] == [["class 0", f"class {v}"] for v in (1, 2, 3)]


def test_folders_whose_names_say_nothing_are_named_in_settings():
    write_pairs([bands(0, 1)], "a/{split}/p{n}.png", "b/{split}/p{n}.png")
    with pytest.raises(UserError, match=r"pictures are in: a/train.*data.images and data.masks"):
        check()
    assert counts(check("masks=b"))["train"] == counts(check("images=a/*", "masks=b/"))["val"] == 1


@pytest.mark.parametrize(
    ("name", "line"), [("{}.txt", "{}"), ("{}_list.txt", "images/{0}.png masks/{0}.png"), ("{}.csv", '7,"{}.png"')]
)
def test_splits_from_lists(name, line):
    write_pairs([bands(0, 1)] * 5, splits=[""])
    for split, names in (("train", ["p0", "p1", "p2", "gone"]), ("val", ["p2", "p3"])):
        Path("data", name.format(split)).write_text("\n".join(map(line.format, names)))
    source = check()
    assert [pair.image for pair in source.splits["val"].pairs] == ["images/p2.png", "images/p3.png"]
    assert counts(source)["train"] == 2
    assert [note[:15] for note in source.notes[-3:]] == ["1 of the 4 name", "1 names are on ", "1 pairs, such a"]


def test_a_second_folder_of_masks_is_never_passed_over():
    for folder in ("mask", "vessels"):
        write_pairs([bands(0, 255)] * 4, "images/{n}.png", folder + "/{n}_" + folder + ".png", [""])
    with pytest.raises(UserError, match=r"Nothing in 'vessels' has a partner.*data.masks"):
        check()
    assert check("masks=vessels").splits["train"].pairs[0].mask.startswith("vessels/")


def test_a_link_that_leads_back_up_is_not_followed():
    write_pairs([bands(0, 1)])
    Path("data/images/again").symlink_to(Path("data").resolve())
    assert counts(check())["train"] == 1


@pytest.mark.parametrize("wrappers", [("", ""), ("leftImg8bit_trainvaltest/", "gtFine_trainvaltest/")])
@pytest.mark.parametrize(("ending", "values"), [("labelIds", (7, 20, 33, 4)), ("labelTrainIds", (0, 7, 18, 255))])
def test_cityscapes(wrappers, ending, values):
    name = "/{split}/ulm/ulm_{split}_00000{n}_000019_"
    for kind, mask in ((ending, bands(*values)), ("color", photo()), ("instanceIds", bands(26001, dtype=np.uint16))):
        image, masks = f"{wrappers[0]}leftImg8bit{name}leftImg8bit.png", f"{wrappers[1]}gtFine{name}gtFine_{kind}.png"
        write_pairs([mask] * 2, image, masks, ("train", "val", "test"))
    save(Path("data", wrappers[0], "leftImg8bit/train_extra/ulm/ulm_1_1_leftImg8bit.png"), photo())
    source = check()
    assert (source.format, len(source.classes), source.left_out) == ("cityscapes", 19, [])
    assert counts(source) == {"train": 2, "val": 2, "test": 2}
    assert first_row(source) == ["road", "traffic sign", "bicycle", None]


@pytest.mark.parametrize(
    ("grouping", "expected"),
    [
        ("segnet", ["Road", "Building", None, "Sky", None]),
        ("mathworks", ["Road", "Building", "Pedestrian", "Sky", None]),
        ("strict", ["Road", None, "Sky", None]),
    ],
)
def test_camvids_colours_and_its_usual_split(grouping, expected):
    road, wall, child, sky, void = (128, 64, 128), (64, 192, 0), (192, 128, 64), (128, 128, 128), (0, 0, 0)
    for seed, frame in enumerate(("0001TP_008520", "0001TP_008550", "0016E5_07959", "0016E5_08190", "Seq05VD_f00000")):
        save(Path(f"data/701_StillsRaw_full/{frame}.png"), photo(seed))
        save(Path(f"data/{frame}_L.png"), bands(road, wall, child, sky, void, void))
    source = check(f"grouping={grouping}")
    assert (source.format, source.grouping, counts(source)) == ("camvid", grouping, {"train": 2, "val": 1, "test": 2})
    assert first_row(source) == expected


def test_ade20k():
    names = "images/{split}/ADE_train_0000000{n}.jpg", "annotations/{split}/ADE_train_0000000{n}.png"
    write_pairs([bands(0, 1, 150)], *names, ("training", "validation"))
    write_pairs([bands(255, 0, 149)], names[0], names[1].replace("ns/", "ns_detectron2/"), ("training", "validation"))
    rows = "".join(f"{n}\t0.1\t5\t1\tthing {n}, or so\n" for n in range(1, 151))
    Path("data/objectInfo150.txt").write_text(f"Idx\tRatio\tTrain\tVal\tName\n{rows}")
    for changes in ([], ["masks=annotations_detectron2"]):
        source = check(*changes)
        assert (source.format, len(source.classes)) == ("ade20k", 150)
        assert first_row(source) == [None, "thing 1, or so", "thing 150, or so"]
    save(Path("data/images/training/ADE_train_00000000_seg.png"), photo())
    with pytest.raises(UserError, match="full release"):
        check()


@pytest.mark.parametrize(
    ("image", "mask", "offset", "shift"),
    [
        ("SUNRGBD-{split}_images/img-{n:06}.jpg", "img-{n:06}.png", 5050, 0),
        ("SUNRGBD-{split}_images/img-{n:06}.jpg", "labels/{split}/img-{n:06}.png", 5050, 0),
        ("image/{split}/img-{n:06}.jpg", "label37/{split}/{n:08}.png", 0, 0),
        ("image/{split}/img-{n:06}.jpg", "semseg-label37/{split}/{n:08}.png", 0, 1),
    ],
    ids=["Handa flat", "Handa", "Choy", "MSeg"],
)
def test_sunrgbd(image, mask, offset, shift):
    for split, value, first in (("train", 37, offset), ("test", 4, 0)):
        for n in range(1, 6):
            save(Path("data", image.format(split=split, n=n)), photo(n + value))
            save(Path("data", mask.format(split=split, n=n + first)), bands(0, 1, value) - np.uint8(shift))
            save(Path(f"data/depth/{split}/{n:08}.png"), bands(9000, dtype=np.uint16))
    source = check()
    assert (source.format, counts(source), source.left_out) == ("sunrgbd", {"train": 4, "val": 1, "test": 5}, [])
    assert first_row(source) == [None, "wall", "bag"]


def test_sunrgbds_13_classes_are_refused():
    write_pairs([bands(0, 13)], "SUNRGBD-{split}_images/img-00000{n}.jpg", "{split}13labels/img13labels-00000{n}.png")
    with pytest.raises(UserError, match="13-class"):
        check()


@pytest.mark.parametrize("mode", ["P", "L", "RGB"])
def test_pascal_voc(mode):
    root, indices = Path("data/VOCdevkit/VOC2012"), bands(0, 3, 255)
    for n in range(20):
        save(root / f"JPEGImages/2007_{n:06}.jpg", photo(n))
    for n in range(3):
        save(
            root / f"SegmentationClass/2007_{n:06}.png",
            indices if mode == "L" else paletted(indices, VOC_COLOURS).convert(mode),
        )
        save(root / f"SegmentationObject/2007_{n:06}.png", paletted(bands(0, 1), VOC_COLOURS))
    for name, numbers in {
        "Segmentation/train": (0, 2),
        "Segmentation/val": (1,),
        "Segmentation/trainval": (0, 1, 2),
        "Main/val": range(20),
    }.items():
        (root / "ImageSets" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"ImageSets/{name}.txt").write_text("".join(f"2007_{n:06}\r\n" for n in numbers))
    source = check()
    assert (source.format, counts(source), source.left_out) == ("voc", {"train": 2, "val": 1, "test": 0}, [])
    assert (len(source.classes), first_row(source)) == (21, ["background", "bird", None])


@pytest.mark.parametrize("mask", [bands((9, 9, 200), (0, 0, 0)), bands(0, 1)], ids=["colours", "line order"])
def test_cvat(mask):
    write_pairs([mask] * 5, "JPEGImages/{n}.PNG", "SegmentationClass/{n}.png", [""])
    write_pairs([photo()] * 5, "JPEGImages/{n}.PNG", "SegmentationObject/{n}.png", [""])
    Path("data/labelmap.txt").write_text(
        "# label:color_rgb:parts:actions\nbackground:9,9,200::\ntraffic cone:0,0,0::\n"
    )
    source = check()
    assert (source.format, counts(source)["val"], first_row(source)) == ("cvat", 1, ["background", "traffic cone"])


def test_labelme():
    write_pairs([paletted(bands(0, 2, 255), VOC_COLOURS)] * 5, "JPEGImages/{n}.jpg", "SegmentationClass/{n}.png", [""])
    write_pairs([photo()] * 5, "JPEGImages/{n}.jpg", "SegmentationClassVisualization/{n}.jpg", [""])
    Path("data/class_names.txt").write_text("_background_\ncat\ndog")
    source = check()
    assert (source.format, first_row(source)) == ("labelme", ["_background_", "dog", None])


def test_labelmes_single_exports_with_a_list_each_are_refused():
    write_pairs([bands(0, 1)] * 2, "{n}_json/img.png", "{n}_json/label.png", [""])
    for n, name in enumerate(("cat", "dog")):
        Path(f"data/{n}_json/label_names.txt").write_text(f"_background_\n{name}\n")
    with pytest.raises(UserError, match="one value may mean different classes"):
        check()


def test_roboflow():
    name = "{split}/a.b{n}_jpg.rf.{split}f00{n}"
    write_pairs([bands(0, 2)] * 2, f"{name}.jpg", f"{name}_mask.png", ("train", "valid", "test"))
    for split in ("train", "valid", "test"):
        Path(f"data/{split}/_classes.csv").write_text("Pixel Value, Class\n0, background\n1, bin\n2, fire door")
    source = check()
    assert (source.format, counts(source)) == ("roboflow", {"train": 2, "val": 2, "test": 2})
    assert first_row(source) == ["background", "fire door"]


def test_the_test_split_is_opened_only_on_request(monkeypatch):
    write_pairs([bands(0, 1)] * 2, splits=("train", "val", "test"))
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path: opened.append(path.parent.name) or real(path))
    without = check(sheet="sheet.png")
    assert set(opened) == {"train", "val"}
    asked = check(test=True)
    assert (asked.splits["test"].pixels, asked.fingerprint) == ([2 * 32 * 24] * 2, without.fingerprint)


def test_real_camvid_counts_through_the_command_line(real_data):
    found = json.loads(cli("data", "check", real_data / "camvid", "--json").stdout)
    assert {name: split["images"] for name, split in found["splits"].items()} == {"train": 367, "val": 101, "test": 233}
    counted = sum(
        np.bincount(np.ravel(Image.open(path)), minlength=12) for path in (real_data / "camvid/valannot").iterdir()
    )
    assert [*found["splits"]["val"]["pixels"], found["splits"]["val"]["ignored"]] == counted.tolist()
    assert (found["format"], found["classes"][10]) == ("camvid", "Bicyclist")


def test_real_colour_labels_agree_with_segnets(real_data):
    source = lspsearch.check_data(real_data / "camvid-colour")
    pairs = source.splits["train"].pairs + source.splits["val"].pairs
    assert len(pairs) == 2
    for pair in pairs:
        ours = Image.fromarray(source.read(pair, Size(8, 8))[1]).resize((480, 360), Image.Resampling.NEAREST)
        theirs = np.asarray(Image.open(real_data / "camvid/valannot" / Path(pair.image).name))
        assert (np.minimum(ours, 11) == theirs).mean() >= 0.98


def test_real_corridors_name_their_wrong_sized_mask(real_data):
    source = lspsearch.check_data(real_data / "corridors")
    assert (source.format, len(source.classes), counts(source)) == (
        "roboflow",
        12,
        {"train": 117, "val": 24, "test": 25},
    )
    [line] = source.left_out
    assert "valid/frame_0113" in line
    assert "1080x1920" in line


def test_real_nuclei_are_binary(real_data):
    source = lspsearch.check_data(real_data / "nuclei")
    assert (source.classes, counts(source)) == (("background", "foreground"), {"train": 96, "val": 24, "test": 0})
