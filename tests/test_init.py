import json
from pathlib import Path

import numpy as np
import pytest
from helpers import bands, check, cli, save, write_pairs

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.planning import sizing
from lspsearch.planning.config import StudyFile

BRIEFLY = ["search.trials=1", "training.steps=2", "baselines=[]"]


@pytest.fixture
def known_speed(monkeypatch):
    """A machine on which a step takes 40 ms at 180x240, in proportion to the area."""
    monkeypatch.setattr(sizing, "_cost", lambda source, space, size: (0.04 * size.height * size.width / 43200, 1.5))


def test_init_then_run_and_what_was_left_out_reaches_the_console_and_the_report(inline):
    write_pairs([bands(0, 255)] * 10, "images/p{n}.png", "masks/p{n}.png", [""])
    save(Path("data/masks/p3.png"), bands(0, 255, size=(8, 8)))
    assert "Left out: images/p3.png" in cli("init", "data", "--time", "2m").stdout
    done = cli("run", "study.yaml", *(word for change in BRIEFLY for word in ("--set", change)))
    assert "Left out: images/p3.png" in done.stderr
    assert "Left out: images/p3.png" in Path("reports/data/index.html").read_text()


@pytest.mark.parametrize(
    ("mask", "changes"),
    [
        (bands(0, 1, 2, 255), []),
        (bands(0, 1, 2), ["ignore=0"]),
        (bands((0, 0, 0), (1, 2, 3), (200, 0, 9)), ["ignore=['1,2,3']"]),
        (bands(0, 50, 100, 255), ["ignore=[]", r"group_by=p\d", "val_share=0.3"]),
        (bands(0, 1, 2), ["classes=[no, 'a: #b', ünï]", "ignore=[no]"]),
    ],
)
def test_the_study_file_reads_the_data_as_init_did(known_speed, mask, changes):
    write_pairs([mask] * 6, "images/p{n}.png", "masks/p{n}.png", [""])
    Path("data").rename("1e3: #x")
    found = lspsearch.init("1e3: #x", "studies/mine.yaml", set=[f"data.{change}" for change in changes])
    again = lspsearch.check_data("studies/mine.yaml")
    assert (again.fingerprint, again.classes) == (found.fingerprint, found.classes)
    assert StudyFile.load("studies/mine.yaml").name == "1e3: #x"


def test_the_choice_about_0_and_the_flip_are_written_out(known_speed):
    write_pairs([bands(0, 1, 2)])
    lspsearch.init("data")
    text = Path("study.yaml").read_text()
    assert "whether 0 is a class" in text
    assert "flip: true  #" in text
    lspsearch.init("data", set=["data.classes=[body, LeftHand, RightHand]"], force=True)
    assert StudyFile.load("study.yaml").settings.training.flip is False


def test_left_and_right_classes_are_not_flipped_by_default(study, inline):
    results = lspsearch.run(study, [*BRIEFLY, "data.classes={0: left_lung, 3: right_lung, 11: copyright}"])
    assert results.definition["training"]["flip"] is False
    assert lspsearch.run(study, [*BRIEFLY, "name=plain"]).definition["training"]["flip"] is True


def test_nothing_is_overwritten_and_nothing_written_on_a_doubt(known_speed):
    write_pairs([bands(0, 50, 100, 255)])
    with pytest.raises(UserError, match=r"data.ignore"):
        lspsearch.init("data")
    assert not Path("study.yaml").exists()
    Path("study.yaml").write_text("mine")
    with pytest.raises(UserError, match="--force"):
        lspsearch.init("data", set=["data.ignore=[]"])
    assert Path("study.yaml").read_text() == "mine"


def test_the_study_is_sized_to_the_time_and_the_pictures(known_speed):
    write_pairs([bands(0, 1, size=(360, 720))])
    areas = []
    for minutes in (2, 20, 600):
        lspsearch.init("data", time=f"{minutes}m", force=True)
        settings = StudyFile.load("study.yaml").settings
        [size], runs = settings.data.size, settings.search.trials + len(settings.baselines)
        step_s, fixed_s = sizing._cost(None, None, size)
        # The rest of the time is for the fresh seeds.
        assert 0.45 < runs * (settings.training.steps * step_s + fixed_s) / (60 * minutes) <= 0.6
        assert size.width / size.height == pytest.approx(2, rel=0.1)
        areas.append(size.height * size.width)
    assert areas[0] < areas[1] < areas[2] == 360 * 720


def test_a_latency_limit_names_its_device_and_shrinks_the_pictures(known_speed, monkeypatch):
    monkeypatch.setattr(sizing.latency, "glance", lambda network, classes, size, bench: size.height * size.width / 5000)
    write_pairs([bands(0, 1, size=(360, 480))])
    lspsearch.init("data", max_latency="8ms")
    settings = StudyFile.load("study.yaml").settings
    assert settings.limits.latency_ms == 8
    assert np.prod(settings.data.size[0]) / 5000 <= 4
    assert "latency is measured on" in Path("study.yaml").read_text()
    with pytest.raises(UserError, match=f"--max-latency: nothing meets 1 ms: the smallest network at {Size(96, 128)}"):
        lspsearch.init("data", max_latency=1, force=True)


def test_the_intensity_scale_is_kept_with_the_weights(study, inline):
    save(Path("data/train/train0.png"), np.full((40, 60), 3000, np.uint16))
    lspsearch.run(study, BRIEFLY)
    weights = lspsearch.weights(study, 0)
    header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
    assert json.loads(header["__metadata__"]["lspsearch"])["intensity"] == [0, 4095] == list(check().intensity)
