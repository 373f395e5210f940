"""What Optuna's dashboard is given, and what it can do to a study."""

import io
import json
import urllib.request

import pytest
from helpers import dashboard, trainings
from PIL import Image

import lspsearch
from benchmarks import simulated
from lspsearch import UserError
from lspsearch.progress import Progress


def ask(url, method="GET", **data):
    body = json.dumps(data).encode() if method != "GET" else None
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"}, method=method)
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()


@pytest.mark.parametrize("plain", [False, True])
def test_it_has_names_costs_artifacts_and_a_note_and_no_best_trial_over_a_limit(plain):
    results = simulated.study("s", "ab", search={"sampler": "random", "trials": 8}, limits={"latency_ms": 3})
    assert any(row.state == "PRUNED" for row in results.trials)
    with dashboard(plain) as url:
        shown = json.loads(ask(f"{url}api/studies/1"))
        assert shown["objective_names"] == ["miou", "latency_ms"]
        assert "`latency_ms` 3" in shown["note"]["body"]
        assert {"params", "gflops", "latency_ms"} <= {
            one["key"] for one in shown["union_user_attrs"] if one["sortable"]
        }
        assert 0 < max(trial["values"][1] for trial in shown["best_trials"]) <= 3
        trial = shown["best_trials"][0]
        row = results.find(trial["number"])
        assert trial["values"] == [row.search_miou, row.latency_ms]
        assert {p["name"]: p["param_external_value"] for p in trial["params"]} == {
            k: str(v) for k, v in row.parameters.items()
        }
        files = {
            a["filename"]: ask(f"{url}artifacts/1/{trial['trial_id']}/{a['artifact_id']}") for a in trial["artifacts"]
        }
    assert files["network.yaml"].decode() == lspsearch.show(f"s:{row.number}")
    assert f"stem {row.parameters['stem_width']}" in files["network.svg"].decode()
    assert Image.open(io.BytesIO(files["predictions.jpg"])).size == (4 * 128, 3 * 96)


def test_renaming_or_deleting_a_study_loses_no_training(study, inline):
    first = lspsearch.run(study, ["search.sampler=random"])
    weights = {row.number: lspsearch.weights(study, row.number) for row in first.front}
    with dashboard() as url:
        renamed = json.loads(ask(f"{url}api/studies/1/rename", "POST", study_name="renamed"))
        assert lspsearch.results("renamed").trials == first.trials
        ask(f"{url}api/studies/{renamed['study_id']}", "DELETE")
    assert lspsearch.list_studies() == []
    inline.clear()
    lspsearch.run(study, ["search.sampler=random", "search.trials=1"])
    again = lspsearch.run(study, ["search.sampler=grid", "search.trials=14"])
    assert not {row.architecture for row in first.trials} & set(trainings(inline))
    numbers = {row.architecture: row.number for row in again.trials}
    assert {row.number: lspsearch.weights(study, numbers[row.architecture]) for row in first.front} == weights


def test_a_study_that_is_deleted_while_it_runs_stops_with_the_cause(study, inline):
    lspsearch.run(study, ["search.trials=1"])
    with dashboard() as url:

        class Deleting(Progress):
            def ended(self, outcome, status):
                ask(f"{url}api/studies/1", "DELETE")

        with pytest.raises(UserError, match="deleted or renamed while it ran"):
            lspsearch.run(study, progress=Deleting())
