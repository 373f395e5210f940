"""A short form of `benchmarks.faults`."""

import subprocess

import pytest

from benchmarks import faults, servers


@pytest.mark.parametrize(("kind", "kills"), [("sqlite", 2), ("postgresql", 1)])
def test_no_finished_training_is_lost_or_repeated(kind, kills):
    if kind == "postgresql" and not servers.POSTGRES:
        pytest.skip("PostgreSQL is not installed")
    try:
        with faults.small_disk():
            pass
    except subprocess.CalledProcessError, FileNotFoundError:
        pytest.skip("a small disk cannot be mounted")
    assert faults.run(kind, kills, outage_s=2, seed=0) == 1


@pytest.mark.parametrize(
    ("events", "finished", "cut_off"),
    [
        ("scored saved", 1, 0),
        ("scored saved saved", 1, 0),  # the driver was killed, and the next one read it back
        ("scored scored saved", 1, 1),  # the worker was killed as it wrote
        ("scored saved scored saved", 2, 0),  # it was lost, which fails the run
    ],
)
def test_a_training_finishes_when_it_is_saved(events, finished, cut_off):
    assert faults.tally(f"{event} net 0.5" for event in events.split()) == ([("net", 0.5)] * finished, cut_off)
