"""A search's last phase, on scores with a known truth."""

import random
import statistics

import numpy as np
import pytest
from helpers import cli, scored, trainings

import lspsearch
from lspsearch import UserError
from lspsearch.analysis.confirmation import add_uncertainty
from lspsearch.analysis.rows import TrialRow
from lspsearch.executors import jobs

pytestmark = pytest.mark.usefixtures("inline")


def luck(architecture, seed):
    return random.Random(f"{architecture.digest} {seed}").gauss(50, 2)


def test_the_front_is_reported_from_fresh_seeds_alone(study, monkeypatch, inline):
    monkeypatch.setattr(jobs.loop, "train", scored(lambda architecture, recipe, seed: luck(architecture, seed)))
    results = lspsearch.run(study, ["search={trials: 14}"])
    finalists = [row for row in results.trials if row.confirmed]
    assert len(trainings(inline)) == 14 + 3 * len(finalists)
    assert max(row.search_miou for row in finalists) > 52 > statistics.fmean(row.miou for row in finalists)
    for row in finalists:
        assert list(row.miou_by_seed) == [1, 2, 3]
        assert row.miou_low < row.miou == statistics.fmean(row.miou_by_seed.values()) < row.miou_high
        assert len(row.tied_with) == len(finalists) - 1 > 0
        assert lspsearch.weights(study, row.number) == b"weights"
    assert all(row.confirmed for row in results.front)
    assert "tied with" in cli("results", study).stdout
    assert "Observational" in lspsearch.report(results).read_text()
    inline.clear()
    assert lspsearch.run(study, ["search={trials: 14}"]).trials == results.trials
    assert inline == []


def test_a_budget_in_time_covers_the_fresh_seeds(study, monkeypatch, inline):
    class Clock:
        @staticmethod
        def monotonic():
            return 100.0 * len(trainings(inline))

    monkeypatch.setattr(jobs.loop, "train", scored(lambda architecture, recipe, seed: luck(architecture, seed)))
    for module in ("budget", "driver"):
        monkeypatch.setattr(f"lspsearch.study.{module}.time", Clock)
    for _ in range(2):
        results = lspsearch.run(study, ["search={time: 1050s}", "objectives=[miou]"], workers=1)
        assert (len(results.trials), results.front[0].seeds, len(trainings(inline))) == (7, 3, 10)


def test_a_search_can_share_a_trunk_only_if_its_networks_can(study, inline):
    with pytest.raises(UserError, match=r"training.protocol: .*a network in the space has another width"):
        lspsearch.run(study, ["training.protocol=trunk"])
    changes = ["training.protocol=trunk", "space.parameters.width.choices=[32]", "search={trials: 3, confirm: 1}"]
    results = lspsearch.run(study, changes, workers=2)
    assert sum(job.func.__name__ == "train" and not job.args[5] for job in inline) == 2
    assert [row.protocol for row in results.trials] == ["trunk"] * 3


@pytest.mark.parametrize("seed_sd", [0, 1, 5])
def test_intervals_cover_the_true_mean_however_much_networks_move_together(seed_sd):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        scores = 50 + rng.normal(0, seed_sd, 3) + rng.normal(0, 1, (8, 3))
        rows = [
            TrialRow(n, "", "", miou=own.mean(), miou_sd=own.std(ddof=1), seeds=3, miou_by_seed=dict(enumerate(own)))
            for n, own in enumerate(scores)
        ]
        add_uncertainty(rows)
        covered += [row.miou_low < 50 < row.miou_high for row in rows]
    assert 0.92 < np.mean(covered) < 0.98
