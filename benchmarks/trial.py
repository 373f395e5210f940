"""Trials an hour at equal steps, against the plain script's: python -m benchmarks.trial CAMVID STEPS [CASE...]"""

import math
import sys

from benchmarks import plain
from benchmarks.common import cache_of, drawn, finish, local, on_workers, profiling, timed, training
from lspsearch.planning.config import StudyFile
from lspsearch.planning.variants import Variants

CASES = ("lightseg-small", "lightseg-base", "regseg", "dsnet")
ABLATION = "regseg-dilations"
# By default half of the steps bypass some blocks. Without that, a step does all that the plain script's does.
WAYS = {"": {}, ", no delay": {"delay": 0}}


def main(camvid, steps, *cases):
    cache, steps, ratios = cache_of(camvid), int(steps), {}
    with local() as workers:
        [first] = drawn("lightseg-cpu", 1)
        plain.trial(first, camvid, 2, 0)  # both sides start warm
        on_workers(workers, [training(first, cache, 0, steps=2)] * workers.count)
        for case in cases or (*CASES, ABLATION):
            networks = Variants(StudyFile.load(case)).architectures if case == ABLATION else list(drawn(case, 4))
            theirs = sum(timed(plain.trial, one, camvid, steps, 0)[1] for one in networks) / len(networks)
            print(f"{case:26}{3600 / theirs:6.0f} trials an hour by the plain script", flush=True)
            networks *= math.lcm(len(networks), workers.count) // len(networks)
            # On one seed, networks would share their first steps. An ablation's do, but a preset's copies must not.
            seeded = [(one, 0 if case == ABLATION else n) for n, one in enumerate(networks)]
            for way, settings in WAYS.items():
                each = [(profiling(one), training(one, cache, n, steps=steps, **settings)) for one, n in seeded]
                ours = timed(on_workers, workers, [job for pair in each for job in pair])[1] / len(networks)
                ratios[case + way] = theirs / ours
                print(f"{case + way:26}{3600 / ours:6.0f}", flush=True)
    finish(ratios)


if __name__ == "__main__":
    main(*sys.argv[1:])
