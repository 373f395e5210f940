"""The noise of paired differences, against the plain script's at equal wall time: python -m benchmarks.noise CAMVID"""

import json
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lspsearch
from benchmarks import plain
from lspsearch.analysis.blocked import Blocked
from lspsearch.config.files import dump
from lspsearch.planning.config import StudyFile
from lspsearch.planning.variants import Variants

FIRST_SEED, SEEDS = 10, 6  # the protocols were chosen on others
STUDY = {
    "space": "lightseg-small",
    "seed": FIRST_SEED,
    "ablation": {
        "baseline": {"ratio": 0},
        "variants": {
            "dilation 2": {"dilation": 2},
            "dilation 4": {"dilation": 4},
            "kernel 5": {"ratio": 1, "kernel": 5},
            "kernel 11": {"ratio": 1, "kernel": 11},
            "half and half": {"ratio": 0.5, "kernel": 7, "dilation": 4},
            "depth 2": {"depth": 2},
        },
        "seeds": SEEDS,
    },
}


def ours(study, protocol):
    """The scores, and the wall time of the whole command, timings and trunks included."""
    start = time.perf_counter()
    rows = lspsearch.run(study, [f"name={protocol}", f"training.protocol={protocol}"]).trials
    return np.array([list(row.miou_by_seed.values()) for row in rows]), time.perf_counter() - start


def theirs(study, camvid, seconds):
    """With as many steps as fill the time."""

    def seed(number, steps):
        start = time.perf_counter()
        scores = [plain.miou(plain.train(network, camvid, steps, number), camvid) for network in networks]
        return scores, time.perf_counter() - start

    networks = [cell.candidate.architecture for cell in Variants(StudyFile.load(str(study))).cells]
    plain.train(networks[0], camvid, 3, 0)
    (_, few_s), (_, more_s) = seed(0, 5), seed(0, 25)
    steps = math.ceil(5 + 20 * (seconds / SEEDS - few_s) / (more_s - few_s))
    scores, times = zip(*(seed(FIRST_SEED + n, steps) for n in range(SEEDS)), strict=True)
    return np.array(scores).T, sum(times), steps


def main(camvid):
    with tempfile.TemporaryDirectory() as folder:
        study, data = Path(folder, "noise.yaml"), {"path": str(Path(camvid).resolve()), "size": "180x240"}
        study.write_text(dump(STUDY | {"data": data, "storage": "results.db"}))
        runs = {protocol: ours(study, protocol) for protocol in ("scratch", "trunk")}
        scores, seconds, steps = theirs(study, camvid, runs["scratch"][1])
        runs["plain"] = scores, seconds
    noise, signal = {}, {}
    print(f"The plain script took {steps} steps.")
    for name, (scores, seconds) in runs.items():
        model = Blocked(scores)
        spread = max(0, scores.mean(1).var(ddof=1) - model.sd**2 / SEEDS) ** 0.5  # less what noise alone would give
        noise[name], signal[name] = model.sd * 2**0.5, spread / (model.sd * 2**0.5)
        print(
            f"{name:8} {seconds:4.0f} s  mIoU {scores.mean():.1f}  SD of paired differences {noise[name]:.2f}  "
            f"spread {spread:.2f}  spread/noise {signal[name]:.2f}  means {scores.mean(1).round(1).tolist()}"
        )
    ratios = {f"{name} noise": round(noise[name] / noise["plain"], 3) for name in ("scratch", "trunk")}
    print(json.dumps({"ratios": ratios | {f"{name} spread/noise": round(signal[name], 2) for name in runs}}))


if __name__ == "__main__":
    main(sys.argv[1])
