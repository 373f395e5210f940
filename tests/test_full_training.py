"""`train`: its recipes, checkpoints and earlier weights."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import STUDY, wait_until, write_study
from tensorboardX.proto.event_pb2 import Event

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.data.augmentation import Augmentation, Augmenter
from lspsearch.deploy import request, training
from lspsearch.training import checkpoints

NETWORK = """\
network:
  stem: {width: 8}
  stages:
    - {width: 16, blocks: [{type: plain, stride: 2}]}
    - {width: 16, blocks: [{type: plain, stride: 2}, {type: lsp, kernel: 3, split: 1, depthwise_kernel: 3}]}
  head: {type: uphead, width: 8}
"""
SMALL = ["training.batch=2", "training.threads=1"]


@pytest.fixture(autouse=True)
def network(study):
    Path("net.yaml").write_text(NETWORK)


def train(out, *changes, **options):
    return lspsearch.train("net.yaml", "study.yaml", out, [*SMALL, *changes], **options)


def same_weights(a, b):
    return Path(a, "model.safetensors").read_bytes() == Path(b, "model.safetensors").read_bytes()


def test_a_killed_training_ends_with_the_weights_of_an_unbroken_one():
    often = "from lspsearch.deploy import training; training._CHECKPOINT_S = 0; from lspsearch.cli import main; main()"
    changes = [word for change in (*SMALL, "training.steps=120") for word in ("--set", change)]
    arguments = ["train", "net.yaml", "--study", "study.yaml", "--out", "killed", *changes]
    with subprocess.Popen([sys.executable, "-c", often, *arguments]) as process:
        wait_until(Path("killed/checkpoint.safetensors").exists)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(UserError, match="has not ended"):
        lspsearch.evaluate("killed")
    resumed, unbroken = (train(out, "training.steps=120") for out in ("killed", "unbroken"))
    assert same_weights("killed", "unbroken")
    assert resumed.miou == unbroken.miou > 60


@pytest.mark.parametrize("changes", [["training.recipe=dsnet", "training.aux_loss=[0.5]"], ["training.delay=0.5"]])
def test_every_optimizer_resumes_exactly(changes, monkeypatch):
    train("unbroken", "training.steps=40", *changes)
    real, steps = checkpoints.dump, []

    def dump_then_stop(fitting, seconds):
        steps.append(fitting.done)
        if len(steps) % 2 == 0:
            raise KeyboardInterrupt
        return real(fitting, seconds)

    monkeypatch.setattr(training, "_CHECKPOINT_S", -1)
    monkeypatch.setattr(checkpoints, "dump", dump_then_stop)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train("broken", "training.steps=40", *changes)
    train("broken", "training.steps=40", *changes)
    assert steps == [10, 20, 20, 30, 30]
    assert same_weights("broken", "unbroken")


def test_a_finished_model_is_kept_and_logged():
    done = train("model", "training.steps=20")
    assert train("model", "training.steps=20") == done
    with pytest.raises(UserError, match=r"training\.steps: was 20, now 10"):
        train("model", "training.steps=10")
    data, scalars = next(Path("model/tensorboard").iterdir()).read_bytes(), []
    while data:  # each record has a length, a checksum, an event and another checksum
        length = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        scalars += [(value.tag, event.step, value.simple_value) for value in event.summary.value]
    assert [step for tag, step, _ in scalars if tag == "train/loss"] == [10, 20]
    assert scalars[-1] == ("val/miou", 20, pytest.approx(done.miou))
    Path("model/notes.txt").write_text("mine")
    assert train("model", "training.steps=10", force=True).steps == 10
    assert Path("model/notes.txt").exists()
    Path("model/training.json").unlink()
    with pytest.raises(UserError, match="exists"):
        train("model", "training.steps=10")


def test_earlier_weights_serve_for_other_classes():
    train("first", "training.steps=10")
    two = "data.classes={3: road, 0: heaven}", "data.ignore=[11]"
    train("second", "training.steps=1", "training.lr=1e-9", "training.adam_lr=1e-9", *two, init="first")
    first, second = (lspsearch.build(out).state_dict() for out in ("first", "second"))
    torch.testing.assert_close(second["stem.conv.weight"], first["stem.conv.weight"])
    road = json.loads(Path("second/training.json").read_text())["asked"]["data"]["classes"].index("road")
    assert len(second["head.classifier.weight"]) == 2
    torch.testing.assert_close(second["head.classifier.weight"][road], first["head.classifier.weight"][3])
    with pytest.raises(UserError, match="other classes than the model"):
        lspsearch.evaluate("second", "study.yaml")
    Path("net.yaml").write_text(NETWORK.replace("8}", "16}"))
    with pytest.raises(UserError, match="is of another network"):
        train("third", init="first")


def test_a_studys_short_recipe_gives_way_to_a_full_one(study):
    def recipe(*changes):
        return request.read("net.yaml", "study.yaml", changes, None).candidate.training

    assert (recipe().recipe, recipe().steps, recipe().batch) == ("full", 5000, 8)
    paper = recipe("training.recipe=lightseg", "data.size=1024x2048")
    assert (paper.lr, paper.weight_decay, paper.decay_power, paper.crop) == (0.05, 1e-4, 0.9, (768, 768))
    assert [round(1024 * end) for end in paper.scale] == [400, 1600]
    assert paper.steps * paper.batch == pytest.approx(1000 * 2975, rel=1e-3)
    assert request.read("regseg", "study.yaml", ["data.size=240x480"], None).candidate.crop == (240, 320)
    write_study(study, STUDY.replace("steps: 3", "recipe: dsnet, steps: 7"))
    assert (recipe().steps, recipe().lr, recipe().aux_loss, recipe().boundary_weight) == (7, 0.02, (0.4, 0.6), 2)
    with pytest.raises(UserError, match="Give one of them"):
        train("model", time="1m")


@pytest.mark.parametrize("scale", [0.3, 1, 2.5])
def test_augmented_labels_stay_on_their_pixels(scale):
    labels = np.zeros((1, 60, 80), np.uint8)
    labels[:, 20:45, 10:50] = 1
    images = np.repeat(30 + 200 * labels[..., None], 3, 3)
    augmenter, rng = (
        Augmenter(images, labels, Size(48, 64), Augmentation((scale, scale), 0.2)),
        np.random.default_rng(0),
    )
    samples = [augmenter.sample(0, rng) for _ in range(60)]
    assert np.mean([((image[..., 0] > 110) == (truth == 1))[truth < 255].mean() for image, truth in samples]) > 0.96
    if scale < 1:
        assert np.median([(truth == 1).sum() for _, truth in samples]) == pytest.approx(25 * 40 * scale**2, rel=0.15)


def test_class_uniform_sampling_finds_a_rare_class():
    labels = np.zeros((20, 60, 80), np.uint8)
    labels[7, 50:53, 70:73] = 1
    images, rng = np.zeros((*labels.shape, 3), np.uint8), np.random.default_rng(0)
    augmenter = Augmenter(images, labels, Size(16, 16), Augmentation((1, 2), 0, 0.5))
    # Half of the samples are drawn by class, and half of those are of the rare one.
    assert np.mean([augmenter.sample(0, rng)[1].any() for _ in range(1000)]) == pytest.approx(0.25, abs=0.04)
