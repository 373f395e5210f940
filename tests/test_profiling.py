import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import cli, preset, shipped_space, wait_until
from torch import nn

from benchmarks import whole_count
from lspsearch import UserError, gate
from lspsearch.config.settings import Size
from lspsearch.networks.network import Network
from lspsearch.profiling import anchor, counts, folding, latency
from lspsearch.profiling.costs import Bench
from lspsearch.profiling.parts import parts
from lspsearch.profiling.predicted import Predictor


@pytest.mark.parametrize("name", ["lightseg-small", "dsnet-small", "mixed-small"])
def test_counts_by_block_equal_those_of_the_whole_network(name):
    for draw in itertools.islice(filter(None, shipped_space(name).survey), 4):
        network = Network(draw.architecture, 7)
        assert counts.flops(draw.architecture, 7, Size(45, 67)) == whole_count.flops(network, (45, 67))
        assert counts.params(draw.architecture, 7) == sum(p.numel() for p in network.parameters())


def test_an_operator_that_cannot_be_counted_is_an_error():
    with pytest.raises(UserError, match="cannot count"):
        counts.module_flops(nn.Conv3d(3, 3, 3), [torch.zeros(0, 3, 8, 8, 8)])


def test_predicted_latency_adds_up_parts_that_are_each_timed_once(monkeypatch):
    """On a simulated device, where a module takes a millisecond for each of its convolutions."""
    built = []

    def timed(module, shapes, bench):
        built.append(module)
        return lambda: convolutions(module)

    def convolutions(module):
        return sum(isinstance(layer, nn.Conv2d) for layer in module.modules())

    monkeypatch.setattr(latency, "timed", timed)
    networks = [(draw.architecture, Size(32, 32)) for draw in shipped_space("mixed-small").survey[:9]]
    predictor = Predictor(3, Bench("cpu", "", "", "fp32", 1))
    with gate.working():
        found = predictor.ratios(networks)
    reference = convolutions(Network(latency.REFERENCE, 8))
    assert found == pytest.approx([convolutions(Network(one, 3)) / reference for one, _ in networks])
    assert predictor.ratios(networks[::-1]) == found[::-1]
    assert len(built) == 1 + len({part for one, size in networks for part in parts(one, 3, size)})


@pytest.mark.parametrize("name", ["lightseg-cpu", "regseg-cpu", "dsnet-cpu"])
def test_folding_removes_every_batchnorm_and_keeps_the_output(name):
    network, image = Network(preset(name), 5), torch.randn(2, 3, 48, 56)
    with torch.no_grad():
        for _ in range(30):
            network(image + 1)
        expected = network.eval()(image)
        folding.fold(network)
        torch.testing.assert_close(network(image), expected, atol=1e-3, rtol=1e-3)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())


def test_a_wrong_fold_is_caught_before_timing(monkeypatch):
    monkeypatch.setattr(folding, "fuse_conv_bn_eval", lambda conv, norm: conv)
    with pytest.raises(RuntimeError, match="folding BatchNorm changed"):
        latency.glance(preset("regseg-cpu"), 3, Size(32, 32), Bench("cpu", "", "", "fp32", 1))


def test_drift_does_not_reorder_networks():
    """A simulated machine slows to half speed over a study, with jitter and stalls."""
    rng = np.random.default_rng(0)

    def timed(true_ms, slowdown):
        return lambda: true_ms * slowdown * rng.lognormal(0, 0.01) * (5 if rng.random() < 0.03 else 1)

    truths, slowdowns = np.linspace(5, 4, 6), np.linspace(1, 2, 6)
    timings = [latency.in_turns(timed(t, s), timed(2, s), 0) for t, s in zip(truths, slowdowns, strict=True)]
    assert [timing.ratio for timing in timings] == pytest.approx(truths / 2, rel=0.02)
    assert timings[-1].median_ms > timings[0].median_ms


def test_the_anchor_holds_still_under_noise_and_recovers_from_a_busy_start():
    calm, busy = Bench("cpu", "calm", "", "fp32", 1), Bench("cpu", "busy", "", "fp32", 1)
    assert {anchor.reference_ms(calm, Size(8, 8), ms) for ms in (3.0, 3.1, 2.9, 4.2, 3.05)} == {3.0}
    assert [anchor.reference_ms(busy, Size(8, 8), ms) for ms in (4.2, 3.0, 3.1)] == [4.2, 3.0, 3.0]


WORK = """
import sys, time
from lspsearch import gate
with gate.working() as give_way, open(sys.argv[1], "ab", buffering=0) as log:
    while True:
        give_way()
        log.write(b"(")
        time.sleep(0.01)
        log.write(b")")
"""


def test_no_step_runs_during_a_timing_and_killed_workers_block_nothing():
    logs = [Path(f"steps{index}") for index in range(3)]
    workers = [subprocess.Popen([sys.executable, "-c", WORK, log]) for log in logs]
    try:
        for _ in range(3):
            sizes = [log.stat().st_size if log.exists() else 0 for log in logs]
            for log, size in zip(logs, sizes, strict=True):
                wait_until(lambda log=log, size=size: log.exists() and log.stat().st_size > size)
            with gate.alone():
                before = [log.read_text() for log in logs]
                time.sleep(0.3)
                assert [log.read_text() for log in logs] == before
                assert all(text.endswith(")") for text in before)
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    with gate.alone():
        assert all(worker.returncode for worker in workers)


def test_profile_gives_a_latency_with_its_spread_and_bench():
    [found] = json.loads(cli("profile", "lightseg-small", "--set", "kernel=3", "--input", "33x47", "--json").stdout)
    assert found["latency_ms"] > 0
    assert found["latency_iqr_ms"] >= 0
    assert found["bench"]["runtime"] == f"torch {torch.__version__}"
    assert found["architecture"] == shipped_space("lightseg-small").draw({"kernel": 3}).architecture.digest
