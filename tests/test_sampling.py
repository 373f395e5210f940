"""The proposer on made-up scores with a known best."""

import statistics

import pytest
from helpers import NETWORKS_IN_STUDY

from lspsearch.planning.candidates import Candidates
from lspsearch.planning.config import StudyFile
from lspsearch.profiling.costs import COSTS
from lspsearch.study.cost_aware import CostAwareProposer
from lspsearch.study.optuna_sampling import OptunaProposer
from lspsearch.study.sampling import Brief, Proposer

SAMPLERS = ["cost-aware", "tpe", "nsga2", "gp", "random"]


def proposer_for(study, sampler, objectives=("miou",), excess=lambda candidate: -1, seed=0, limit_ms=None):
    candidates = Candidates(StudyFile.load(str(study)))
    brief = Brief(candidates, excess, candidates.corners()[0], objectives, seed, 0)
    if sampler == "cost-aware":
        return CostAwareProposer(brief, dict.fromkeys(COSTS, lambda some: list(map(bulk, some))), limit_ms)
    return Proposer(brief) if sampler in ("random", "grid") else OptunaProposer(brief, sampler)


def bulk(candidate):
    return sum(block.width for _, block, _ in candidate.architecture.blocks()) + candidate.architecture.head.width


def search(proposer, trials, score=lambda choices: 0):
    found = []
    while len(found) < trials and (candidate := proposer.propose()):
        measured = {"miou": score(candidate.choices), "params": candidate.choices["width"], "gflops": len(found) % 3}
        proposer.tell(candidate.identity, measured, -1)
        found.append(candidate)
    return found


@pytest.mark.parametrize("sampler", [*SAMPLERS, "grid"])
@pytest.mark.parametrize("objectives", [("miou",), ("miou", "params", "gflops")])
def test_a_small_space_is_covered_exactly_once(study, sampler, objectives):
    found = search(proposer_for(study, sampler, objectives), 100, lambda choices: choices["kernel"])
    assert len(found) == len({candidate.architecture for candidate in found}) == NETWORKS_IN_STUDY


def peak(choices):
    return -abs(choices["depth"] - 7) - abs(choices["width"] - 64) / 32 - 2 * (choices["head_width"] != 32)


@pytest.mark.parametrize(("sampler", "trials"), [("cost-aware", 22), ("tpe", 50), ("nsga2", 90), ("gp", 22)])
def test_samplers_learn(sampler, trials):
    def late_mean(name):
        return statistics.fmean(
            peak(c.choices) for c in search(proposer_for("camvid", name), trials, peak)[trials // 2 :]
        )

    assert late_mean(sampler) > late_mean("random") + 1


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_tight_limit_is_kept_even_where_the_best_lies_beyond_it(sampler):
    def excess(candidate):
        choices = candidate.choices
        return choices["depth"] + choices["width"] / 32 + choices["head_width"] / 8 - 4.5

    found = search(proposer_for("camvid", sampler, excess=excess), 13, peak)
    assert len({candidate.architecture for candidate in found}) == 13
    assert all(excess(candidate) <= 0 for candidate in found)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_seed_decides_the_draws(sampler):
    first, again, other = (search(proposer_for("camvid", sampler, seed=seed), 11, peak) for seed in (1, 1, 2))
    assert first == again != other


def test_a_latency_limit_is_kept_though_every_prediction_is_a_third_too_low():
    proposer, met = proposer_for("camvid", "cost-aware", limit_ms=600), []
    for _ in range(20):
        candidate = proposer.propose()
        measured = {"miou": bulk(candidate), "latency_ms": 1.5 * bulk(candidate)}
        proposer.tell(candidate.identity, measured, measured["latency_ms"] / 600 - 1)
        met.append(measured["latency_ms"])
    assert 570 < max(met[2:]) <= 600 * 1.03


def test_networks_that_all_seem_too_slow_are_still_timed_fastest_first(study):
    found = search(proposer_for(study, "cost-aware", limit_ms=1), 100)
    assert len(found) == NETWORKS_IN_STUDY
    assert list(map(bulk, found)) == sorted(map(bulk, found))
    proposer = proposer_for(study, "cost-aware", limit_ms=1)
    for _ in range(5):
        proposer.tell(proposer.propose().identity, {"latency_ms": 100}, 99)
    assert proposer.propose() is None  # once timings have shown that there is no hope
