"""One contract for local processes and for a Dask cluster, with real processes."""

import os
import signal
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch

from benchmarks.servers import Dask, is_gone, wait_until
from lspsearch import devices, gate
from lspsearch.errors import TrialFailure, UserError
from lspsearch.executors import pool as pools
from lspsearch.executors import process
from lspsearch.executors.cluster import Cluster
from lspsearch.executors.local import Local
from lspsearch.progress import Progress
from lspsearch.training.recipe import Trained

TRAINED = Trained([[1, 2], [3, 4]], [0.1 + 0.2], 0.5, 0.25, bytes(range(256)), b"png")


def python(code):
    """A job that needs no module of the tests', and so starts quickly."""
    return partial(eval, code, {})


def once(code):
    """Runs the code at the first try, and returns 'second' at the next."""
    mark = repr(str(Path("tried").resolve()))
    return python(f"'second' if __import__('os').path.exists({mark}) else [open({mark}, 'w'), {code}]")


def results(pool, keep=None, **jobs):
    for key, job in jobs.items():
        pool.submit(key, "train", job, keep)
    found = {}
    wait_until(lambda: found.update(pool.finished(jobs.keys() - found.keys(), 0.1)) or len(found) == len(jobs))
    return found


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as started:
        started.worker("only", "train=1 target=1")
        yield started


@pytest.fixture(params=["local", "cluster"])
def pool(request):
    local = request.param == "local"
    with (
        Local(Progress()).start(1)
        if local
        else Cluster(request.getfixturevalue("cluster").address, [], Progress()) as p
    ):
        yield p


def test_a_crash_costs_a_retry_and_a_job_that_always_fails_has_its_cause(pool):
    found = results(
        pool,
        segfault=once("__import__('ctypes').string_at(0)"),
        killed=partial(signal.raise_signal, signal.SIGKILL),
        raises=partial(int, "x"),
        fine=partial(pow, 2, 5),
    )
    assert (found["segfault"], found["fine"]) == ("second", 32)
    assert {type(found[key]) for key in ("killed", "raises")} == {TrialFailure}
    assert "most likely for running out of memory, on the last of 3 tries" in str(found["killed"])
    assert "ValueError" in str(found["raises"])


def test_a_training_waits_on_disk_until_it_is_taken_and_is_not_run_again(pool):
    file = Path("kept", "one.json").resolve()
    pool.submit("key", "train", partial(Trained, *vars(TRAINED).values()), file)
    wait_until(lambda: file.exists() and not pool.holds_work())
    assert next(pool.finished(["key"], 0)) == ("key", TRAINED)  # and then storing it fails
    file.with_suffix(".1").write_text('{"confusion": [[')  # by a worker that was killed as it wrote
    assert results(pool, file, again=os.abort) == {"again": TRAINED}
    assert not any(file.parent.iterdir())
    assert results(pool, file, key=os.abort) == {"key": TRAINED}


def test_closing_ends_a_running_job(pool):
    child = psutil.Process(results(pool, pid=os.getpid)["pid"])
    pool.submit(
        "long", "train", python(f"[open({str(Path('began').resolve())!r}, 'w'), __import__('time').sleep(999)]")
    )
    wait_until(Path("began").exists)
    pool.__exit__()
    wait_until(lambda: is_gone(child), 30)


@pytest.mark.parametrize(
    "hang",
    [
        "__import__('time').sleep(999)",
        "__import__('signal').raise_signal(__import__('signal').SIGSTOP)",
        "sum(range(10**12))",  # which keeps the interpreter's lock
    ],
)
def test_a_hung_worker_is_replaced(monkeypatch, hang):
    with Local(Progress()).start(1) as pool:
        results(pool, warm=os.getpid)
        for name, value in {"_TICK_S": 0.1, "IDLE_S": 1, "BUSY_S": 3}.items():
            monkeypatch.setattr(process, name, value)
        assert results(pool, job=once(hang)) == {"job": "second"}


def test_a_job_that_steps_or_waits_for_a_timing_is_not_taken_for_hung(monkeypatch):
    steps = "[(__import__('time').sleep(0.1), __import__('lspsearch.pulse').pulse.beat()) for _ in range(15)]"
    with Local(Progress()).start(1) as pool:
        first = results(pool, pid=os.getpid)
        monkeypatch.setattr(process, "_TICK_S", 0.1)
        monkeypatch.setattr(process, "IDLE_S", 0.8)
        with gate.alone():
            pool.submit("job", "train", python(steps))
            time.sleep(1.5)
        assert len(results(pool, job=None)["job"]) == 15
        assert results(pool, pid=os.getpid) == first


class Fake:
    def __init__(self, name, outcome, roles=("train",)):
        self.name, self.place, self.outcome, self.roles, self.jobs = name, name, outcome, set(roles), []

    def run(self, job, keep=None):
        self.jobs.append(job)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        time.sleep(0.02)
        return self.outcome

    def close(self):
        pass


@pytest.mark.parametrize("checked", [False, True])
def test_bad_cards_fail_no_job(checked):
    with pools.Pool(Progress()) as pool:
        for worker in (bad := [Fake(name, process.Crash("CUDA error")) for name in "xy"]):
            pool.add(worker)
        pool.add(Fake("good", "done"))
        if checked:
            pool.require("train", "data", abs)
        assert set(results(pool, **dict.fromkeys("abcdefghij", pow)).values()) == {"done"}
    assert [bool(worker.roles) for worker in bad] == [not checked] * 2


def test_a_job_spends_one_try_on_each_bad_card():
    with pools.Pool(Progress()) as pool:
        for worker in (workers := [*(Fake(name, process.Crash("CUDA error")) for name in "xy"), Fake("good", "done")]):
            pool.add(worker)
        assert results(pool, only=pow) == {"only": "done"}
    assert [len(worker.jobs) for worker in workers] == [1, 1, 1]


def test_a_job_that_waits_for_a_worker_is_no_work_to_lose():
    with pools.Pool(Progress()) as pool:
        pool.add(leaving := Fake("leaving", UserError("its disk is full")))
        pool.submit("key", "train", pow, Path("kept"))
        wait_until(lambda: not leaving.roles and not pool.holds_work(), 10)
        assert pool.knows("key")


def test_timings_go_to_targets_alone_and_a_cluster_of_refused_workers_is_an_error(monkeypatch):
    monkeypatch.setattr("lspsearch.executors.vetting._GRACE_S", 0)
    with pools.Pool(Progress()) as pool:
        pool.add(server := Fake("server", UserError("it has other data")))
        pool.add(board := Fake("board", 1.5, ["target"]))
        assert pool.ask("target", abs) == 1.5
        with pytest.raises(UserError, match="every worker was refused:\n  server: it has other data"):
            pool.ask("train", pow)
    assert (server.jobs, board.jobs) == ([pow], [abs])


def test_workers_take_the_gpus_in_turn(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr("lspsearch.executors.local.Process", lambda prepare: prepare() or process.Process())
    with Local(Progress()).start(5, gpus=3):
        assert chosen == [0, 1, 2, 0, 1]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_each_worker_has_its_own_gpu():
    job = python("(__import__('time').sleep(5), __import__('torch').zeros(1, device='cuda').device.index)[1]")
    with Local(Progress()).start(2, devices.gpus("cuda")) as pool:
        assert set(results(pool, a=job, b=job).values()) == {0, 1}
