"""The public sampler, on problems whose answers are known."""

import itertools
import math
import pickle
import random
import statistics
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna._hypervolume import compute_hypervolume
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from lspsearch import CostAwareSampler
from lspsearch.sampler import chooser
from lspsearch.sampler.axes import Axis
from lspsearch.sampler.gain import Front, Warp
from lspsearch.sampler.model import Features, Model

WORTH = dict(zip("abcdef", (3, 2, 1.5, 1, 0.3, 0), strict=True))
PRICE = dict(zip("abcdef", (1, 4, 1, 6, 2, 5), strict=True))
SPACE = dict.fromkeys(WORTH, IntDistribution(1, 4))


def accuracy(params):
    return sum(WORTH[name] * math.log(width) for name, width in params.items())


def price(params):
    return [sum(PRICE[name] * width**2 for name, width in params.items())]


def study_with(space=SPACE, costs=price, directions=("maximize", "minimize"), seed=0, **options):
    return optuna.create_study(sampler=CostAwareSampler(space, costs, seed), directions=list(directions), **options)


def run(study, trials, score=accuracy, costs=price, space=SPACE):
    for _ in range(trials):
        trial = study.ask(space)
        study.tell(trial, [score(trial.params), *costs(trial.params)])
    return [trial.params for trial in study.trials]


def distinct(tried):
    return len({str(sorted(params.items())) for params in tried})


def quality(tried):
    points = [(price(params)[0], accuracy(params)) for params in tried]
    budgets = np.geomspace(19, 19 * 16, 50)
    return statistics.fmean(max((a for cost, a in points if cost <= budget), default=0) for budget in budgets)


def test_25_noisy_trials_beat_100_of_tpes():
    best = quality([dict(zip(SPACE, widths, strict=True)) for widths in itertools.product(range(1, 5), repeat=6)])
    rng = random.Random(0)

    def regret(study, trials):
        return best - quality(run(study, trials, lambda params: accuracy(params) + rng.gauss(0, 0.2)))

    tpe = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), directions=["maximize", "minimize"])
    assert max(regret(study_with(seed=seed), 25) for seed in range(3)) < regret(tpe, 100)


def test_directions_are_followed():
    turned = study_with(costs=lambda params: [-price(params)[0]], directions=("minimize", "maximize"))
    found = run(turned, 12, lambda params: -accuracy(params), lambda params: [-price(params)[0]])
    assert found == run(study_with(), 12)


def test_one_objective_in_a_space_too_large_to_list():
    space = {f"block{n}": CategoricalDistribution(["x", "y", "z"]) for n in range(20)}
    space |= {"rate": FloatDistribution(1e-4, 1, log=True), "count": IntDistribution(0, 10**9)}

    def score(params):
        return sum(params[f"block{n}"] == "y" for n in range(4)) - abs(math.log10(params["rate"]) + 3)

    study = study_with(space, lambda params: [], ["maximize"])
    run(study, 60, score, lambda params: [], space)
    assert study.best_value > 3.7  # which a random draw reaches once in 500


def test_three_objectives_reach_both_cheap_edges():
    space = {"p": IntDistribution(1, 9), "q": IntDistribution(1, 9), "waste": IntDistribution(1, 4)}

    def costs(params):
        return [params["p"] * params["waste"], params["q"] * params["waste"]]

    study = study_with(space, costs, ["maximize", "minimize", "minimize"])
    tried = run(study, 25, lambda params: math.log(params["p"] * params["q"]), costs, space)[5:]
    assert statistics.fmean(params["waste"] == 1 for params in tried) > 0.85
    assert all(any(params[one] == 1 and params[other] > 2 for params in tried) for one, other in ("pq", "qp"))


def test_conditional_parameters_make_no_repeats_until_the_space_is_spent():
    space = {"kind": CategoricalDistribution([None, "lsp"]), "kernel": IntDistribution(3, 11, step=2)}
    space["ratio"] = FloatDistribution(0.1, 0.3, step=0.1)

    def objective(trial):
        ratio, kind = trial.suggest_float("ratio", 0.1, 0.3, step=0.1), trial.suggest_categorical("kind", [None, "lsp"])
        size = trial.suggest_int("kernel", 3, 11, step=2) if kind else 0
        return ratio * size, size

    study = study_with(space, lambda params: [params["kernel"] if params["kind"] else 0])
    study.optimize(objective, 18)
    with pytest.warns(match="repeats one"):
        study.optimize(objective, 2)
    assert distinct([trial.params for trial in study.trials[:18]]) == 3 * (1 + 5)


def test_running_failed_and_resumed_trials_are_not_proposed_again():
    study = study_with(storage="sqlite:///study.db", study_name="s")
    run(study, 6)
    for state in (TrialState.FAIL, TrialState.PRUNED):
        study.tell(study.ask(SPACE), state=state)
    study.tell(study.ask(SPACE), [-math.inf, 1])
    for _ in range(4):
        study.ask(SPACE)
    resumed = study_with(storage="sqlite:///study.db", study_name="s", load_if_exists=True)
    assert distinct(run(resumed, 5)) == 18


def test_threads_get_distinct_trials():
    study = study_with()

    def objective(trial):
        params = {name: trial.suggest_int(name, 1, 4) for name in SPACE}
        return accuracy(params) + trial.suggest_float("outside the space", 0, 0.01), *price(params)

    with pytest.warns(match="no 'outside the space'"):
        study.optimize(objective, 16, n_jobs=4)
    assert distinct([{name: trial.params[name] for name in SPACE} for trial in study.trials]) == 16


def test_none_keeps_a_search_inside_a_tight_limit():
    study = study_with(costs=lambda params: price(params) if price(params)[0] < 45 else None)
    tried = run(study, 15)
    assert distinct(tried) == 15
    assert max(price(params)[0] for params in tried) < 45


def test_the_rest_of_an_enqueued_trial_is_chosen_to_fit_it():
    study = study_with(costs=lambda params: price(params) if price(params)[0] < 125 else None)
    for _ in range(8):
        study.enqueue_trial({"d": 4})
    tried = run(study, 8)
    assert distinct(tried) == 8
    assert all(params["d"] == 4 and price(params)[0] < 125 for params in tried)


def test_a_range_that_differs_from_the_spaces_is_named():
    with pytest.raises(ValueError, match=r"a trial asks for 'a' from .*low=5"):
        study_with().ask().suggest_int("a", 5, 9)


def test_a_long_study_keeps_its_front_in_the_model(monkeypatch):
    monkeypatch.setattr(chooser, "_MAX_MODELLED", 20)
    tried = run(study_with(), 40)
    assert distinct(tried) == 40
    assert quality(tried) > quality(tried[:20])


def test_the_seed_decides_and_the_sampler_pickles():
    first, again, other = (run(study_with(seed=seed), 8) for seed in (1, 1, 2))
    assert first == again != other
    run(study := study_with(seed=1), 5)
    assert run(pickle.loads(pickle.dumps(study)), 3) == first


@pytest.mark.parametrize(
    ("space", "costs", "message"),
    [
        ({}, price, "space must map"),
        ({"a": [1, 2]}, price, r"space\['a'\] must be an Optuna distribution"),
        (SPACE, None, "costs must be a function"),
        (SPACE, lambda params: 3, "costs must return a list of 1 finite"),
        (SPACE, lambda params: [1, 2], "costs must return a list of 1 finite"),
        (SPACE, lambda params: [math.nan], "costs must return a list of 1 finite"),
        (SPACE, lambda params: None, "costs returned None for all"),
    ],
)
def test_mistakes_are_named(space, costs, message):
    with pytest.raises(ValueError, match=message):
        run(study_with(space, costs), 1)


def test_it_loads_no_torch():
    code = "import sys, lspsearch; lspsearch.CostAwareSampler; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("objectives", [0, 1, 2])
def test_the_expected_gain_equals_a_simulation_with_optunas_hypervolume(objectives):
    rng = np.random.default_rng(0)
    costs, scores = np.ceil(rng.random((7, objectives)) * 32) / 32, rng.random(6)
    warp, mean, sd = Warp(scores), np.array([1.0]), np.array([0.8])

    def volume(costs, scores):
        return compute_hypervolume(np.column_stack([costs, -scores]), np.append(costs[0] * 0 + edge, 9))

    edge = 1 + 1 / (1024 if objectives == 1 else 32)
    draws = warp.ceiling - np.exp(-warp.middle - warp.scale * rng.normal(mean, sd, 3000))
    floor = np.zeros((1, objectives)), [scores.min()]
    both = np.vstack([floor[0], costs])
    before = volume(both[:-1], np.append(floor[1], scores))
    gains = [volume(both, np.concatenate([floor[1], scores, [max(draw, -8)]])) - before for draw in draws]
    found = Front(costs[:6], warp.scores).gain(costs[6:], mean, sd, warp)
    assert found[0] == pytest.approx(np.mean(gains), rel=0.08)


def test_the_model_sees_through_noise_and_knows_its_error():
    rng, axes = np.random.default_rng(0), [Axis([1, 2, 3, 4])] * 3 + [Axis(list("xyz"))] * 3
    levels = rng.integers(0, [4, 4, 4, 3, 3, 3], (400, 6))
    truth = np.sin(levels[:, 0]) + 0.3 * levels[:, 1] - (levels[:, 3] == 1) - 0.6
    features = Features.of(axes, levels, rng.random((400, 1)))
    model = Model(axes, features[:100], truth[:100] + rng.normal(0, 0.4, 100))
    assert np.std(model.believed - truth[:100]) < 0.2
    mean, sd = model.predict(features[100:])
    assert 0.5 < np.sqrt(np.mean(((mean - truth[100:]) / sd) ** 2)) < 1.3
