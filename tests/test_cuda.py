"""Training on a GPU: replayed steps against plain ones, and against the CPU's."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import cache_of, needs_cuda, preset, recipe, space_of

from lspsearch.space import custom
from lspsearch.training import fitting
from lspsearch.training.loop import train
from lspsearch.training.recipe import Compute

pytestmark = [needs_cuda, pytest.mark.filterwarnings("error::UserWarning")]
GPU = Compute("cuda", "fp32", 1)
CASES = [("lightseg-cpu", "short"), ("regseg-cpu", "sgd"), ("regseg-cpu", "full"), ("dsnet-cpu", "dsnet")]
FICKLE = """\
from torch import nn

calls = []


class Fickle(nn.Sequential):
    def __init__(self, in_width, width, stride):
        super().__init__(nn.Conv2d(in_width, width, 1, stride), nn.Dropout(0.5))

    def forward(self, x):
        calls.append(x.is_cuda and x.requires_grad)
        return super().forward(x)
"""
WITH_FICKLE = """\
network:
  stem: {width: 8}
  stages:
    - {width: 16, blocks: [{type: plain, stride: 2}]}
    - {width: 16, blocks: [{type: plain, stride: 2}, {type: fickle.Fickle}]}
  head: {type: uphead, width: 8}
"""


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize(("network", "name"), CASES)
def test_replayed_steps_give_exactly_the_weights_of_plain_ones(study, monkeypatch, network, name, precision):
    job = preset(network), cache_of(study), recipe(recipe=name, steps=24, batch=3), Compute("cuda", precision, 1), 0
    replayed = train(*job)
    monkeypatch.setattr(fitting, "Replay", lambda function: function)
    plain = train(*job)
    assert replayed.losses == plain.losses
    assert (replayed.weights == plain.weights, replayed.confusion) == (True, plain.confusion)


@pytest.mark.parametrize(("network", "name"), CASES)
def test_a_gpu_learns_as_the_cpu_does(study, monkeypatch, network, name):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    job = preset(network), cache_of(study), recipe(recipe=name, steps=6, batch=4)
    gpu, cpu = train(*job, GPU, 0), train(*job, Compute("cpu", "fp32", 1), 0)
    assert gpu.losses == pytest.approx(cpu.losses, rel=5e-3)
    assert np.abs(np.subtract(gpu.confusion, cpu.confusion)).sum() < 0.05 * np.sum(cpu.confusion)


def test_a_users_block_runs_at_every_step_and_its_dropout_follows_the_seed(study, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(custom, "_imported", {})
    Path("fickle.py").write_text(FICKLE)
    job = space_of(WITH_FICKLE).draw({}).architecture, cache_of(study), recipe(steps=7, batch=2, delay=0), GPU, 0
    first = train(*job)
    torch.rand(3, device="cuda")
    state = torch.cuda.get_rng_state()
    assert train(*job).losses == first.losses
    assert sum(sys.modules.pop("fickle").calls) == 2 * 7
    assert torch.equal(torch.cuda.get_rng_state(), state)


def test_trainings_leave_no_memory_behind(study):
    held = []
    for seed in range(4):
        train(preset("lightseg-cpu"), cache_of(study), recipe(steps=8, batch=2), GPU, seed)
        gc.collect()
        torch.cuda.empty_cache()
        held.append(torch.cuda.memory_reserved())
    assert held[3] <= held[1]
