"""No picture on both sides of a held-out split."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import bands, check, photo, save

import lspsearch
from lspsearch import UserError


def write(pictures, mask=lambda name: bands(0, 1)):
    for name, pixels in pictures.items():
        save(Path(f"data/images/{name}.png"), np.ascontiguousarray(pixels))
        save(Path(f"data/masks/{name}.png"), mask(name))


def sides(source, origin):
    train, val = ({origin[pair.image[7:-4]] for pair in source.splits[name].pairs} for name in ("train", "val"))
    assert train
    assert val
    assert not train & val
    return train, val


def test_a_fifth_is_held_out_and_the_same_anywhere():
    write({f"p{n}": photo(n) for n in range(50)})
    first = check()
    shutil.copytree("data", "elsewhere")
    assert len(first.splits["val"].pairs) == 10
    assert lspsearch.check_data("elsewhere").splits["val"].pairs == first.splits["val"].pairs
    assert len(check("val_share=0.1").splits["val"].pairs) == 5


@pytest.mark.parametrize(
    "pattern",
    [
        "p{n}_jpg.rf.{k}abc",
        "p{n}_aug{k}",
        "aug{k}_p{n}",
        "aug_{k}_IMG_000{n}",
        "2_1{n}_0_{k}12_512_{k}024",
        "p{n} ({k})",
        "p{n}_tile_{k}",
        "p{n}_x{k}00_y{k}",
        "scan{n}_{k}00_256",
        "drive{n}_frame{k:04}",
        "drive{n}/{k:04}",
    ],
)
def test_copies_tiles_and_frames_stay_together_by_name(pattern):
    origin = {pattern.format(n=n, k=k): n for n in range(10) for k in range(4)}
    write({name: photo(seed) for seed, name in enumerate(origin)})
    assert len(sides(check(), origin)[1]) == 2


@pytest.mark.parametrize("forms", [("{}", "{}_brightness", "x2_{}", "{}_g7"), ("{}_elastic", "{}_shear_x")])
def test_copies_stay_with_their_original_whatever_was_done_to_them(forms):
    origin = {form.format(f"IMG_000{n}"): n for n in range(10) for form in forms}
    write({name: photo(seed) for seed, name in enumerate(origin)})
    assert len(sides(check(), origin)[1]) == 2


def test_near_duplicates_stay_together_whatever_their_names():
    rng, pictures, origin = np.random.default_rng(0), {}, {}
    for n in range(10):
        base = photo(n, (32, 48))
        noisy = (base + rng.normal(0, 10, base.shape)).clip(0, 255).astype(np.uint8)
        for copy in (base, base[:, ::-1], base[::-1, ::-1], base // 2, noisy, np.roll(base, 1, 1)):
            name = "".join(rng.choice(list("abcdefgh"), 12))
            pictures[name], origin[name] = copy, n
    write(pictures)
    assert len(sides(check(), origin)[1]) == 2


def test_grouping_by_a_pattern():
    origin = {f"{k}v{n}-patient{n}-x": n for n in range(10) for k in range(4)}
    write({name: photo(seed) for seed, name in enumerate(origin)})
    assert len(sides(check(r"group_by=patient\d+"), origin)[1]) == 2
    with pytest.raises(UserError, match=r"data.group_by: does not match images/0v0"):
        check("group_by=doctor")
    with pytest.raises(UserError, match="1 groups"):
        check("group_by=patient")


def test_one_video_gives_its_last_frames():
    write({f"frame{n}": photo(0) for n in range(20)})
    source = check()
    assert sorted(pair.image for pair in source.splits["val"].pairs) == [f"images/frame{n}.png" for n in range(16, 20)]
    assert any("may flatter" in note for note in source.notes)


def test_a_class_is_not_held_out_whole():
    write(
        {f"{kind}_{n}": photo(100 * k + n) for k, kind in enumerate("abcde") for n in range(10)},
        lambda name: bands(0, ord(name[0]) - 96),
    )
    assert all(check().splits["train"].pixels)


def test_a_rare_class_is_on_both_sides():
    write(
        {f"p{n}": photo(n) for n in range(60)},
        lambda name: bands(0, {"p7": 2, "p8": 2, "p40": 3, "p41": 3}.get(name, 1)),
    )
    assert all(all(split.pixels) for split in check().splits.values())


def test_real_video_frames_stay_together_under_unrelated_names(real_data):
    video, others = (
        sorted((real_data / "camvid/val").iterdir())[:30],
        sorted((real_data / "camvid/train").iterdir())[::4],
    )
    for folder in ("images", "masks"):
        Path("data", folder).mkdir(parents=True)
    for n, path in enumerate(video + others):
        shutil.copy(path, f"data/images/{n * 37 % 127}.jpg")
        shutil.copy(f"{path.parent}annot/{path.stem}.png", f"data/masks/{n * 37 % 127}.png")
    held = {pair.image for pair in check().splits["val"].pairs}
    assert len({f"images/{n * 37 % 127}.jpg" in held for n in range(30)}) == 1
