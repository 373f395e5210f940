"""Real worker processes, signals and crashes."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import psutil
import pytest
from helpers import COMMAND, trainings, wait_until

import lspsearch
from benchmarks.servers import is_gone


def states():
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect("file:lspsearch.db?mode=ro", uri=True)) as database,
    ):
        return [state for (state,) in database.execute("select state from trials")]
    return []


def rows(study):
    return [vars(row) for row in lspsearch.results(study).trials]


@pytest.mark.parametrize("how", ["kill -9", "Ctrl-C"])
def test_a_stopped_study_resumes_to_exactly_its_budget(study, how, inline):
    arguments = ["run", study, "--workers", "2", "--set", "search.trials=5", "--set", "training.steps=20"]
    # A shell's background job ignores SIGINT, and would pass that on.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    driver = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True)
    signal.signal(signal.SIGINT, before)
    try:
        wait_until(lambda: {"COMPLETE", "RUNNING"} <= set(states()))
        workers = psutil.Process(driver.pid).children()
        if how == "kill -9":
            driver.kill()
        else:
            os.killpg(driver.pid, signal.SIGINT)
        _, errors = driver.communicate(timeout=60)
    finally:
        driver.kill()
    wait_until(lambda: all(map(is_gone, workers)), 30)
    if how == "Ctrl-C":
        assert driver.returncode == 130
        assert "Traceback" not in errors
        assert "RUNNING" not in states()
    before = rows(study)
    finished = [row for row in before if row["state"] == "COMPLETE"]
    assert 1 <= len(finished) < 5

    lspsearch.run(study, ["search.trials=5", "training.steps=20"])
    after = rows(study)
    assert states() == ["COMPLETE"] * 5
    assert len({row["architecture"] for row in after}) == 5
    assert [row["architecture"] for row in after[: len(before)]] == [row["architecture"] for row in before]
    assert not {row["architecture"] for row in finished} & set(trainings(inline))
