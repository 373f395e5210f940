"""A trained network as an ONNX file, checked against torch on real images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lspsearch import gate
from lspsearch.config import files
from lspsearch.data.source import Source
from lspsearch.deploy import evaluation, models
from lspsearch.errors import UserError
from lspsearch.networks.network import Network
from lspsearch.profiling import graphs, latency
from lspsearch.profiling.costs import Bench
from lspsearch.progress import Progress
from lspsearch.training import weights
from lspsearch.training.weights import Card

AGREEMENT = 99.9
_CHECKED, _CALIBRATING = 16, 64
_SECONDS = 1.5


@dataclass(frozen=True)
class Int8:
    miou: float
    fp32_miou: float
    """On the validation split, like `miou`."""
    latency_ms: float
    fp32_latency_ms: float
    speed_ratio: float
    bench: Bench


@dataclass(frozen=True)
class Exported:
    model: Path
    network: Path
    input: str
    agreement: float
    """The percentage of pixels on which ONNX in fp32 and torch choose the same class."""
    int8: Int8 | None


def require_free(out: Path, force: bool) -> None:
    if out.suffix.lower() != ".onnx":
        raise UserError(f"--out must end in .onnx, and {out} does not")
    files.require_free(out, force)


def export(
    network: Network, card: Card, source: Source, bench: Bench, out: Path, int8: bool, force: bool, progress: Progress
) -> Exported:
    source = evaluation.as_trained(source, card)
    with gate.working():
        graph = graphs.with_metadata(graphs.of_network(network, card.size), weights.KEY, card.text())
        whole, original = models.from_onnx(graph, out), models.from_network(network, card, "cpu")
        same = [
            whole.labels(x, card.size) == original.labels(x, card.size) for x in _images(source, "val", card, _CHECKED)
        ]
    if (agreement := 100 * float(np.mean(same))) < AGREEMENT:
        raise UserError(f"ONNX agrees with torch on only {agreement:.2f}% of pixels, so {out} was not written")
    found = None
    if int8:
        with gate.working():
            samples = ([image[None]] for image in _images(source, "train", card, _CALIBRATING))
            small = graphs.with_metadata(
                graphs.quantised(graph, samples, bench.provider == "tensorrt"), weights.KEY, card.text()
            )
        before, after = evaluation.evaluate([whole, models.from_onnx(small, out)], source, "val", progress)
        passes = latency.of_graph(small, replace(bench, precision="int8")), latency.of_graph(graph, bench)
        with gate.alone():
            timing = latency.in_turns(*passes, _SECONDS)
        times = (timing.ratio * timing.reference_ms, timing.reference_ms, 1 / timing.ratio)
        graph, found = small, Int8(after.miou, before.miou, *times, replace(bench, precision=""))
    files.write_new(described := out.with_suffix(".network.yaml"), card.network.as_yaml(), force)
    files.write_whole(out, graph)
    return Exported(out, described, str(card.size), agreement, found)


def _images(source: Source, split: str, card: Card, most: int) -> list[np.ndarray]:
    pairs = source.splits[split].pairs
    return [np.ascontiguousarray(source.read(pair, card.size)[0]) for pair in pairs[:: -(-len(pairs) // most)]]
