"""Effective receptive fields."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import cli, space_of

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.networks.network import Network
from lspsearch.profiling import fields

pytestmark = pytest.mark.usefixtures("inline")


def test_the_gradient_reaches_exactly_the_pixels_that_the_taps_do():
    architecture = (
        space_of("""
        network:
          stem: {width: 16, kernel: 1}
          stages: [{width: 16, blocks: [{type: ddm, dilation: 3}]}]
          head: {type: multiscale, rates: []}
    """)
        .draw({})
        .architecture
    )
    torch.manual_seed(0)
    [influence] = fields.influences(Network(architecture, 2), torch.randn(2, 3, 32, 40), Size(32, 40))
    assert np.argwhere(influence).tolist() == [[y, x] for y in (10, 16, 22) for x in (14, 20, 26)]
    assert influence.sum() == pytest.approx(1)


def test_sides_and_gridding_by_hand():
    flat = np.ones((21, 21))
    assert (fields.side(flat, [10, 10], 0.5), fields.gridding(flat, [10, 10], 2)) == (15, 1)
    row = np.array([[1, 4, 1, 1, 200, 1, 1, 4, 1.0]])
    assert fields.gridding(row, [0, 4], 1) == pytest.approx((4 + 1) / (1 + 1))


def test_any_trial_has_fields_and_dropped_weights_are_trained_again(study):
    results = lspsearch.run(study, ["search.trials=8"])
    dropped, best = next(row.number for row in results.trials if not row.pareto), results.front[0].number
    found = json.loads(cli("erf", study, dropped, best, "--json", "--input", "48x48").stdout)
    assert [(one["network"], one["stage"], one["input"]) for one in found] == [
        (f"trial {number}", stage, "48x48") for number in (dropped, best) for stage in (1, 2)
    ]
    assert Path("reports/tiny/erf.png").stat().st_size > 1000
    with pytest.raises(UserError, match="has no '99'"):
        lspsearch.erf(study, 99)
    with pytest.raises(UserError, match="made with other settings"):
        lspsearch.erf(study, set=["training.steps=9"])


def test_regseg_has_a_grid_and_lightseg_has_none():
    changes = ["data={format: synthetic, size: 96x96}", "training.steps=30", "ablation.seeds=0"]
    lspsearch.run("lightseg-table3-cpu", changes)
    found = lspsearch.erf("lightseg-table3-cpu", "baseline", "LightSeg", set=changes, input="256x256")
    regseg, lightseg = (field.gridding for field in found if field.stage == 3)
    assert regseg > 2 > 1.1 > lightseg
