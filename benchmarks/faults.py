"""A search that is killed at random, then meets a full disk and a lost database: python -m benchmarks.faults [SEED]

It mounts a small disk, so it needs root. A ratio is of the trainings that were stored to those that were finished.
A training has finished once its worker has saved it: a kill during that write is one during the training.
"""

import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import optuna
import psutil
import safetensors.numpy

import lspsearch
from benchmarks import simulated
from benchmarks.common import finish
from benchmarks.servers import Postgres, is_gone, wait_until
from lspsearch.config.files import dump
from lspsearch.storage import schema
from lspsearch.study.lookup import stored_study

STUDY = {
    "name": "faults",
    "space": "lightseg-small",
    "data": {"path": "data", "size": "96x128"},
    "training": {"steps": 2, "batch": 2},
    "objectives": ["miou", "gflops"],
}


class Driver:
    def __init__(self, disk, witness):
        self.disk, self.witness, self.log = disk, witness, witness / "log"
        self.start()

    def start(self):
        places = {
            "WITNESS": self.witness,
            "XDG_CACHE_HOME": self.disk / "cache",
            "PYTHONPATH": Path(__file__).parents[1],
        }
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "benchmarks.witnessed", "run", "study.yaml", "--workers", "2"]
            self.process = subprocess.Popen(command, cwd=self.disk, env=os.environ | places, stdout=log, stderr=log)

    def workers(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                found += [child] * ("spawn_main" in " ".join(child.cmdline()))
        return found

    def kill(self):
        workers = self.workers() if self.process.poll() is None else []
        self.process.kill()
        self.process.wait()
        wait_until(lambda: all(map(is_gone, workers)), 30)

    def alive(self):
        assert self.process.poll() is None, self.log.read_text()[-3000:]

    def ends_a_trial(self):
        before = self.log.read_text().count("] trial ")
        wait_until(lambda: self.alive() or self.log.read_text().count("] trial ") > before)


@contextmanager
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m,mode=755", "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk):
    with (disk / "ballast").open("wb", 0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(1 << 20))
    yield
    (disk / "ballast").unlink()


@contextmanager
def away(server, disk):
    """SQLite has no server to restart, so there another program locks the file."""
    if server:
        server.crash()
        yield
        server.start()
    else:
        with closing(sqlite3.connect(disk / "lspsearch.db", timeout=60)) as other:
            other.execute("begin exclusive")
            yield


def run(kind, kills, outage_s, seed):
    rng, budget, done = random.Random(seed), 20 + 2 * kills, Counter()
    with small_disk() as disk, tempfile.TemporaryDirectory() as outside, ExitStack() as stack:
        server, witness = stack.enter_context(Postgres(disk)) if kind == "postgresql" else None, Path(outside)
        storage = server.database() if server else f"sqlite:///{disk}/lspsearch.db"
        simulated.write_data(disk / "data", 3)
        (disk / "study.yaml").write_text(dump(STUDY | {"storage": storage, "search": {"trials": budget, "confirm": 0}}))
        (witness / "slow").touch()
        stack.callback((driver := Driver(disk, witness)).kill)
        for _ in range(kills):
            if rng.random() < 0.6:  # or most kills would fall in the seconds that it takes to start
                driver.ends_a_trial()
            time.sleep(rng.uniform(0, 1.5))
            driver.alive()
            if (workers := driver.workers()) and rng.random() < 0.5:
                rng.choice(workers).kill()
                done["workers killed"] += 1
            else:
                driver.kill()
                driver.start()
                done["drivers killed"] += 1
        driver.ends_a_trial()
        with full(disk):
            wait_until(lambda: driver.alive() or "Cannot store results" in driver.log.read_text())
            time.sleep(outage_s / 4)
        if server:  # with no room for its log it shuts down, and someone has to start it again
            server.revive()
        driver.ends_a_trial()
        with away(server, disk):
            time.sleep(outage_s)
        driver.ends_a_trial()
        (witness / "slow").unlink()
        assert driver.process.wait(600) == 0, driver.log.read_text()[-3000:]
        finished, cut_off = tally((witness / "events").read_text().splitlines())
        assert cut_off <= done["workers killed"] + 2 * done["drivers killed"]
        stored = verify(disk / "study.yaml", budget, finished)
        print(f"{kind}: {dict(done)}; {cut_off} trainings cut off while being saved")
        print(f"{kind}: {budget} trials, {len(finished)} trainings finished, {stored} stored", flush=True)
    return stored / len(finished)


def tally(events):
    """Each finished training's network and loss, and how many were scored but not saved.

    One that is scored again after it was saved has finished twice. One that is only read back has not.
    """
    finished, unsaved, cut_off = [], set(), 0
    for event, digest, loss in map(str.split, events):
        training = digest, float(loss)
        if event == "scored":
            cut_off += training in unsaved
            unsaved.add(training)
        elif training in unsaved:
            unsaved.remove(training)
            finished.append(training)
    return finished, cut_off + len(unsaved)


def verify(file, budget, finished):
    """Returns how many trainings are stored, each of which must be whole."""
    results = lspsearch.results(file)
    assert [row.state for row in results.trials] == ["COMPLETE"] * budget
    assert len({row.architecture for row in results.trials}) == budget
    with stored_study(str(file), []) as study:
        trainings = study.database.find(schema.trainings, "architecture", (digest for digest, _ in finished))
        assert len(study.database.pictures(record["key"] for record in trainings)) == len(trainings) == budget
        theirs = optuna.load_study(study_name=study.name, storage=study.database.optuna).trials
    assert {(r["architecture"], r["losses"][-1]) for r in trainings} == set(finished)
    assert [trial.values for trial in theirs] == [[row.miou, row.gflops] for row in results.trials]
    assert {sum(key.startswith("artifacts:") for key in trial.system_attrs) for trial in theirs} == {3}
    assert all(safetensors.numpy.load(lspsearch.weights(file, row.number)) for row in results.front)
    return len(trainings)


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    finish({kind: run(kind, 50, 70, seed) for kind in ("sqlite", "postgresql")})
