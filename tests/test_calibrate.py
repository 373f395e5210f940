"""Calibration, on scores with a known truth."""

import json
import random
import re

import pytest
from helpers import ABLATION, cli, scored, write_study
from scipy import stats

import lspsearch
from lspsearch import UserError
from lspsearch.errors import TrialFailure
from lspsearch.executors import jobs

pytestmark = pytest.mark.usefixtures("inline")


def fake(monkeypatch, noise):
    """Each network has a true score that its cost says nothing of."""

    def score(architecture, recipe, seed):
        luck = random.Random(f"{architecture.digest} {recipe.steps} {seed}").gauss(0, 1)
        return random.Random(architecture.digest).gauss(50, 5) + seed % 7 + luck * noise(recipe)

    monkeypatch.setattr(jobs.loop, "train", scored(score))


def test_it_finds_the_noise_and_recommends_the_cheapest_that_ranks_well(study, monkeypatch, inline):
    fake(monkeypatch, lambda recipe: {50: 12, 100: 1, 200: 0.5, 600: 0}[recipe.steps])
    found = lspsearch.calibrate(study, ["training.steps=100"])
    assert [(option.steps, option.own) for option in found.options] == [(50, False), (100, True), (200, False)]
    assert [option.noise_sd for option in found.options] == pytest.approx([12, 1, 0.5], rel=0.5)
    truth = [sum(network.miou) for network in found.networks]
    assert (found.reference.kendall, found.reference_noise_sd) == pytest.approx((1, 0), abs=1e-5)
    assert len(truth) == 14
    assert found.kendall == stats.kendalltau(found.options[1].miou, truth).statistic > 0.8
    assert found.gflops.kendall == stats.kendalltau([network.gflops for network in found.networks], truth).statistic
    assert found.recommended.steps == 100
    assert "A trunk was not tried" in found.remarks[0]
    assert {(job.args[2].delay, job.args[4]) for job in inline if job.args[2].steps == 600} == {(0, 1000), (0, 1001)}
    inline.clear()
    assert lspsearch.calibrate(study, ["training.steps=100"]) == found
    lspsearch.run(study, ["training.steps=100"])
    assert {job.func.__name__ for job in inline} == {"profile"}


def test_it_says_when_none_is_good_enough(study, monkeypatch):
    fake(monkeypatch, lambda recipe: 12)
    assert lspsearch.calibrate(study).recommended is None
    assert re.search("None ranks well enough.*Nor does the long training agree", cli("calibrate", study).stdout)
    assert {"noise_sd", "kendall"} <= json.loads(cli("calibrate", study, "--json").stdout).keys()


def test_failed_networks_are_left_out_and_named(study, monkeypatch):
    def noise(recipe):
        if recipe.steps == 18 and next(calls) in failing:
            raise TrialFailure("diverged")
        return 1

    fake(monkeypatch, noise)
    calls, failing = iter(range(99)), [1]
    found = lspsearch.calibrate(study, networks=5)
    assert (len(found.networks), found.remarks[-1]) == (4, "1 of 5 networks failed: diverged.")
    failing = range(99)
    with pytest.raises(UserError, match="5 of 5 networks failed"):
        lspsearch.calibrate(study, ["seed=50"], networks=5)


def test_an_ablation_tries_a_trunk_against_long_runs_at_the_size_that_ships(study, inline):
    found = lspsearch.calibrate(write_study(study, ABLATION), ["profile.input=64x96"], networks=2, longer=3)
    assert [(option.steps, option.protocol) for option in found.options] == [
        (steps, protocol) for protocol in ("scratch", "trunk") for steps in (2, 3, 6)
    ]
    assert {(str(job.args[1].size), job.args[2].protocol) for job in inline if job.args[2].steps == 9} == {
        ("64x96", "scratch")
    }
    assert found.options[3].set == ["training.steps=2", "training.protocol=trunk", "training.trunk_steps=6"]
