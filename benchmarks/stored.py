"""A study of 10,000 stored trials, and the driver's memory: python -m benchmarks.stored FOLDER [waits] [memory]

The ratios are of the limits, 10 s to resume and 3 s for `results`, to what was measured, and of the driver's memory
after 1,000 more trials to that after the first 100 of them. FOLDER keeps the study, which takes minutes to store.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks import simulated
from benchmarks.common import finish, timed
from lspsearch.progress import Progress
from lspsearch.reporting import artifacts

TRIALS, MORE = 10_000, 1000
CLASSES = [f"class {n}" for n in range(11)]
COMMAND = [sys.executable, "-m", "lspsearch"]
# The real command with real timings, up to the moment when its first new job would go to a worker.
RESUME = """
import os
from lspsearch.cli import main
from lspsearch.executors.pool import Pool
Pool.submit = lambda *_: os._exit(0)
main()
"""


class Memory(Progress):
    def __init__(self):
        self.megabytes, self.times = [], []

    def ended(self, outcome, status):
        self.megabytes.append(psutil.Process().memory_info().rss / 1e6)
        self.times.append(time.perf_counter())


def fill():
    """Without drawing each trial's diagram, which no reader of the database opens."""
    with patch.object(artifacts, "of_network", lambda *_: {"network.yaml": b"", "network.svg": b""}):
        simulated.study("large", CLASSES, search={"sampler": "random", "trials": TRIALS})


def waits():
    ratios = {}
    for form in ("table", "csv", "json"):
        printed, seconds = timed(subprocess.check_output, [*COMMAND, "results", "large", "--format", form])
        print(f"results as {form}: {seconds:.2f} s for {len(printed) / 1e6:.1f} MB", flush=True)
        ratios[f"results, {form}"] = 3 / seconds
    page, seconds = timed(subprocess.check_output, [*COMMAND, "report", "large"])
    print(f"report: {seconds:.1f} s for {Path(page.decode().strip()).stat().st_size / 1e6:.1f} MB", flush=True)
    # The study was filled at random, so the cost-aware sampler has the space's parts to time when it first resumes.
    for case in ("random", "tpe", "cost-aware, the first time", "cost-aware"):
        if case != "cost-aware":
            shutil.copy("lspsearch.db", "copy.db")
        else:  # or the next run would only take up the trial that this one began
            with closing(sqlite3.connect("copy.db")) as database, database:
                database.execute("update trials set state = 'FAIL' where state = 'RUNNING'")
        changes = ("storage=copy.db", f"search.sampler={case.split(',')[0]}", f"search.trials={2 * TRIALS}")
        command = [sys.executable, "-c", RESUME, "run", "simulated.yaml", *(f"--set={one}" for one in changes)]
        seconds = timed(subprocess.check_call, command)[1]
        print(f"resuming with {case}: {seconds:.2f} s", flush=True)
        ratios[f"resume, {case}"] = 10 / seconds
    return ratios


def memory():
    shutil.copy("lspsearch.db", "copy.db")
    seen, search = Memory(), {"trials": TRIALS + MORE, "confirm": 0}
    simulated.study("large", CLASSES, seen, search=search, storage="copy.db")
    print(f"MB after every 100th trial: {[round(size) for size in seen.megabytes[99::100]]}")
    print(f"{(seen.times[-1] - seen.times[0]) / (MORE - 1):.2f} s a trial")
    return {"memory": seen.megabytes[-1] / seen.megabytes[99]}


def main(folder, *parts):
    Path(folder).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    fill()
    finish({case: ratio for part in parts or ("waits", "memory") for case, ratio in globals()[part]().items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
