"""A full training, which may be stopped and taken up again."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from tensorboardX import SummaryWriter

from lspsearch import devices, machine
from lspsearch.config import files
from lspsearch.data.cache import Cache, prepare
from lspsearch.data.source import Source
from lspsearch.deploy import folder, models
from lspsearch.deploy.request import Request
from lspsearch.errors import TrialFailure, UserError
from lspsearch.keys import differences
from lspsearch.networks.network import Network
from lspsearch.planning.resources import compute_for
from lspsearch.profiling import latency
from lspsearch.progress import Progress
from lspsearch.reporting.text import duration
from lspsearch.training import checkpoints, loop, weights
from lspsearch.training.fitting import Fitting
from lspsearch.training.metrics import scores
from lspsearch.training.optimizer import schedule
from lspsearch.training.recipe import LOSS_STEPS, NUMERICS, Compute
from lspsearch.training.scoring import validate

_CHECKPOINT_S = 20
_VALIDATIONS = 10
_PROBE_S = 4


@dataclass(frozen=True)
class Training:
    model: Path
    steps: int
    seconds: float
    miou: float
    """On the validation split, like the others."""
    pixel_accuracy: float
    class_iou: dict[str, float | None]


def train(request: Request, source: Source, out: Path, init: Path | None, force: bool, progress: Progress) -> Training:
    candidate, section = request.candidate, request.study.root.at("training")
    if candidate.architecture.has_own_blocks and find_spec("onnxruntime"):
        try:
            latency.graph(latency.folded(candidate.architecture, 2), candidate.size, False, "cpu")
        except UserError as error:
            progress.note(f"This network will train, but `export` will refuse it: {error}")
    start, origin = _start(init, request, source) if init else (None, None)
    recipe, given = candidate.training.resolved(source.classes), candidate.training
    asked = {
        "network": candidate.architecture.digest,
        "data": {"fingerprint": source.fingerprint, "classes": source.classes, "size": str(candidate.size)},
        "training": recipe.model_dump() | given.model_dump(include={"device", "precision", "threads"}),
        "time": request.seconds,
        "init": origin,
        "seed": candidate.seed,
    }
    with folder.held(out):
        if not (record := None if force else folder.record(out)):
            folder.require_free(out, force)
            compute = compute_for(given.model_copy(update={"threads": given.threads or machine.cores()}), 0, section)
            record = {"format": weights.FORMAT, "asked": asked, "compute": asdict(compute), "numerics": NUMERICS}
        elif record["format"] > weights.FORMAT:
            raise UserError(f"{out}: was written by a newer lspsearch. Upgrade to open it.")
        elif changes := list(differences(record["asked"], json.loads(json.dumps(asked)))):
            listed = "".join(f"\n  {change}" for change in changes[:12])
            raise UserError(f"{out} holds a training with other settings:{listed}\nChoose another --out, or --force.")
        if "result" not in record or not (out / folder.MODEL).exists():
            if record["numerics"] != NUMERICS:
                progress.note("Another version of lspsearch began this training, so it will end a little differently.")
            try:
                with devices.memory_failures("training"):
                    _Run(request, prepare(source, candidate.size, progress), out, record, start, progress).finish()
            except TrialFailure as failure:
                raise UserError(f"the training failed: {failure}") from None
        return Training(out, record["steps"], **record["result"])


class _Run:
    def __init__(
        self,
        request: Request,
        cache: Cache,
        out: Path,
        record: dict[str, Any],
        start: Callable[[Network], None] | None,
        progress: Progress,
    ) -> None:
        self.request, self.cache, self.out, self.record, self.progress = request, cache, out, record, progress
        self.start, self.compute = start, Compute(**record["compute"])
        devices.choose(self.compute.device, request.study.root.at("training", "device"))

    def finish(self) -> None:
        out, record, architecture = self.out, self.record, self.request.candidate.architecture
        with loop.working(self.compute) as give_way:
            if "steps" not in record:
                record["steps"] = self._steps(give_way)
                folder.clear(out)
                folder.write_record(out, record)
            files.write_whole(out / folder.NETWORK, architecture.as_yaml().encode())
            folder.write_data(out, self.request.study.root.at("data"))
            fitting, saved = self._fitting(record["steps"]), out / folder.CHECKPOINT
            began = time.monotonic() - (checkpoints.restore(fitting, *weights.unpacked(saved)) if saved.exists() else 0)
            self.progress.note(
                f"{f'Resuming at step {fitting.done:,} of' if fitting.done else 'Training for'} {record['steps']:,} "
                f"steps by the {fitting.recipe.recipe} recipe, on crops of {self.request.candidate.crop} from "
                f"{self.cache.size}; {self.compute.device}, {self.compute.precision}, threads: {self.compute.threads}"
            )
            with SummaryWriter(str(out / folder.LOGS), purge_step=fitting.done + 1, flush_secs=10) as log:
                self._fit(fitting, log, began, give_way)
                trained = loop.scored(fitting, architecture, give_way)
                found = scores(np.array(trained.confusion))
                log.add_scalar("val/miou", found.miou, fitting.done)
        files.write_whole(out / folder.MODEL, trained.weights)
        by_name = dict(zip(self.cache.classes, found.class_iou, strict=True))
        record["result"] = found._asdict() | {"class_iou": by_name, "seconds": time.monotonic() - began}
        folder.write_record(out, record)
        saved.unlink(missing_ok=True)

    def _fit(self, fitting: Fitting, log: SummaryWriter, began: float, give_way: Callable[[], None]) -> None:
        recipe, saved = fitting.recipe, time.monotonic()
        every = max(50, recipe.steps // _VALIDATIONS // LOSS_STEPS) * LOSS_STEPS
        with self.progress.bar("Steps", recipe.steps) as advance:
            advance(fitting.done)
            for loss in fitting.runs(give_way):
                advance(LOSS_STEPS)
                log.add_scalar("train/loss", loss, fitting.done)
                log.add_scalar("train/lr", recipe.lr * schedule(recipe, fitting.done - 1), fitting.done)
                if fitting.done == recipe.steps:
                    break
                if time.monotonic() - saved > _CHECKPOINT_S:
                    saved = time.monotonic()
                    files.write_whole(self.out / folder.CHECKPOINT, checkpoints.dump(fitting, saved - began))
                if fitting.done % every == 0:
                    miou = scores(validate(fitting.network, self.cache, recipe.batch, self.compute, give_way)[0]).miou
                    fitting.network.train()
                    log.add_scalar("val/miou", miou, fitting.done)
                    left = duration((recipe.steps - fitting.done) * fitting.step_s)
                    self.progress.note(
                        f"Step {fitting.done:,}: loss {loss:.3f}, val mIoU {miou:.1f}; about {left} left"
                    )

    def _fitting(self, steps: int, **changes: Any) -> Fitting:
        candidate = self.request.candidate
        recipe = candidate.training.resolved(self.cache.classes).model_copy(update={"steps": steps, **changes})
        return Fitting(candidate.architecture, self.cache, recipe, self.compute, candidate.seed, self.start)

    def _steps(self, give_way: Callable[[], None]) -> int:
        """For a length of time, from a few steps that are thrown away. A twentieth is left for the validations."""
        if not (seconds := self.request.seconds):
            return self.request.candidate.training.steps
        probe, began = self._fitting(10**6, delay=0), time.monotonic()
        next(loss for loss in probe.runs(give_way) if time.monotonic() - began > min(_PROBE_S, seconds / 10))
        return max(1, round(0.95 * seconds / probe.step_s / LOSS_STEPS)) * LOSS_STEPS


def _start(init: Path, request: Request, source: Source) -> tuple[Callable[[Network], None], str]:
    """What loads the earlier weights, and a digest of them."""
    path = models.weights_file(init)
    tensors, text = weights.unpacked(path)
    card = weights.Card.parse(text, path)
    if card.network.as_yaml() != request.candidate.architecture.as_yaml():
        raise UserError(f"--init: {init} is of another network. Its own is in its {folder.NETWORK}.")
    return partial(_adopt, tensors, card.classes, source.classes), hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _adopt(tensors: dict[str, Any], old: tuple[str, ...], new: tuple[str, ...], network: Network) -> None:
    """A class keeps its row of the classifier if it has the same name, and otherwise starts anew."""
    fresh, places = network.state_dict(), {name.casefold(): n for n, name in enumerate(old)}
    kept = {n: places[name.casefold()] for n, name in enumerate(new) if name.casefold() in places}
    classifier = {name: tensor for name, tensor in fresh.items() if name.startswith("head.classifier.")}
    for name, tensor in classifier.items():
        tensor[list(kept)] = tensors[name][list(kept.values())]
    models.load_into(network, tensors | classifier, "--init")
