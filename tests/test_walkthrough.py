"""The commands of the README and the walk-through, as they are written, at a small size."""

import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from helpers import cli, write_camvid

import lspsearch

ROOT = Path(__file__).parent.parent
SMALL = ["training.steps=2", "training.batch=2", "search={trials: 1, confirm: 0, sampler: random}", "baselines=[]"]
AT_ANY_SPEED = {"--time": "1s", "--max-latency": "100000"}

pytestmark = pytest.mark.usefixtures("inline")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_all(page):
    """Returns the commands that are not ours."""
    others = []
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        words = [AT_ANY_SPEED.get(before, word) for before, word in pairwise([program, *words])]
        if program == "python3":
            subprocess.run([sys.executable, "-I", *words], check=True, capture_output=True)
        elif program == "lspsearch":
            words += [word for change in SMALL * (words[0] == "run") for word in ("--set", change)]
            cli(*words)
        else:
            others.append([program, *words])
    return others


def test_the_walkthrough():
    write_camvid(Path("CamVid"), splits={"train": 6, "val": 3, "test": 2})
    [study] = blocks("docs/walkthrough.md", "yaml")
    Path("streets.yaml").write_text(study.replace("180x240", "96x96").replace("360x480", "96x128"))
    assert run_all("docs/walkthrough.md") == []
    assert sorted(path.name for path in Path("masks/masks").iterdir()) == ["test0.png", "test1.png"]
    first, *retimed = (lspsearch.results(name).trials[0] for name in ("streets", "streets-onnx", "streets-board"))
    assert all(row.miou == first.miou and row.latency_ms != first.latency_ms for row in retimed)
    assert "my board" in Path("reports/streets-board/index.html").read_text()


def test_the_readme():
    write_camvid(Path("path/to/dataset"))
    assert blocks("README.md", "yaml") == []
    # `make test` is what runs this, the wheel has a test of its own, and `make demo` runs quickstart.
    assert run_all("README.md") == [["pip", "install", "."], ["make", "demo"], ["make", "test"]]
    assert "lspsearch run quickstart" in (ROOT / "Makefile").read_text()
    assert lspsearch.run("quickstart", SMALL).front
    exec(*blocks("docs/reports.md", "python"), {})
    assert Path("front.pdf").exists()
    assert lspsearch.results("study.yaml").front
