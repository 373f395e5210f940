"""Writes a database, a model and a checkpoint of the present formats: python -m tests.stored.make tests/stored/NAME

Run it when a format changes, and leave the earlier folders as they are.
"""

import contextlib
import json
import shutil
import sqlite3
import sys
from dataclasses import asdict
from pathlib import Path

import lspsearch
from lspsearch.deploy import training
from lspsearch.progress import Progress
from tests.helpers import STUDY, write_camvid

SMALL = STUDY.replace("[32, 64]", "[32]").replace("batch: 2", "batch: 2, precision: fp32, threads: 1")
NETWORK = """\
network:
  stem: {width: 8}
  stages:
    - {width: 16, blocks: [{type: plain, stride: 2}]}
    - {width: 16, blocks: [{type: plain, stride: 2}, {type: d}]}
  head: {type: uphead, width: 8}
"""
TRAINING = ["training.steps=30", "training.batch=2", "training.device=cpu"]


class Stopping(Progress):
    @contextlib.contextmanager
    def bar(self, title, total):
        yield lambda count: sys.exit() if Path("stopped/checkpoint.safetensors").exists() else None


def main(folder):
    Path(folder).mkdir()
    with contextlib.chdir(folder):
        write_camvid(Path("data"), (32, 48), splits={"train": 4, "val": 2})
        Path("study.yaml").write_text(SMALL)
        Path("network.yaml").write_text(NETWORK)
        found = [
            lspsearch.run("study.yaml", ["name=search", "search={trials: 3, confirm: 2}", "baselines=[network.yaml]"]),
            lspsearch.run("study.yaml", ["name=ablation", "search=", "ablation={vary: {ratio: [0, 1]}}"]),
        ]
        rows = {one.name: [asdict(row) for row in one.trials + one.baselines] for one in found}
        miou = lspsearch.train("network.yaml", "study.yaml", "model", TRAINING).miou
        Path("expected.json").write_text(json.dumps({"rows": rows, "miou": miou}))
        training._CHECKPOINT_S = 0
        with contextlib.suppress(SystemExit):
            lspsearch.train("network.yaml", "study.yaml", "stopped", TRAINING, progress=Stopping())
        for unwanted in (Path("lspsearch-artifacts"), *Path().glob("*/tensorboard")):
            shutil.rmtree(unwanted)
        for unwanted in Path().glob("*/data.yaml"):  # they hold this machine's paths
            unwanted.unlink()
        with contextlib.closing(sqlite3.connect("lspsearch.db")) as database:
            database.executescript("pragma page_size = 1024; vacuum")


if __name__ == "__main__":
    main(sys.argv[1])
