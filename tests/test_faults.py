"""A short form of `benchmarks.faults`."""

import subprocess

import pytest

from benchmarks import faults, servers


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_no_finished_training_is_lost_or_repeated(kind):
    if kind == "postgresql" and not servers.POSTGRES:
        pytest.skip("PostgreSQL is not installed")
    try:
        with faults.small_disk():
            pass
    except (subprocess.CalledProcessError, FileNotFoundError):
        pytest.skip("a small disk cannot be mounted")
    assert faults.run(kind, kills=2, outage_s=2, seed=0) == 1
