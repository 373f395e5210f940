"""The time and size of reports on simulated searches: python -m benchmarks.report FOLDER

The ratios are of the limits, 8 s for 100 trials, 20 s for 2,000 and 5 MB for the page, to what was measured.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks import simulated
from benchmarks.common import finish, timed

TWO, THREE = ["miou", "latency_ms"], ["miou", "latency_ms", "params"]
CASES = [(100, 11, TWO, 8), (100, 150, THREE, 8), (2000, 150, THREE, 20)]


def main(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    ratios = {}
    for trials, classes, objectives, limit_s in CASES:
        name, search = f"{trials} trials of {classes} classes", {"sampler": "random", "trials": trials}
        names = [f"class {n}" for n in range(classes)]
        found = simulated.study(name, names, search=search, objectives=objectives, baselines=["dsnet-cpu"])
        done, seconds = timed(subprocess.check_output, [sys.executable, "-m", "lspsearch", "report", name])
        megabytes = Path(done.decode().strip()).stat().st_size / 1e6
        print(f"{name}: {len(found.front)} on the front, {seconds:.1f} s, {megabytes:.2f} MB", flush=True)
        ratios |= {f"{name}, time": limit_s / seconds, f"{name}, size": 5 / megabytes}
    finish(ratios)


if __name__ == "__main__":
    main(sys.argv[1])
