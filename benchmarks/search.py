"""Our fronts after 4 minutes against the plain script's after 40: python -m benchmarks.search CAMVID FOLDER

Each front is kept in the folder as it is found, so that an interrupted run can go on.
"""

import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import lspsearch
from benchmarks import overhead, plain
from benchmarks.common import cache_of, finish, local, miou, on_workers, profiling, space, training
from lspsearch.analysis.front import on_front

SECONDS, STEPS = 240, 200
FIRST_SECONDS, FIRST_STEPS = 120, 50  # of a search with promotion
SEEDS, FRESH_SEEDS = (1, 2, 3), (500, 501)
SPACE = space("lightseg-small")


def ours(camvid, sampler, seed, seconds=SECONDS, steps=STEPS):
    """With nothing stored or cached. Like the plain script, it trains no baseline and confirms nothing."""
    search = {"sampler": sampler, "time": f"{seconds}s", "confirm": 0}
    changes = [f"data.path={camvid}", "baselines=", f"seed={seed}", f"training.steps={steps}", "search.trials="]
    changes += [f"search.{key}={value}" for key, value in search.items()]
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, XDG_CACHE_HOME=folder),
    ):
        wall_s, share = overhead.run(["camvid", *(f"--set={change}" for change in changes)])
        rows = [row for row in lspsearch.results("camvid").trials if row.state == "COMPLETE"]
    trials = [{"parameters": row.parameters, "miou": row.miou, "latency_ms": row.latency_ms} for row in rows]
    return {"seconds": wall_s, "overhead": share, "trials": trials}


def promoted(camvid, seed):
    """Many very short trainings, then the usual one for those nearest their front, for as long as time is left."""
    first, cache, trials = ours(camvid, "cost-aware", seed, FIRST_SECONDS, FIRST_STEPS), cache_of(camvid), []
    order = list(by_promise(first["trials"]))
    with local() as workers:
        on_workers(workers, [training(network(order[0]["parameters"]), cache, seed, steps=1)] * workers.count)
        end = time.monotonic() + SECONDS - first["seconds"]  # a study's own workers would be warm by now
        for number, one in enumerate(order):
            workers.submit(number, "train", training(network(one["parameters"]), cache, seed, steps=STEPS))
        left = set(range(len(order)))
        while left and time.monotonic() < end:
            for number, trained in list(workers.finished(left, 0.5)):
                left.remove(number)
                trials.append(order[number] | {"miou": miou(trained)})
    print(f"promotion: {len(trials)} of {len(order)} trials were promoted")
    return {"seconds": SECONDS, "trials": trials}


def by_promise(trials):
    """Each next one adds the most hypervolume to those before it. When none adds any, the rest start afresh."""
    corner = 2 * max(one["latency_ms"] for one in trials), min(one["miou"] for one in trials) - 1
    left, taken = list(trials), []

    def volume(*more):
        return hypervolume([(one["latency_ms"], one["miou"]) for one in (*taken, *more)], *corner)

    while left:
        best = max(left, key=volume)
        if taken and volume(best) < volume() + 1e-9:
            taken.clear()
            continue
        left.remove(best)
        taken.append(best)
        yield best


def theirs(camvid):
    start = time.monotonic()
    done = [one for one in plain.search(SPACE, camvid, STEPS, 10 * SECONDS, SEEDS[0]).trials if one.values]
    trials = [{"parameters": one.params, "miou": one.values[0], "latency_ms": one.values[1]} for one in done]
    return {"seconds": time.monotonic() - start, "trials": trials}


def network(parameters):
    return SPACE.draw(parameters).architecture


def hypervolume(points, slowest, lowest):
    """The area under a front's steps of mIoU against log latency, up to the slowest and above the lowest."""
    latencies, scores = np.array(sorted(point for point in points if point[0] < slowest)).T
    return np.diff(np.log([*latencies, slowest])) @ np.maximum(np.maximum.accumulate(scores) - lowest, 0)


def retrained(camvid, networks):
    """Each one's latency, as a ratio to the reference network's, and its mean mIoU on the fresh seeds."""
    cache = cache_of(camvid)
    with local() as workers:
        timings = on_workers(workers, [profiling(one) for one in networks])
        work = [training(one, cache, seed, steps=STEPS) for one in networks for seed in FRESH_SEEDS]
        scores = np.reshape(list(map(miou, on_workers(workers, work))), (len(networks), -1)).mean(1)
    return {one: (timing.ratio, score) for one, (_, timing), score in zip(networks, timings, scores, strict=True)}


def main(camvid, folder):
    camvid, fronts, ratios = Path(camvid).resolve(), {}, {}
    arms = {f"seed {seed}": partial(ours, camvid, "cost-aware", seed) for seed in SEEDS}
    arms["random"] = partial(ours, camvid, "random", SEEDS[0])
    arms |= {f"promotion {seed}": partial(promoted, camvid, seed) for seed in SEEDS}
    for name, arm in (arms | {"plain": partial(theirs, camvid)}).items():
        if not (path := Path(folder, f"{name}.json")).exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(arm()))
        run = json.loads(path.read_text())
        kept = zip(run["trials"], on_front(run["trials"], ["miou", "latency_ms"]), strict=True)
        fronts[name] = {network(one["parameters"]) for one, on in kept if on}
        print(f"{name}: {len(run['trials'])} trials in {run['seconds']:.0f} s, {len(fronts[name])} on the front")
        ratios |= {f"{name} overhead": run["overhead"]} if "overhead" in run else {}
    low, high = ({name: each.ordered[end] for name, each in SPACE.dimensions.items()} for end in (0, -1))
    smallest, largest = network(low), [network(high | {"start": 1}), network(high | {"ratio": 0})]
    points = retrained(camvid, list({smallest, *largest}.union(*fronts.values())))
    corner = max(points[one][0] for one in largest), points[smallest][1]
    volumes = {name: hypervolume([points[one] for one in front], *corner) for name, front in fronts.items()}
    print(
        f"The smallest network scores {corner[1]:.1f}; the slowest takes {corner[0] / points[smallest][0]:.1f}x as long"
    )
    for name, front in fronts.items():
        shown = " ".join(f"{ratio:.2f}:{score:.1f}" for ratio, score in sorted(points[one] for one in front))
        print(f"{name}: hypervolume {volumes[name]:.2f} from {shown}")
    ratios |= {name: volumes[name] / volumes["plain"] for name in arms}
    finish(ratios | {"mean of ours": statistics.fmean(ratios[f"seed {seed}"] for seed in SEEDS)})


if __name__ == "__main__":
    main(*sys.argv[1:])
