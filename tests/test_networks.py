"""The networks against the figures of their papers and of RegSeg's public implementation."""

import json

import pytest
import torch
from helpers import preset, shipped_space, spawned
from torch import nn

import lspsearch
from lspsearch.config.files import shipped
from lspsearch.networks import blocks
from lspsearch.networks.layers import upsample
from lspsearch.networks.network import Network
from lspsearch.space.blocks import BLOCKS, D, Ddm, Lsp, Plain

PRESETS = ["lightseg-base", "lightseg-large", "regseg", "dsnet", "lightseg-cpu", "regseg-cpu", "dsnet-cpu"]


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_regseg_through_the_command_line():
    done = spawned("profile", "regseg", "--input", "1024x2048", "--classes", 19, "--no-latency", "--json")
    assert done.stderr == ""
    [found] = json.loads(done.stdout)
    assert found["params"] == 3_334_951
    assert round(found["gflops"] * 1e9) == 39_077_228_288
    assert round(found["gflops_thop"], 3) == 39.340
    assert found["receptive_field"] == 3807
    assert found["latency_ms"] is None


def test_the_half_scale_of_lightsegs_table_3():
    regseg, lightseg = lspsearch.profile("regseg", "lightseg-base", input="1024x1024", classes=19, latency=False)
    assert round(regseg.gflops_thop, 3) == 19.670
    assert round(lightseg.gflops_thop, 1) == 17.0
    assert round(lightseg.params / 1e6, 2) == 2.75


def test_lightseg_without_squeeze_and_excitation_in_its_lsp_blocks():
    edits = [f"network.stages.2.blocks.{entry}.se=0" for entry in (1, 2, 3, 4)]
    [found] = lspsearch.profile("lightseg-base", input="64x64", classes=19, latency=False, set=edits)
    assert round(found.params / 1e6, 2) == 2.32


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("{type: d}", 19_920),
        ("{type: d, dilations: [1, 14]}", 19_920),
        ("{type: lsp, kernel: 3}", 16_048),
        ("{type: lsp, kernel: 5}", 18_096),
        ("{type: lsp, kernel: 7}", 20_144),
        ("{type: lsp, kernel: 11}", 24_240),
    ],
)
def test_block_parameters_of_table_2(block, expected):
    def with_copies(count):
        edits = [f"network.stages.1.blocks.1={block}", f"network.stages.1.blocks.1.repeat={count}"]
        return lspsearch.profile("regseg-cpu", input="32x32", latency=False, set=edits)[0].params

    assert with_copies(2) - with_copies(1) == expected


def test_plain_and_ddm_blocks_by_hand():
    se, project = 64 * 8 + 8 + 8 * 64 + 64, 64 * 64 + 128
    first, second, shortcut = 64 * 8 * 9 + 128, 64 * 16 * 9 + 128, 32 * 64 + 128
    assert (
        parameters(blocks.block(Plain(type="plain", width=64, stride=2), 32))
        == first + second + se + project + shortcut
    )
    expand, depthwise, reduce = 32 * 192 + 3 * 192, 192 * 9 + 3 * 192, 192 * 32 + 64
    assert parameters(blocks.block(Ddm(type="ddm", width=32), 32)) == expand + depthwise + reduce


def test_the_large_uphead_by_hand():
    inputs = 64 * 16 + 32 + 128 * 256 + 512 + 512 * 256 + 512
    mixing = 256 * 128 * 9 + 256 + 144 * 128 * 9 + 256
    assert parameters(Network(preset("lightseg-large"), 19).head) == inputs + mixing + 128 * 19 + 19


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("size", [(1, 1), (33, 47), (64, 50)])
def test_any_input_size(name, size):
    with torch.no_grad():
        assert Network(preset(name), 5).eval()(torch.randn(1, 3, *size)).shape == (1, 5, *size)


@pytest.mark.parametrize("kind", BLOCKS)
@pytest.mark.parametrize("stride", [1, 2])
def test_every_weight_of_every_block_is_used(kind, stride):
    module = blocks.block(BLOCKS[kind](type=kind, width=64, stride=stride), 32)
    output = module(torch.randn(2, 32, 7, 9))
    output.square().sum().backward()
    assert output.shape == (2, 64, -(-7 // stride), -(-9 // stride))
    assert all(parameter.grad is not None for parameter in module.parameters())


@pytest.mark.parametrize(
    "block",
    [
        Plain(type="plain", width=32, kernel=5, se=0),
        D(type="d", width=32, dilations=(1, 6), se=0),
        Lsp(type="lsp", width=32, kernel=11, se=0),
        Lsp(type="lsp", width=32, kernel=11, split=0, se=0),
        Lsp(type="lsp", width=32, kernel=1, split=1, se=0),
        Ddm(type="ddm", width=32, kernel=5, dilation=3),
    ],
    ids=str,
)
def test_declared_reach_is_what_gradients_reach(block):
    module = blocks.block(block, 32).eval()
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.constant_(layer.weight, 0.1)
    x = torch.ones(1, 32, 31, 31, requires_grad=True)
    module(x)[0, :, 15, 15].sum().backward()
    touched = x.grad[0].abs().sum(0).nonzero() - 15
    assert touched.abs().max(0).values.tolist() == [sum(window.reach for window in block.windows())] * 2


def test_upsampling_puts_a_feature_in_the_same_place_at_odd_and_even_sizes():
    x = torch.randn(1, 2, 12, 12)
    assert torch.equal(upsample(x, 2, (23, 23)), upsample(x, 2, (24, 24))[..., :23, :23])


@pytest.mark.parametrize("name", sorted(set(shipped("spaces")) - set(PRESETS)))
def test_networks_of_the_shipped_spaces_run(name):
    for draw in [draw for draw in shipped_space(name).survey if draw][:4]:
        with torch.no_grad():
            assert Network(draw.architecture, 3).eval()(torch.randn(1, 3, 35, 41)).isfinite().all()
