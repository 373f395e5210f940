"""The driver, with jobs run in the test's own process."""

import shutil
from pathlib import Path

import optuna
import pytest
import safetensors.torch
import torch
from helpers import NETWORKS_IN_STUDY, scored, space_of, trainings, write_camvid

import lspsearch
from lspsearch import UserError, machine
from lspsearch.errors import TrialFailure
from lspsearch.executors import jobs
from lspsearch.networks.network import Network
from lspsearch.profiling.costs import Timing
from lspsearch.study import cost_aware, search

pytestmark = pytest.mark.usefixtures("inline")


def test_a_search_fills_its_budget_and_optuna_agrees_on_the_front(study, inline):
    results = lspsearch.run(study, ["search.trials=12", "objectives=[miou, gflops, params]"])
    assert [row.state for row in results.trials] == ["COMPLETE"] * 12
    assert len(trainings(inline)) == len(set(trainings(inline))) == 12
    stored = optuna.load_study(study_name="tiny", storage="sqlite:///lspsearch.db")
    assert stored.metric_names == ["miou", "gflops", "params"]
    assert {trial.number for trial in stored.best_trials} == {row.number for row in results.front}
    assert [trial.values for trial in stored.trials] == [[r.miou, r.gflops, r.params] for r in results.trials]
    assert all(("kernel" in row.parameters) == (row.parameters["ratio"] > 0) for row in results.trials)
    assert results.unscored_classes[:3] == ["Building", "Pole", "Pavement"]


def test_the_budget_counts_over_the_studys_life(study, inline):
    first = lspsearch.run(study)
    assert lspsearch.run(study).trials == first.trials
    more = lspsearch.run(study, ["search.trials=6", "search.sampler=random"])
    assert len({row.architecture for row in more.trials}) == len(trainings(inline)) == 6
    assert more.elapsed_s > first.elapsed_s


def test_a_budget_in_time_counts_over_the_studys_life(study, monkeypatch, inline):
    class Clock:
        """Each training takes 100 seconds."""

        @staticmethod
        def monotonic():
            return 100.0 * len(trainings(inline))

    for module in ("budget", "driver"):
        monkeypatch.setattr(f"lspsearch.study.{module}.time", Clock)
    counts = [
        len(lspsearch.run(study, [f"search={{time: {time}, confirm: 0}}"], workers=1).trials)
        for time in ("390s", "390s", "590s")
    ]
    assert counts == [3, 3, 5]


def test_a_latency_limit_that_no_trial_meets_ends_with_the_fastest_and_within_the_time(study, monkeypatch):
    ratios = iter([3e6, 2e6, *[4e6] * 20])
    monkeypatch.setattr(jobs.latency, "in_turns", lambda *_: Timing(next(ratios), 0, 1, 1, 1))
    monkeypatch.setattr("lspsearch.profiling.anchor.reference_ms", lambda *_: 1)
    with pytest.raises(UserError, match=r"limits.latency_ms: none of 1 networks met it"):
        lspsearch.run(study, ["limits.latency_ms=500", "search.time=0.001s"])
    with pytest.raises(UserError, match=r"none of 5 networks met it, and the fastest took 2e\+06 ms"):
        lspsearch.run(study, ["limits.latency_ms=500"], workers=1)


def test_a_study_that_has_met_its_latency_limit_resumes_on_a_busy_machine(study, monkeypatch):
    lspsearch.run(study, ["limits.latency_ms=1e6", "search.trials=1"])
    monkeypatch.setattr(jobs.latency, "glance", lambda *_: 1e7)
    assert len(lspsearch.run(study, ["limits.latency_ms=1e6", "search.trials=2"]).trials) == 2


def test_a_preset_is_a_space_of_one_network(study):
    results = lspsearch.run(study, ["space=dsnet-cpu", "data.size=96x96", "objectives=[miou, latency_ms]"])
    assert [row.state for row in results.trials] == ["COMPLETE"]


def test_a_spent_space_ends_the_study(study):
    assert len(lspsearch.run(study, ["search.trials=99"]).trials) == NETWORKS_IN_STUDY


def test_nothing_is_paid_for_twice_in_any_study(study, inline):
    first = lspsearch.run(study)
    inline.clear()
    shutil.move("data", "moved")
    second = lspsearch.run(study, ["name=other", "data.path=moved", "objectives=[miou, params]"])
    assert inline == []
    assert [row.miou for row in second.trials] == [row.miou for row in first.trials]


def test_more_seeds_are_averaged(study):
    first = lspsearch.run(study, ["search.trials=1"]).trials[0]
    both = lspsearch.run(study, ["search.trials=1", "name=again", "seed=1"]).trials[0]
    second = optuna.load_study(study_name="again", storage="sqlite:///lspsearch.db").trials[0].values[0]
    assert (first.seeds, first.miou_sd, both.seeds) == (1, None, 2)
    assert both.miou == pytest.approx((first.miou + second) / 2)
    assert both.miou_sd == pytest.approx(abs(first.miou - second) / 2**0.5)


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("training.steps=4", "training.steps: was 3, now 4"),
        ("space.parameters.kernel.choices=[3, 5]", r"space.parameters.kernel.choices: was \[3, 5, 7\], now \[3, 5\]"),
        ("space.network.head.width=16", "space.network.head.width: was 8, now 16"),
        ("data.size=32x40", "data.size: was"),
        ("data.path=other", "data.fingerprint: was"),
        ("objectives=[miou]", "objectives: was"),
        ("profile.threads=2", "profile.threads: was 1, now 2"),
        ("seed=5", "seed: was 0, now 5"),
    ],
)
def test_a_change_is_never_mixed_into_old_results(study, change, shown):
    write_camvid(Path("other"), seed=1)
    before = lspsearch.run(study, ["search.trials=1"])
    with pytest.raises(UserError, match=f"(?s){shown}.*--set name=tiny-2"):
        lspsearch.run(study, [change])
    assert lspsearch.results(study) == before


def test_a_changed_recipe_is_trained_again_and_not_timed_again(study, inline):
    lspsearch.run(study, ["search.trials=1"])
    lspsearch.run(study, ["search.trials=1", "name=new", "training.lr=0.01"])
    assert [job.func.__name__ for job in inline] == ["profile", "train", "train"]


def test_threads_stay_as_they_were_when_the_study_was_created(study, monkeypatch):
    before = lspsearch.run(study, ["search.trials=1"]).definition
    monkeypatch.setattr(machine, "cores", lambda: 256)
    assert lspsearch.run(study, ["search.trials=2"]).definition == before


def test_limits_are_checked_before_training(study, inline, monkeypatch):
    def profile(architecture, *rest):
        slow = architecture.stages[-1].blocks[-1].type == "lsp"
        return real(architecture, *rest)[0], Timing(1e12 if slow else 1, 0, 1, 1, 1)

    real = jobs.profile
    monkeypatch.setattr(jobs, "profile", profile)
    results = lspsearch.run(study, ["limits.latency_ms=1e6", "search.trials=2", "search.sampler=random"])
    complete = [row for row in results.trials if row.state == "COMPLETE"]
    rejected = [row for row in results.trials if row.state == "PRUNED"]
    assert [row.parameters["ratio"] for row in complete] == [0, 0]
    assert sorted(trainings(inline)) == sorted(row.architecture for row in complete)
    assert rejected
    assert all("over the limit" in row.cause and not row.pareto and row.miou is None for row in rejected)
    small = lspsearch.run(study, ["name=small", "limits.params=50k", "search.trials=99"]).trials
    assert {row.parameters["width"] for row in small} == {32}


def test_a_trial_that_runs_out_of_memory_is_recorded_and_the_study_goes_on(study, monkeypatch):
    def train(architecture, *rest):
        if architecture.features()[-1].width == 64:
            torch.empty(2**60, dtype=torch.uint8)
        return real(architecture, *rest)

    real = jobs.loop.train
    monkeypatch.setattr(jobs.loop, "train", train)
    rows = lspsearch.run(study).trials
    assert len(rows) == 4
    assert {(row.parameters["width"], row.state, row.cause) for row in rows} == {
        (32, "COMPLETE", None),
        (64, "FAIL", "out of memory while training"),
    }


def test_a_study_in_which_all_fail_stops_with_the_cause_and_can_be_mended(study):
    with pytest.raises(UserError, match=r"none of \d trials gave a score.*diverged"):
        lspsearch.run(study, ["training={recipe: sgd, lr: 1e30, steps: 3}", "search.trials=14"])
    assert [row.state for row in lspsearch.run(study).trials] == ["COMPLETE"] * 4


def test_baselines_run_beside_the_trials_and_share_a_training_with_an_equal_one(study, inline):
    lspsearch.run(study, ["search.trials=1", "storage=other.db"])
    Path("mine.yaml").write_text(lspsearch.show(f"{study}:0", ["storage=other.db"]))
    inline.clear()
    results = lspsearch.run(study, ["baselines=[mine.yaml]", "search.trials=2"], workers=2)
    [baseline] = results.baselines
    assert (baseline.baseline, baseline.state, baseline.miou) == ("mine", "COMPLETE", results.trials[0].miou)
    assert len(results.trials) == len(trainings(inline)) == 2


def test_weights_are_kept_for_the_front_alone(study):
    results = lspsearch.run(study, ["search.trials=8"])
    assert len(results.front) < 8
    for row in results.trials:
        if row.pareto:
            network = Network(space_of(lspsearch.show(f"{study}:{row.number}")).draw({}).architecture, 11)
            assert not network.load_state_dict(
                safetensors.torch.load(lspsearch.weights(study, row.number))
            ).missing_keys
        else:
            with pytest.raises(UserError, match="kept for the front"):
                lspsearch.weights(study, row.number)


def test_the_image_size_can_be_searched(study):
    rows = lspsearch.run(study, ["data.size=[32x48, 64x96]", "search.trials=2"]).trials
    assert [(row.parameters["data.size"], row.size) for row in rows] == [("32x48", "32x48"), ("64x96", "64x96")]
    [alone] = lspsearch.profile(f"{study}:1", latency=False)
    assert (alone.input, alone.classes, alone.gflops) == ("64x96", 11, rows[1].gflops)


def test_the_test_split_is_never_read(study):
    for folder in ("test", "testannot"):
        Path("data", folder).mkdir()
        Path("data", folder, "a.png").write_text("not a picture")
    assert len(lspsearch.run(study, ["search.trials=1"]).front) == 1


def test_a_dry_run_stores_nothing(study):
    estimate = lspsearch.dry_run(study)
    assert not Path("lspsearch.db").exists()
    assert (estimate.networks, estimate.exact, estimate.trials_left) == (NETWORKS_IN_STUDY, True, 4)
    params = [row.params for row in lspsearch.run(study, ["search={sampler: grid, confirm: 0}"]).trials]
    assert estimate.costs["params"] == (min(params), max(params))


def test_a_study_whose_trials_all_failed_starts_again_and_one_that_turns_to_failing_stops(study, monkeypatch):
    def broken(*_):
        raise TrialFailure("no driver")

    with monkeypatch.context() as patch:
        patch.setattr(jobs.loop, "train", broken)
        with pytest.raises(UserError, match=r"none of 4 trials gave a score.*no driver"):
            lspsearch.run(study)
    assert [row.state for row in lspsearch.run(study).trials] == ["COMPLETE"] * 4
    monkeypatch.setattr(jobs.loop, "train", broken)
    monkeypatch.setattr(search, "MAX_FAILURES_IN_A_ROW", 3)
    with pytest.raises(UserError, match=r"after 3 failures in a row.*no driver"):
        lspsearch.run(study, ["search.trials=14"], workers=1)


@pytest.mark.parametrize("sampler", ["cost-aware", "tpe", "grid"])
def test_a_sampler_that_recalls_only_the_latest_trials_repeats_none(study, monkeypatch, sampler):
    monkeypatch.setattr(search, "_RECALLED", 2)
    monkeypatch.setattr(cost_aware, "_MAX_KNOWN", -100)
    monkeypatch.setattr(jobs.loop, "train", scored(lambda architecture, *_: int(architecture.digest, 16) % 50))
    lspsearch.run(study, [f"search.sampler={sampler}", "search.trials=9"])
    rows = lspsearch.run(study, [f"search.sampler={sampler}", "search.trials=99"]).trials
    assert len({row.architecture for row in rows}) == len(rows) == NETWORKS_IN_STUDY
