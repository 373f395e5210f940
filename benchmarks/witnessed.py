"""`lspsearch`, which notes in the folder WITNESS when a training is scored and saved. Workers import this too.

Timings are brief. While that folder has a file named `slow`, each training takes a second more.
"""

import os
import time
from pathlib import Path

from lspsearch.cli import main
from lspsearch.executors import spool
from lspsearch.profiling import latency
from lspsearch.training import loop

train, kept = loop.train, spool.kept


def note(event, architecture, trained):
    with Path(os.environ["WITNESS"], "events").open("a") as file:
        print(event, architecture.digest, trained.losses[-1], file=file)
    return trained


def scored(architecture, *others):
    time.sleep(Path(os.environ["WITNESS"], "slow").exists())
    return note("scored", architecture, train(architecture, *others))


def saved(file, job):
    return note("saved", job.args[0], kept(file, job))


loop.train, spool.kept, latency._SECONDS, latency._warm_up = scored, saved, 0, lambda _: (0, 1)

if __name__ == "__main__":
    main()
