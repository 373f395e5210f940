"""The latency of a network as it would be deployed, for one image.

A machine's speed wanders by more than similar networks differ. So a network is timed in turns with a fixed reference
network, and the ratio of the two is what is kept: see `anchor` for how it becomes milliseconds again.
"""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import nn

from lspsearch import devices, gate
from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.networks.network import Network
from lspsearch.profiling.costs import DEVICES, Bench, ProfileSettings, Timing
from lspsearch.profiling.folding import checked_fold
from lspsearch.space.architecture import Architecture

# Changing this network changes the meaning of every stored ratio: raise costs.METHOD with it.
REFERENCE = Architecture.model_validate(
    {
        "stem": {"width": 16},
        "stages": [
            {"blocks": [{"type": "plain", "width": 32, "stride": 2}]},
            {"blocks": [{"type": "d", "width": 64, "stride": 2}, {"type": "ddm", "width": 64, "expansion": 2}]},
            {"blocks": [{"type": "d", "width": 128, "stride": 2}, *[{"type": "lsp", "width": 128, "kernel": 3}] * 2]},
        ],
        "head": {"type": "uphead", "width": 32},
    }
)

_SECONDS = 0.4
_MAX_ROUNDS = 4
_STEADY = 0.03
_MIN_TURNS = 7
_TURN_MS = 12

Pass = Callable[[], float]
"""Runs a network once and returns the milliseconds that it took."""


def bench_for(settings: ProfileSettings, node: Node) -> Bench:
    if settings.runtime == "onnxruntime":
        from lspsearch.profiling import sessions

        provider = settings.provider or ("cuda" if settings.device == "cuda" else "cpu")
        runtime, device = sessions.runtime(provider, node.at("provider")), DEVICES[provider]
        name = devices.name(device) if device == "cpu" or torch.cuda.is_available() else "a CUDA device"
        return Bench(device, name, runtime, "int8" if settings.precision == "int8" else "fp32", settings.threads)
    device = devices.choose(settings.device, node.at("device"))
    precision = settings.precision if settings.precision != "auto" else "fp16" if device == "cuda" else "fp32"
    return Bench(device, devices.name(device), f"torch {torch.__version__}", precision, settings.threads)


def measure(architecture: Architecture, classes: int, size: Size, bench: Bench, patience: int = 1) -> Timing:
    """`patience` lengthens it, where no training waits for it to end."""
    with devices.threads(bench.threads):
        with gate.working():
            passes = deployed(architecture, classes, size, bench), reference(size, bench)
        with gate.alone():
            return in_turns(*passes, patience * _SECONDS)


@lru_cache(1)
def reference(size: Size, bench: Bench) -> Pass:
    return deployed(REFERENCE, 8, size, bench)


def glance(architecture: Architecture, classes: int, size: Size, bench: Bench) -> float:
    """The best of a few passes, in milliseconds: quick, and too rough to store."""
    with devices.threads(bench.threads), gate.alone():
        network = deployed(architecture, classes, size, bench)
        return min(network() for _ in range(max(2, min(20, round(100 / network())))))


def in_turns(network: Pass, reference: Pass, seconds: float) -> Timing:
    passes = {run: _warm_up(run) for run in (network, reference)}
    turns: list[list[float]] = []
    for rounds in range(1, _MAX_ROUNDS + 1):
        end = time.monotonic() + seconds
        while len(turns) < _MIN_TURNS or time.monotonic() < end:
            turns.append([statistics.median([run() for _ in range(sum(n))][n[0] :]) for run, n in passes.items()])
        low, middle, high = statistics.quantiles([own / other for own, other in turns], n=4)
        if high - low < _STEADY * math.sqrt(rounds) * middle:  # a median of more turns bears more scatter
            break
    # A busy neighbour slows unlike networks unequally, so the ratio is taken from the quieter turns.
    quiet = sorted(turns, key=math.prod)[: max(_MIN_TURNS, len(turns) // 2)]
    ratio = statistics.median(own / other for own, other in quiet)
    own_ms, reference_ms = map(statistics.median, zip(*turns, strict=True))
    return Timing(ratio, high - low, own_ms, reference_ms, passes[network][1] * len(turns))


def _warm_up(run: Pass) -> tuple[int, int]:
    """Returns how many passes a turn should discard, while the caches refill, and how many it should time."""
    run()
    pass_ms = min(run() for _ in range(max(1, min(10, round(40 / run())))))
    return int(pass_ms < 50), max(1, min(10, round(_TURN_MS / pass_ms)))


def deployed(architecture: Architecture, classes: int, size: Size, bench: Bench) -> Pass:
    network = folded(architecture, classes)
    if not bench.provider:
        return timed(network, [(1, 3, *size)], bench)
    return of_graph(graph(network, size, bench.precision == "int8", bench.provider), bench)


def graph(network: nn.Module, size: Size, int8: bool, provider: str) -> bytes:
    """As `export` would write it, for a timing: any image will do to calibrate it."""
    from lspsearch.profiling import graphs

    whole, noise = graphs.of_network(network, size), np.random.default_rng(0).integers(256, size=(1, *size, 3))
    return graphs.quantised(whole, [[noise.astype(np.uint8)]], provider == "tensorrt") if int8 else whole


def of_graph(graph: bytes, bench: Bench) -> Pass:
    from lspsearch.profiling import sessions

    return sessions.passes(sessions.on_bench(graph, bench))


def folded(architecture: Architecture, classes: int) -> Network:
    """With random weights."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        network = Network(architecture, classes)
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):  # a new one does nothing, which would make the fold's check empty
                for tensor in (*layer.parameters(), *(b for b in layer.buffers() if b.is_floating_point())):
                    tensor.add_(torch.rand_like(tensor) - 0.5, alpha=0.4)
        checked_fold(network, torch.randn(1, 3, 64, 64))
    return network


def timed(module: nn.Module, shapes: Sequence[tuple[int, ...]], bench: Bench) -> Pass:
    """Moves the module to the bench, and gives it inputs of these shapes."""
    if bench.provider:
        from lspsearch.profiling import graphs

        examples = [torch.linspace(0, 1, math.prod(shape)).view(shape) for shape in shapes]
        whole, samples = graphs.of_module(module, examples), [[example.numpy() for example in examples]]
        int8 = bench.precision == "int8"
        return of_graph(graphs.quantised(whole, samples, bench.provider == "tensorrt") if int8 else whole, bench)
    form = {"device": bench.device, "dtype": devices.DTYPES[bench.precision], "memory_format": torch.channels_last}
    inputs = [torch.empty(shape, **form).fill_(0.5) for shape in shapes]  # type: ignore[call-overload]
    module.to(**form)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run() -> float:
        start = time.perf_counter()
        module(*inputs)
        devices.synchronize(bench.device)
        return (time.perf_counter() - start) * 1e3

    return run
