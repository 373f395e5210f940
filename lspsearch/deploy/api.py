"""The jobs that follow a study, as functions. Like the others, each imports what it needs when it is called."""

from __future__ import annotations  # or inspect.signature would fail on the types that are not imported

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lspsearch.api import SILENT, Name
from lspsearch.errors import UserError
from lspsearch.progress import Progress

if TYPE_CHECKING:
    from torch import nn

    from lspsearch.data.source import Source
    from lspsearch.deploy.evaluation import Evaluation
    from lspsearch.deploy.export import Exported
    from lspsearch.deploy.training import Training
    from lspsearch.planning.config import StudyFile


def train(
    network: Name,
    study: Name,
    out: Name,
    set: Sequence[str] = (),
    *,
    time: str | None = None,
    init: Name | None = None,
    force: bool = False,
    train: Any = None,
    val: Any = None,
    progress: Progress = SILENT,
) -> Training:
    """Trains a preset, a network file or a trial (STUDY:NUMBER) in full on a study's data, or resumes that."""
    from lspsearch.deploy import request

    asked = request.read(os.fspath(network), os.fspath(study), set, time)
    with _source(asked.study, False, train, val, progress) as source:
        from lspsearch.deploy import training

        return training.train(asked, source, Path(out), Path(init) if init else None, force, progress)


def evaluate(
    model: Name,
    study: Name | None = None,
    set: Sequence[str] = (),
    *,
    split: str = "val",
    train: Any = None,
    val: Any = None,
    progress: Progress = SILENT,
) -> Evaluation:
    """Scores a trained or exported model on a study's data, by default that which it was trained on."""
    if split not in ("val", "test"):
        raise UserError(f"split must be val or test, not {split!r}")
    from lspsearch.deploy import evaluation, models

    loaded = models.load(Path(model))
    with _source(_study(model, study, set), split == "test", train, val, progress) as source:
        return evaluation.evaluate([loaded], source, split, progress)[0]


def predict(
    model: Name, *images: Name, out: Name = "predictions", force: bool = False, progress: Progress = SILENT
) -> list[Path]:
    """Writes a mask and an overlay for each image, or for each picture in a folder. Returns the masks."""
    from lspsearch.deploy import models, prediction

    return prediction.predict(models.load(Path(model)), list(map(Path, images)), Path(out), force, progress)


def export(
    model: Name,
    out: Name,
    study: Name | None = None,
    set: Sequence[str] = (),
    *,
    input: str | None = None,
    int8: bool = False,
    force: bool = False,
    train: Any = None,
    val: Any = None,
    progress: Progress = SILENT,
) -> Exported:
    """Writes a trained model as ONNX, once it has been checked on the validation images."""
    from lspsearch.deploy import export, models
    from lspsearch.profiling.costs import IN_ONNX
    from lspsearch.profiling.latency import bench_for
    from lspsearch.study.lookup import input_size

    export.require_free(Path(out), force)
    network, card = models.network_at(Path(model))
    card = card.model_copy(update={"size": input_size(input) or card.size})
    file = _study(model, study, [*IN_ONNX, *set])
    bench = bench_for(file.settings.profile, file.root.at("profile"))
    with _source(file, False, train, val, progress) as source:
        return export.export(network, card, source, bench, Path(out), int8, force, progress)


def build(network: Name, classes: int | None = None, set: Sequence[str] = ()) -> nn.Module:
    """A plain module: untrained, of a preset, a network file or a trial; or of a trained model, with its weights."""
    from lspsearch.deploy import models
    from lspsearch.networks.network import Network
    from lspsearch.study.lookup import profile_request

    if Path(network).is_dir() or Path(network).suffix == ".safetensors":
        if classes or set:
            raise UserError(f"{network} is a trained model, which keeps its own classes and settings")
        return models.network_at(Path(network))[0]
    [subject], _, _ = profile_request([os.fspath(network)], (), classes, set)
    if classes is None:
        raise UserError("an untrained network needs its number of classes, as in build(network, classes=19)")
    return Network(subject.architecture, classes)


def _study(model: Name, study: Name | None, assignments: Sequence[str]) -> StudyFile:
    from lspsearch.deploy.folder import DATA, MODEL
    from lspsearch.planning.config import StudyFile

    if sized := [one for one in assignments if one.partition("=")[0].strip() in ("data.size", "profile.input")]:
        raise UserError(f"--set {sized[0]}: a model runs at its own size. `export --input HxW` writes it at another.")
    own = Path(model).with_name(DATA) if Path(model).name == MODEL else Path(model, DATA)
    if not study and not own.is_file():
        raise UserError(f"{model} does not say where its data is. Give --study, with a study file or a model's {DATA}.")
    return StudyFile.load(os.fspath(study or own), assignments, to_run=False)


@contextmanager
def _source(study: StudyFile, test: bool, train: Any, val: Any, progress: Progress) -> Iterator[Source]:
    from lspsearch.data.checking import check
    from lspsearch.data.folders import in_use
    from lspsearch.data.locating import locate

    settings, node = study.settings.data, study.root.at("data")
    with in_use():
        yield check(locate(settings, node, progress, train, val), settings, node, progress, test)
