import atexit
import gc
import math
import os
import sqlite3
from pathlib import Path

import pytest
from helpers import write_camvid, write_study
from sqlalchemy import Engine, event

from benchmarks import servers
from benchmarks.simulated import InlineWorkers
from lspsearch.planning import placement
from lspsearch.profiling import anchor, latency

gc.set_threshold(50_000)  # as the command line does: each full collection walks all of torch's objects


def pytest_sessionfinish():
    gc.freeze()  # or pytest would search all that the tests loaded for garbage, several times
    atexit.register(gc.unfreeze)  # triton reports what is never collected as leaks


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@event.listens_for(Engine, "connect")
def skip_waiting_for_the_disk(connection, _):
    """On a slow disk, that would be most of a test's time."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("pragma synchronous = off")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_data():
    folder = os.environ.get("LSPSEARCH_TEST_DATA")
    if not folder:
        pytest.skip("LSPSEARCH_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def study(tmp_path):
    """study.yaml in the working folder, on a tiny dataset in CamVid's layout."""
    write_camvid(tmp_path / "data")
    return write_study(tmp_path / "study.yaml")


@pytest.fixture(scope="session")
def postgres():
    if not servers.POSTGRES:
        pytest.skip("PostgreSQL is not installed")
    with servers.Postgres() as server:
        yield server


@pytest.fixture
def inline(monkeypatch):
    """Runs jobs in the test's own process, with brief timings. Returns the list of jobs run."""
    monkeypatch.setattr(latency, "_SECONDS", 0)
    monkeypatch.setattr(latency, "_MIN_TURNS", 2)
    monkeypatch.setattr(anchor, "_TOLERANCE", math.inf)  # so studies share one scale, however busy the machine is
    monkeypatch.setattr(latency, "_warm_up", lambda _: (0, 1))
    monkeypatch.setattr(placement, "Local", InlineWorkers)
    monkeypatch.setattr(InlineWorkers, "jobs", [])
    return InlineWorkers.jobs
