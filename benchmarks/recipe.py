"""How soon we reach the mIoU of the plain script's 800 steps: python -m benchmarks.recipe CAMVID"""

import math
import statistics
import sys

from benchmarks import plain
from benchmarks.common import cache_of, drawn, finish, local, miou, on_workers, timed, training
from lspsearch import machine

SEEDS, STEPS = (20, 21, 22), 800  # the recipe was chosen on other seeds


def fewest(name, ladder, target, runs):
    """The first of these step counts whose mean reaches the target, and a run's seconds."""
    for steps in ladder:
        trained, seconds = timed(runs, steps)
        score, seconds = statistics.fmean(map(miou, trained)), seconds / len(SEEDS)
        print(f"{name}: {score:.1f} mIoU after {steps} steps, {seconds:.1f} s", flush=True)
        if score >= target:
            return steps, seconds
    raise SystemExit(f"{name} did not reach {target:.1f}")


def main(camvid):
    cache, [network] = cache_of(camvid), drawn("lightseg-cpu", 1)
    runs = [timed(lambda n: plain.miou(plain.train(network, camvid, STEPS, n), camvid), seed) for seed in SEEDS]
    target, theirs = map(statistics.fmean, zip(*runs, strict=True))
    print(f"the plain script: {target:.1f} mIoU after {STEPS} steps, {theirs:.1f} s", flush=True)

    def ours(workers, **settings):
        return lambda steps: on_workers(workers, [training(network, cache, n, steps=steps, **settings) for n in SEEDS])

    with local(1) as one:  # like the plain script, one training at a time on all cores
        (short := ours(one, threads=machine.cores()))(1)
        _, seconds = fewest("the short recipe", (35, 50, 70, 100, 140, 200, 280), target, short)
    with local() as workers:
        weighted = ours(workers, recipe="sgd", class_balance=0.5)
        steps, _ = fewest("SGD with class weights", (200, 280, 400, 560, 800), target, weighted)
    share = math.log(STEPS / steps) / math.log(theirs / seconds)
    finish({"sooner": theirs / seconds, "class weights alone": STEPS / steps, "their share of its log": share})


if __name__ == "__main__":
    main(sys.argv[1])
