"""How quickly and how well candidates' costs are known: python -m benchmarks.costs"""

import numpy as np

from benchmarks.common import BENCH, SIZE, drawn, finish, space, timed
from benchmarks.plain import CLASSES
from benchmarks.whole_count import flops
from lspsearch.config.settings import Size
from lspsearch.networks.network import Network
from lspsearch.profiling import counts, latency
from lspsearch.profiling.predicted import Predictor

SPACES = ("lightseg-small", "mixed-small", "dsnet-small", "lightseg-full")
CANDIDATES, COUNTED, TIMED = 1000, 5, 20
SEEN = 4  # a study scales its predictions by their median error on its trials so far
AT_ONCE = 80  # as the sampler asks for them


def costs(loaded, predictor, candidates):
    """From parameters to params, GFLOPs and latency."""
    counted, predicted, candidates = [], [], list(candidates)
    for start in range(0, len(candidates), AT_ONCE):
        networks = [loaded.draw(values).architecture for values in candidates[start : start + AT_ONCE]]
        counted += [(counts.params(one, CLASSES), counts.flops(one, CLASSES, SIZE)) for one in networks]
        predicted += predictor.ratios([(one, SIZE) for one in networks])
    return counted, predicted


def whole(architecture):
    network = Network(architecture, CLASSES).eval()
    return sum(parameter.numel() for parameter in network.parameters()), flops(network, SIZE)


def main():
    ratios, raw, errors, equal = {}, [], [], []
    for name in ("regseg", "lightseg-large", "dsnet"):
        [network] = drawn(name, 1)
        print(f"{name} at 1024x2048: counted in {timed(counts.count, network, 19, Size(1024, 2048))[1]:.3f} s")
    for name in SPACES:
        loaded, predictor = space(name), Predictor(CLASSES, BENCH)
        networks = drawn(name, min(CANDIDATES, loaded.size()[0] // 2))
        _, cold_s = timed(costs, loaded, predictor, networks.values())
        (counted, predicted), warm_s = timed(costs, loaded, predictor, networks.values())
        truth, fvcore_s = timed(list, map(whole, list(networks)[:COUNTED]))
        equal += [own == true for own, true in zip(counted, truth, strict=False)]
        measured = [latency.measure(one, CLASSES, SIZE, BENCH).ratio for one in list(networks)[: SEEN + TIMED]]
        seen, unseen = np.split(np.divide(predicted[: len(measured)], measured), [SEEN])
        raw += np.abs(unseen - 1).tolist()
        errors += (own := np.abs(unseen / np.median(seen) - 1).tolist())
        ratios[f"{name} against fvcore"] = fvcore_s / COUNTED / (warm_s / len(networks))
        print(
            f"{name}: {len(predictor.shares)} parts in {cold_s:.1f} s, then {len(networks) / warm_s:.0f} candidates a "
            f"second. Latency is off by {np.median(own):.1%} in the median and {max(own):.1%} at most."
        )
    within = {"latency within 10%": errors, "latency within 10%, before any trial": raw}
    ratios |= {case: np.mean(np.array(off) <= 0.1) for case, off in within.items()}
    finish(ratios | {"counts equal": np.mean(equal)})


if __name__ == "__main__":
    main()
