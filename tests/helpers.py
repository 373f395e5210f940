import itertools
import socket
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import lspsearch
from benchmarks.servers import free_port, wait_until
from lspsearch.cli import app
from lspsearch.config import files
from lspsearch.config.settings import Size
from lspsearch.data import samples
from lspsearch.data.cache import prepare
from lspsearch.planning.config import StudyFile
from lspsearch.progress import Progress
from lspsearch.space.space import Space
from lspsearch.training.recipe import Trained, TrainingSettings

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
COMMAND = [sys.executable, "-m", "lspsearch"]

STUDY = """\
name: tiny
space:
  parameters:
    kernel: {choices: [3, 5, 7]}
    ratio: {choices: [0, 0.5, 1]}
    width: {choices: [32, 64]}
  network:
    stem: {width: 8}
    stages:
      - {width: 16, blocks: [{type: plain, stride: 2}]}
      - width: $width
        blocks: [{type: plain, stride: 2}, {type: d, repeat: 2}]
        replace: {ratio: $ratio, with: {type: lsp, kernel: $kernel}}
    head: {type: uphead, width: 8}
data: {path: data, size: 32x48, format: camvid}
training: {steps: 3, batch: 2}
objectives: [miou, gflops]
search: {trials: 4, confirm: 0}
"""
ABLATION = STUDY.replace("search: {trials: 4, confirm: 0}", "ablation: {vary: {ratio: [0, 1], kernel: [3, 7]}}")
NETWORKS_IN_STUDY = 2 * (1 + 2 * 3)


def write_study(path, text=STUDY):
    path.write_text(text)
    return path


def write_camvid(root, size=(40, 60), seed=0, splits=None):
    """Sky above road, told apart by colour, and a strip of ignored pixels."""
    rng = np.random.default_rng(seed)
    for split, count in (splits or {"train": 6, "val": 3}).items():
        for index in range(count):
            mask = np.zeros(size, np.uint8)
            mask[rng.integers(size[0] // 4, 3 * size[0] // 4) :] = 3
            image = np.where(mask[..., None] == 3, (70, 70, 70), (90, 160, 230)) + rng.integers(-60, 20, (*size, 3))
            mask[:, 0] = 11
            save(root / split / f"{split}{index}.png", image.astype(np.uint8))
            save(root / f"{split}annot" / f"{split}{index}.png", mask)
    return root


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def photo(seed=0, size=(32, 48)):
    """A picture unlike that of any other seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size[::-1], Image.Resampling.BILINEAR))


def bands(*values, dtype=np.uint8, size=(32, 48)):
    """A mask of upright bands of equal width, one for each value or colour."""
    row = np.repeat(np.array(values, dtype), size[1] // len(values), axis=0)
    return np.ascontiguousarray(np.broadcast_to(row, (size[0], *row.shape)))


def paletted(indices, colours):
    picture = Image.fromarray(indices)
    picture.putpalette([channel for colour in colours for channel in colour])
    return picture


def write_pairs(masks, image="images/{split}/p{n}.png", mask="masks/{split}/p{n}.png", splits=("train", "val")):
    """The same masks in each split, under data/."""
    for offset, split in enumerate(splits):
        for n, pixels in enumerate(masks):
            size = np.asarray(pixels).shape[:2]
            save(Path("data", image.format(split=split, n=n)), photo(1000 * offset + n, size))
            save(Path("data", mask.format(split=split, n=n)), pixels)


def check(*changes, **options):
    return lspsearch.check_data("data", set=[f"data.{change}" for change in changes], **options)


def first_row(source, index=0, split="train"):
    """The classes across a mask as training reads it, by name, with runs shown once."""
    labels = source.read(source.splits[split].pairs[index], Size(8, 8))[1]
    return [None if label == 255 else source.classes[label] for label, _ in itertools.groupby(labels[0].tolist())]


def space_of(text):
    Path("space.yaml").write_text(textwrap.dedent(text))
    return shipped_space("space.yaml")


def shipped_space(name):
    return Space.load(files.argument(name))


def preset(name):
    return shipped_space(name).draw({}).architecture


def recipe(**changes):
    return TrainingSettings(**changes).resolved()


def cache_of(study, *changes):
    size = StudyFile.load(str(study), changes).settings.data.size[0]
    return prepare(lspsearch.check_data(study, set=changes), size, Progress())


def cli(*arguments):
    """In the test's own process, which spares it the seconds that the imports take."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def spawned(*arguments, check=True):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert not check or done.returncode == 0, done.stderr
    return done


@contextmanager
def dashboard(plain=False):
    """Serves lspsearch.db on a free port, through our command or through Optuna's own."""
    port = free_port()
    theirs = [Path(sys.executable).with_name("optuna-dashboard"), "sqlite:///lspsearch.db", "--quiet"]
    command = [*theirs, "--artifact-dir", "lspsearch-artifacts"] if plain else [*COMMAND, "dashboard"]

    def listening():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*command, "--port", str(port)]) as server:
        try:
            wait_until(listening)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.kill()


def trainings(jobs):
    return [job.args[0].digest for job in jobs if job.func.__name__ == "train"]


def scored(score):
    """A stand-in for training, whose mIoU is score(architecture, recipe, seed)."""

    def train(architecture, cache, recipe, compute, seed, trunk):
        hits = round(1e6 * min(100, max(0, score(architecture, recipe, seed))))
        matrix = np.zeros((len(cache.classes),) * 2, int)
        matrix[0, :2] = hits, 10**8 - hits
        return Trained(matrix.tolist(), [1.0], 0.01, 0, b"weights", samples.truth(cache))

    return train
