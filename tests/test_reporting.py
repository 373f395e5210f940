import csv
import io
import json
import re
from pathlib import Path

import pytest
from helpers import cli
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lspsearch
from benchmarks import simulated
from lspsearch import UserError
from lspsearch.analysis import trends
from lspsearch.analysis.front import on_front
from lspsearch.analysis.rows import Results, Row, TrialRow

pytestmark = pytest.mark.usefixtures("inline")


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), max_size=20))
def test_the_front_by_its_definition(points):
    def beats(a, b):
        return a != b and a[0] >= b[0] and a[1] <= b[1] and a[2] <= b[2]

    names = ("miou", "gflops", "params")
    expected = [not any(beats(other, point) for other in points) for point in points]
    assert on_front([dict(zip(names, point, strict=True)) for point in points], names) == expected


def test_results_in_each_format(study):
    results = lspsearch.run(study)
    rows = json.loads(cli("results", study, "--format", "json").stdout)
    assert {
        "number",
        "state",
        "architecture",
        "parameters",
        "miou",
        "params",
        "gflops",
        "latency_ms",
        "pareto",
    } <= rows[0].keys()
    assert [row["miou"] for row in rows] == [row.miou for row in results.trials]
    table = list(csv.DictReader(io.StringIO(cli("results", "tiny", "--format", "csv").stdout)))
    assert [(int(r["number"]), int(r["params"]), float(r["miou"])) for r in table] == [
        (r["number"], r["params"], r["miou"]) for r in rows
    ]
    assert len(re.findall(r"^\d \*", cli("results", study).stdout, re.MULTILINE)) == len(results.front)


def test_asking_for_results_that_are_not_there(study):
    with pytest.raises(UserError, match="there is no database"):
        lspsearch.results(study)
    assert not Path("lspsearch.db").exists()
    lspsearch.run(study, ["search.trials=1"])
    with pytest.raises(UserError, match=r"no study named 'tyni'.*Valid choices: tiny"):
        lspsearch.results("tyni")


def test_best_takes_the_most_accurate_network_that_meets_the_limits():
    results = simulated.study("s", "ab", search={"sampler": "random", "trials": 12})
    assert len(results.front) > 2
    for row in results.front:
        assert lspsearch.best(results, max_latency=row.latency_ms).trial is row
    second = results.front[1]
    said = cli("best", "s", "--max-latency", f"{second.latency_ms + 1e-6}ms", "--out", "net.yaml").stderr
    assert f"Chose trial {second.number}, with {second.miou:.1f} mIoU" in said
    assert lspsearch.profile("net.yaml", latency=False)[0].architecture == second.architecture
    with pytest.raises(UserError, match="yaml exists"):
        lspsearch.best("s", out="net.yaml")
    assert lspsearch.best("s", out="net.yaml", force=True).yaml == lspsearch.show(f"s:{results.front[0].number}")
    with pytest.raises(UserError, match=r"meets the limits.*parameters .* against 1000"):
        lspsearch.best("s", max_params="1k")
    with pytest.raises(UserError, match="--max-latency"):
        lspsearch.best("s", max_latency="fast")


def test_studies_lists_what_a_database_holds():
    simulated.study("first", "ab", search={"sampler": "random", "trials": 2, "confirm": 0})
    simulated.study("second", "ab", ablation={"vary": {"kernel": [3, 5]}})
    listed = json.loads(cli("studies", "--json").stdout)
    assert [(one["name"], one["kind"], one["trials"]) for one in listed] == [
        ("first", "search", {"COMPLETE": 1, "FAIL": 1}),
        ("second", "ablation", {"COMPLETE": 3}),
    ]


def test_the_share_of_pairs_that_gflops_put_in_the_wrong_order():
    costs = [(1, 1), (2, 3), (3, 2), (3, 4)]  # five pairs differ in both, and one of them is reversed
    rows = [Row(n, "COMPLETE", "", gflops=gflops, latency_ms=ms) for n, (gflops, ms) in enumerate(costs)]
    assert trends.disagreement(Results("", {}, [], 0, rows, [])).reversed_share == pytest.approx(1 / 5)


def test_the_fronts_progress_by_hand():
    trials = [(50, 100, 30), (20, 1, 10), (40, 10, 20)]
    rows = [TrialRow(0, "", "", miou=m, search_miou=m, latency_ms=ms, elapsed_s=s) for m, ms, s in trials]
    found = trends.progress(Results("", {"objectives": ["miou", "latency_ms"]}, [], 0, rows, []))
    assert (found.seconds.tolist(), found.best.tolist()) == ([10, 20, 30], [20, 40, 50])
    assert found.mean == pytest.approx([20, 30, 30], abs=0.1)
