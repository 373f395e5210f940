"""Start-up on a dataset of ADE20K's size, against a tenth of it: python -m benchmarks.data_scale FOLDER

FOLDER keeps the generated data (1.3 GB) for the next run. The cache (4 GB) is made inside it, and removed. Linux only.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

IMAGES = 20_000


def write_pair(root, split, index):
    """About ADE20K's sizes, and its ten classes a picture."""
    rng = np.random.default_rng([index, len(split)])
    size = tuple(rng.integers(256, 768, 2).tolist())
    regions = rng.choice(rng.integers(0, 151, 10), (12, 12)).astype(np.uint8)
    texture = rng.integers(0, 256, (size[1] // 8, size[0] // 8, 3), np.uint8)
    name = f"{split}/ADE_{'train' if split == 'training' else 'val'}_{index:08}"
    Image.fromarray(texture).resize(size, Image.Resampling.BILINEAR).save(root / f"images/{name}.jpg")
    Image.fromarray(regions).resize(size, Image.Resampling.NEAREST).save(root / f"annotations/{name}.png")


def generate(root, images):
    for split, count in (("training", images), ("validation", images // 10)):
        if not (root / "images" / split).exists():
            for kind in ("images", "annotations"):
                (root / kind / split).mkdir(parents=True)
            with ProcessPoolExecutor() as pool:
                list(pool.map(partial(write_pair, root, split), range(count), chunksize=100))


def private_mb(process):
    """Anonymous memory. The mapped cache is left out, since the system can drop it at any time."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process.pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1e3
    return 0


def start(data, cache):
    """Runs until a worker has mapped the training images, which is its first step, and for three seconds more."""
    changes = [f"data.path={data}", "data.format=auto", "baselines=[]", "search.trials=1", "training.steps=100000"]
    changes.append(f"storage={cache}/{time.monotonic()}.db")
    command = [sys.executable, "-m", "lspsearch", "run", "camvid", *(w for c in changes for w in ("--set", c))]
    began, first_step, peaks = time.monotonic(), None, {"driver": 0, "worker": 0}
    driver = psutil.Popen(command, env=os.environ | {"XDG_CACHE_HOME": str(cache)}, stderr=subprocess.DEVNULL)
    while first_step is None or time.monotonic() - began < first_step + 3:
        assert driver.poll() is None, "the study ended early"
        peaks["driver"] = max(peaks["driver"], private_mb(driver))
        for child in driver.children():
            peaks["worker"] = max(peaks["worker"], private_mb(child))
            with suppress(OSError):
                if first_step is None and "train.images" in Path(f"/proc/{child.pid}/maps").read_text():
                    first_step = time.monotonic() - began
        time.sleep(0.1)
    driver.kill()
    driver.wait()
    return {"seconds": first_step, "driver MB": peaks["driver"], "worker MB": peaks["worker"]}


def main(folder):
    found = {}
    for images in (IMAGES // 10, IMAGES):
        generate(folder / str(images), images)
        for state in ("cold", "warm"):
            time.sleep(2)
            found[images, state] = start(folder / str(images), folder / "cache")
            print(
                f"{images:>6} images, {state}:",
                *(f"{value:.1f} {name}" for name, value in found[images, state].items()),
            )
        shutil.rmtree(folder / "cache")
    ratios = {
        f"{state} {name}": round(value / found[IMAGES // 10, state][name], 2)
        for state in ("cold", "warm")
        for name, value in found[IMAGES, state].items()
    }
    print(json.dumps({"ratios": ratios}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
