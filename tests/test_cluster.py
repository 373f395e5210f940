"""Whole studies on a scheduler and worker processes, on loopback."""

import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import ABLATION, write_camvid

import lspsearch
from benchmarks.servers import Dask, free_port
from lspsearch import UserError, machine
from lspsearch.config.files import argument
from lspsearch.executors import admission
from lspsearch.executors import cluster as clusters
from lspsearch.profiling.costs import ProfileSettings
from lspsearch.progress import Progress


def test_workers_come_and_go_and_the_scores_are_a_local_runs(study, tmp_path, request):
    study.write_text(ABLATION)
    other_data = write_camvid(tmp_path / "other", seed=1)
    shutil.copytree("data", copied := tmp_path / "copied")
    (metadata := tmp_path / "newer" / "lspsearch-99.0.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: lspsearch\nVersion: 99.0\n")

    class Meddler(Progress):
        said, count = "", 0

        def note(self, text):
            self.said += f"{text}\n"

        def ended(self, outcome, status):
            self.count += 1
            if self.count == 2:  # the study can end only if a worker that joins takes over
                cluster.kill("first")
                cluster.worker("stranger", LSPSEARCH_DATA=str(other_data))
                cluster.worker("newer", PYTHONPATH=str(metadata.parent))

        def update(self, status):
            if self.said.count("Refused") == 2 and "late" not in cluster.processes:
                cluster.worker("late", LSPSEARCH_DATA=str(copied))

    with Dask(tmp_path / "machines") as cluster:
        cluster.worker("first")
        cluster.worker("board", "target=1", LSPSEARCH_DATA="nowhere")
        remote = lspsearch.run(study, scheduler=cluster.address, progress=(seen := Meddler()))
        decoded = {path.parts[-4] for path in cluster.folder.glob("*/lspsearch/decoded/*")}
        timed = {path.parts[-4] for path in cluster.folder.glob("*/lspsearch/anchors/*")}
    assert (decoded, timed) == ({"first", "late"}, {"board"})
    refusals = dict(line.split(" ", 3)[2:] for line in seen.said.splitlines() if line.startswith("Refused"))
    assert f"its data in {other_data} is not the driver's" in refusals["stranger"]
    assert "it has lspsearch 99.0" in refusals["newer"]
    assert f"the driver has lspsearch {version('lspsearch')}" in refusals["newer"]
    assert "Left: worker first" in seen.said
    request.getfixturevalue("inline")
    local = lspsearch.run(study, ["storage=local.db"])
    assert [row.miou_by_seed for row in remote.trials] == [row.miou_by_seed for row in local.trials]
    assert all(row.state == "COMPLETE" and row.seeds == 3 for row in remote.trials)


def test_a_target_of_other_hardware_is_refused(monkeypatch):
    ours = admission.latency.bench_for(on_cpu := ProfileSettings(device="cpu"), argument(""))
    admission.is_bench(on_cpu, argument(""), ours)
    monkeypatch.setattr(machine, "processor_name", lambda: "Cortex-A76")
    for hardware_alone in (False, True):
        with pytest.raises(UserError, match=r"it would time on Cortex-A76.*the study's timings are from"):
            admission.is_bench(on_cpu, argument(""), ours, hardware_alone)


def test_mistakes(study, monkeypatch):
    monkeypatch.setattr(clusters, "_CONNECT_S", 0.2)
    with pytest.raises(UserError, match=r"cannot connect to tcp://127.0.0.1"):
        lspsearch.run(study, scheduler=f"tcp://127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match="TLS__CA_FILE"):
        lspsearch.run(study, scheduler=f"tls://127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match="--workers counts processes on this machine"):
        lspsearch.run(study, scheduler="tcp://127.0.0.1:1", workers=2)
    assert not Path("lspsearch.db").exists()
