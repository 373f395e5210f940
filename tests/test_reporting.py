import csv
import io
import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
from helpers import COMMAND, cli
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lspsearch
from lspsearch import UserError
from lspsearch.analysis.front import on_front
from lspsearch.reporting import figures, text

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


def test_the_plots_show_the_stored_numbers(study):
    results = lspsearch.run(study, ["search.trials=6"])
    [axes] = figures.pareto(results, "params").axes
    drawn = {tuple(point) for points in axes.collections for point in points.get_offsets().tolist()}
    assert drawn == {(row.params, row.miou) for row in results.trials}
    page = lspsearch.report(study).read_text()
    assert page.count("<svg") == 3
    assert not re.search(r'(src|href)="(?!#|data:)', page)


def test_users_text_stays_text(study, tmp_path):
    lspsearch.run(study, ["search.trials=1"])
    baseline = "=$\\x{$<img src=x>.yaml"
    Path(baseline).write_text(lspsearch.show(f"{study}:0"))
    results = lspsearch.run(
        study, ["name=../../<script>'; drop table trials", f"baselines=['{baseline}']", "search.trials=1"]
    )
    path = lspsearch.report(results)
    assert path.resolve().parent.parent == tmp_path.resolve() / "reports"
    assert "<script" not in path.read_text()
    assert "<img" not in path.read_text()
    assert list(csv.DictReader(io.StringIO(text.as_csv(results.frame(True)))))[-1]["baseline"].startswith("'=")


def test_the_dashboard_serves_the_study_and_its_artifacts(study):
    results = lspsearch.run(study, ["search.trials=2"])
    server = subprocess.Popen([*COMMAND, "dashboard", "--port", "0"], stdout=subprocess.PIPE, text=True)
    try:
        url = re.search(r"http://127.0.0.1:\d+/", server.stdout.readline())[0]
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        shown = json.load(fetch(f"{url}api/studies/1"))
        assert [trial["values"][0] for trial in shown["trials"]] == [row.miou for row in results.trials]
        trial = shown["trials"][0]
        artifact = fetch(f"{url}artifacts/1/{trial['trial_id']}/{trial['artifacts'][0]['artifact_id']}").read()
        assert artifact.decode() == lspsearch.show(f"{study}:0")
    finally:
        server.kill()
        server.communicate()
