"""The proposer on made-up scores with a known best."""

import statistics

import pytest
from helpers import NETWORKS_IN_STUDY

from lspsearch.study.candidates import Candidates
from lspsearch.study.config import StudyFile
from lspsearch.study.sampling import Proposer

SAMPLERS = ["tpe", "nsga2", "gp", "random"]


def proposer_for(study, sampler, objectives=("miou",), excess=lambda candidate: -1, seed=0, stored=0):
    candidates = Candidates(StudyFile.load(str(study)))
    return Proposer(candidates, excess, candidates.corners()[0], sampler, objectives, seed, stored)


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


@pytest.mark.parametrize(("sampler", "trials"), [("tpe", 50), ("nsga2", 90), ("gp", 22)])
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
