"""Ablations through the driver, with jobs run in the test's own process."""

import csv
import io
import json
import re
from pathlib import Path

import optuna
import pytest
import safetensors.torch
import torch
from helpers import ABLATION, cli, scored, spawned, write_study

import lspsearch
from lspsearch import UserError
from lspsearch.config import files
from lspsearch.errors import TrialFailure
from lspsearch.executors import jobs
from lspsearch.planning.config import StudyFile
from lspsearch.planning.variants import Variants
from lspsearch.progress import Progress

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture
def ablation(study):
    return write_study(study, ABLATION)


def seeds(jobs):
    return [job.args[4] for job in jobs if job.func.__name__ == "train"]


class Notes(Progress):
    text = ""

    def note(self, text):
        self.text += text


def test_a_grid_runs_seed_by_seed_and_names_its_identical_cells_first(ablation, inline):
    results = lspsearch.run(ablation, workers=1, progress=(notes := Notes()))
    assert [row.variant for row in results.trials] == ["baseline", "ratio=1 kernel=3", "ratio=1 kernel=7"]
    assert "Identical to baseline, and not trained again: ratio=0 kernel=3; ratio=0 kernel=7" in notes.text
    assert seeds(inline) == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    baseline, _, wide = results.trials
    assert wide.difference == pytest.approx(wide.miou - baseline.miou)
    assert wide.difference_low <= wide.difference <= wide.difference_high
    assert wide.params_change == wide.params - baseline.params
    assert [effect.contrast for effect in results.ablation.effects] == ["ratio from 0 to 1", "kernel from 3 to 7"]
    stored = optuna.load_study(study_name="tiny", storage="sqlite:///lspsearch.db").trials
    assert [trial.values[0] for trial in stored] == pytest.approx([row.miou for row in results.trials])


def test_more_seeds_and_levels_reuse_all_that_is_stored(ablation, inline):
    first = lspsearch.run(ablation)
    inline.clear()
    more = lspsearch.run(ablation, ["ablation.seeds=4", "ablation.vary.kernel=[3, 1, 7]"])
    assert sorted(seeds(inline)) == [0, 1, 2, 3, 3, 3, 3]
    assert [(row.number, row.seeds) for row in more.trials] == [(0, 4), (1, 4), (3, 4), (2, 4)]
    assert first.trials[2].miou_by_seed.items() < more.trials[3].miou_by_seed.items()
    inline.clear()
    assert lspsearch.dry_run(ablation, ["ablation.seeds=5"]).trainings_left == 3
    assert lspsearch.run(ablation).trials == first.trials
    assert inline == []


def test_a_half_finished_ablation_is_judged_on_whole_seeds(ablation, inline):
    class Stop(Progress):
        def ended(self, outcome, status):
            if status.done in (8, 11):
                raise KeyboardInterrupt

    for whole in (0, 3):
        with pytest.raises(KeyboardInterrupt):
            lspsearch.run(
                ablation,
                ["ablation.seeds=4", "ablation.vary={ratio: [1]}", "ablation.variants.a.width=64"],
                progress=Stop(),
                workers=1,
            )
        found = lspsearch.results(ablation)
        assert found.ablation.seeds == (whole or 3)
        assert (found.trials[2].verdict is None) == (not whole)
        assert lspsearch.report(found).exists()
    assert [row.seeds for row in found.trials] == [4, 4, 3]


def test_settings_sizes_and_other_networks_can_be_varied_one_at_a_time(ablation, inline):
    Path("other.yaml").write_text(files.dump(StudyFile.load(str(ablation)).root.at("space").plain()))
    changes = [
        "ablation.design=one-at-a-time",
        "ablation.vary={training.recipe: [short, sgd], data: {size: [40x48]}}",
        "ablation.variants={mine: {space: other.yaml, width: 64}, idle: {training.boundary_width: 5}}",
    ]
    results = lspsearch.run(ablation, changes)
    assert [row.variant for row in results.trials] == ["baseline", "training.recipe=sgd", "data.size=40x48", "mine"]
    assert "training.recipe=short; idle" in results.ablation.design.remarks[0]
    assert {job.args[2].lr for job in inline if job.func.__name__ == "train"} == {0.03, 0.05}
    _, sgd, larger, mine = results.trials
    assert (sgd.params_change, sgd.latency_change_ms, larger.params_change) == (0, 0, 0)
    assert larger.gflops_change > 0 < mine.params_change


def test_cells_that_overrun_are_named_and_left_out(ablation):
    changes = [
        "space.parameters.start={choices: [1, 2]}",
        'space.network.stages.1.replace.start="$start"',
        "ablation.vary={ratio: [0.5, 1], start: [1, 2]}",
    ]
    lspsearch.dry_run(ablation, changes, progress=(notes := Notes()))
    assert re.search(r"3 against the baseline.*\n.*ratio=1 start=2 is left out: .*overruns", notes.text)


def test_one_failed_copy_leaves_the_others_their_scores(ablation, monkeypatch):
    def score(architecture, recipe, seed):
        if seed == 101:
            raise TrialFailure("diverged")
        return 50 + seed % 3

    monkeypatch.setattr(jobs.loop, "train", scored(score))
    rows = lspsearch.run(ablation, ["ablation.vary={seed: [100, 200]}"]).trials
    assert [(row.state, row.seeds) for row in rows] == [("COMPLETE", 3), ("FAIL", 0), ("COMPLETE", 3)]


def test_a_variant_that_fails_once_has_no_score_and_a_failed_baseline_stops_the_study(ablation, monkeypatch):
    def train(architecture, cache, recipe, compute, seed, trunk):
        if seed == 1 and recipe.lr == 0.5:
            raise TrialFailure("diverged")
        return real(architecture, cache, recipe, compute, seed, trunk)

    real = jobs.loop.train
    monkeypatch.setattr(jobs.loop, "train", train)
    _, fine, failed = lspsearch.run(ablation, ["ablation.vary={training.lr: [0.01, 0.5]}"]).trials
    assert (failed.state, failed.miou, failed.verdict, failed.cause) == ("FAIL", None, None, "on seed 1: diverged")
    assert fine.verdict
    with pytest.raises(UserError, match="the baseline failed on seed 1"):
        lspsearch.run(ablation, ["name=bad", "training.lr=0.5"])


def test_a_trunk_is_trained_once_a_seed_stays_frozen_and_is_named_beside_its_numbers(ablation, inline):
    results = lspsearch.run(ablation, ["training.protocol=trunk"], workers=2)
    trainings = [job.args for job in inline if job.func.__name__ == "train"]
    assert [(args[2].steps, args[4]) for args in trainings if not args[5]] == [(6, 0), (6, 1), (6, 2)]
    trunk = safetensors.torch.load(next(args[5].weights for args in trainings if args[5] and args[4] == 0))
    for row in results.trials:
        weights = safetensors.torch.load(lspsearch.weights(ablation, row.variant))
        changed = {
            name.split(".")[1] for name in weights if not torch.equal(weights[name], trunk.get(name, torch.empty(0)))
        }
        assert changed == {"stage2_block2", "stage2_block3"}
    assert not any("stage2_block2" in name for name in trunk)
    assert {one.protocol for one in results.trials + results.ablation.effects} == {"trunk"}
    assert cli("results", ablation).stdout.count(" trunk ") >= 5
    inline.clear()
    lspsearch.run(ablation, ["training.protocol=trunk", "ablation.vary.kernel=[5]"])
    assert len(seeds(inline)) == 3
    scratch = lspsearch.run(ablation, ["name=scratch"])
    assert scratch.trials[0].miou != results.trials[0].miou


def test_results_in_each_format_and_names_stay_text(ablation):
    name = "=<script>$\\x{$"
    results = lspsearch.run(ablation, [f"ablation.variants={{'{name}': {{width: 64}}}}"])
    rows = json.loads(cli("results", ablation, "--format", "json").stdout)
    assert [(row["variant"], row["verdict"]) for row in rows] == [(r.variant, r.verdict) for r in results.trials]
    assert (
        list(csv.DictReader(io.StringIO(cli("results", ablation, "--format", "csv").stdout)))[-1]["variant"][0] == "'"
    )
    effects = list(csv.DictReader(io.StringIO(cli("results", ablation, "--format", "csv", "--effects").stdout)))
    assert [effect["factors"] for effect in effects] == ["ratio", "kernel"]
    page = lspsearch.report(results).read_text()
    assert (page.count('<figure id="forest"'), page.count("<script")) == (1, 1)  # the page's own


def test_a_narrow_terminal_cuts_no_number_name_or_verdict(ablation, monkeypatch):
    results = lspsearch.run(ablation)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "50")
    shown = spawned("results", ablation).stdout
    for row in results.trials[1:]:
        assert re.search(f"{row.variant} .*{re.escape(f'{row.difference_high:+.2f}')} +{row.verdict}", shown)


def test_an_empty_variant_is_a_slip_unless_set_removes_it(study):
    write_study(study, ABLATION.replace("ablation: {", "ablation: {variants: {forgot: , wide: {width: 64}}, "))
    with pytest.raises(UserError, match=r":18: ablation.variants.forgot: changes nothing"):
        lspsearch.run(study)
    assert Variants(StudyFile.load(str(study), ["ablation.variants.forgot="])).cells[-1].name == "wide"


def test_table_2_gives_the_papers_parameters_and_trains_nothing(inline):
    results = lspsearch.run("lightseg-table2")
    assert [row.params_change for row in results.trials[1:]] == [16_048, 18_096, 20_144, 24_240, 19_920]
    assert seeds(inline) == []
    assert "costs alone" in lspsearch.report(results).read_text()


@pytest.mark.parametrize("name", [name for name in files.shipped("studies") if name not in ("camvid", "quickstart")])
def test_every_shipped_ablation_has_only_legal_cells(name):
    asked = Variants(StudyFile.load(name))
    assert asked.illegal == []
    assert len(asked.cells) > 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("ablation.seeds=2", "seeds: must be 3 or more"),
        ("ablation.vary.kernal=[3]", "vary.kernal: .*Did you mean 'kernel'"),
        ("ablation.vary.lr=[0.1]", "Did you mean 'training.lr'"),
        (
            "ablation.vary.training.threads=[1, 2]",
            "training.threads: cannot be changed here. Set it for the whole study",
        ),
        ("ablation.vary.training.lr=[0.1, -1]", r"training.lr.1: must be greater than 0"),
        ("ablation.vary={ratio: [1], kernel: [3, 4]}", "kernel.1: a kernel must be odd"),
        ("ablation.vary.kernel=[3, 4]", "kernel.1: a kernel must be odd"),
        ("ablation.vary.kernel=3", "kernel: must be a list"),
        ("ablation.vary.kernel=[3, 3]", "repeated level 3"),
        ('ablation.vary.kernel=["$width"]', "cannot refer to another parameter"),
        ("ablation.vary={kernel: [3, 5]}", "(?s)no variant differs from the baseline.*kernel=3; kernel=5"),
        ("ablation.vary={seed: [2]}", "would share trainings"),
        (f"ablation.vary.seed={list(range(100, 9000, 100))}", "has 356 cells, and the limit is 256"),
        ("ablation.vary=", "needs `vary`, `variants` or both"),
        ("ablation.variants.baseline.width=64", "that name is taken"),
        ("ablation.variants.7.width=64", "needs a letter"),
        ("ablation.vary.kernel@2.2=[3]", "Only a parameter with `per_block: true`"),
        ("ablation.variants.big=64", "variants.big: must be a mapping"),
        ("ablation.baseline.training.lr=0.1", "baseline.training.lr: .*Set it for the whole study"),
        ("ablation.variants.a={width: 64, training.protocol: trunk}", "'a' has another width"),
        ("training.aux_loss=[1, 1, 1]", "has 3 weights, and 'baseline' has only 2 stages"),
        ("search.trials=3", "a search or an ablation"),
        ("baselines=[regseg-cpu]", "baselines: belongs to a search"),
        ("limits.params=1M", "limits: belongs to a search"),
        ("data.size=[32x48, 64x96]", "is the baseline's size"),
    ],
)
def test_mistakes(ablation, change, message):
    with pytest.raises(UserError, match=message):
        lspsearch.run(ablation, [change])
    assert not Path("lspsearch.db").exists()
