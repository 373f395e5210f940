"""`lspsearch`, which notes the end of each training in the folder WITNESS. Workers import this too.

Timings are brief. While that folder has a file named `slow`, each training takes a second more.
"""

import os
import time
from pathlib import Path

from lspsearch.cli import main
from lspsearch.profiling import latency
from lspsearch.training import loop

train = loop.train


def noted(architecture, *others):
    folder = Path(os.environ["WITNESS"])
    time.sleep((folder / "slow").exists())
    trained = train(architecture, *others)
    with (folder / "finished").open("a") as file:
        print(architecture.digest, others[3], trained.losses[-1], file=file)
    return trained


loop.train, latency._SECONDS, latency._TURN_MS = noted, 0, 1

if __name__ == "__main__":
    main()
