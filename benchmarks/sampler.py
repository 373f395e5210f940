"""Searches replayed on tables of trained networks: python -m benchmarks.sampler NAS_BENCH_MACRO CHANNEL_BENCH"""

import json
import math
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import optuna
from optuna.distributions import IntDistribution
from optuna.samplers import GPSampler, NSGAIISampler, TPESampler
from threadpoolctl import threadpool_limits

import lspsearch

SEEDS, TRAININGS = range(10), 100  # the sampler was tuned on seeds from 100
RIVALS = {"tpe": TPESampler, "nsga2": partial(NSGAIISampler, population_size=16), "gp": GPSampler}


class Table:
    """A network is a string of digits, with three recorded accuracies and its FLOPs."""

    def __init__(self, folder):
        [path] = Path(folder).glob("*.json")
        rows = json.loads(path.read_text())
        self.runs = {key: row.get("test_acc") or row["acc"] for key, row in rows.items()}
        self.flops = {key: row["flops"] for key, row in rows.items()}
        low, high = min(rows), max(rows)
        self.space = {f"layer{n}": IntDistribution(int(low[n]), int(high[n])) for n in range(len(low))}
        self.means = {key: np.mean(runs) for key, runs in self.runs.items()}
        self.budgets = np.geomspace(min(self.flops.values()), max(self.flops.values()), 400)
        self.floor = min(self.means.values())
        self.best = self.quality(self.means)

    def key(self, params):
        return "".join(str(params[name]) for name in self.space)

    def quality(self, seen):
        """The true accuracy of the network that looked best within each budget, averaged over log FLOPs."""
        within = np.array([self.flops[key] for key in seen])[:, None] <= self.budgets
        chosen = np.where(within, np.array(list(seen.values()))[:, None], -1).argmax(0)
        return np.where(within.any(0), np.array([self.means[key] for key in seen])[chosen], self.floor).mean()


table_at = cache(Table)


def study_for(table, name, seed):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ours = partial(lspsearch.CostAwareSampler, table.space, lambda params: [table.flops[table.key(params)]])
    return optuna.create_study(sampler=RIVALS.get(name, ours)(seed=seed), directions=["maximize", "minimize"])


def replay(folder, name, seed):
    """The accuracy seen for each distinct network, in order. Repeats are free."""
    table, seen, rng = table_at(folder), {}, random.Random(seed)
    study, repeats = study_for(table, name, seed), 0
    while len(seen) < TRAININGS:
        # A sampler that is stuck gets a neighbour of its choice. The GP, for which asking is slow, gets one at once.
        if repeats >= (1 if name == "gp" else 5):
            layer, widths = rng.choice(list(table.space.items()))
            study.enqueue_trial(study.get_trials(False)[-1].params | {layer: rng.randint(widths.low, widths.high)})
        trial = study.ask(table.space)
        key = table.key(trial.params)
        repeats = repeats + 1 if key in seen else 0
        if repeats and name == "gp":
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            continue
        seen.setdefault(key, rng.choice(table.runs[key]))
        # Regret is taken over log FLOPs, so that is what Optuna's samplers are given. Ours takes the log itself.
        study.tell(trial, [seen[key], math.log(table.flops[key]) if name in RIVALS else table.flops[key]])
    return seen


def regrets(table, replays):
    """The median over the seeds, after each number of trainings."""
    curves = [[table.quality(dict(list(seen.items())[:n])) for n in range(1, TRAININGS + 1)] for seen in replays]
    return table.best - np.median(curves, 0)


def suggestion_s(table, trials=500):
    """The slowest of five, the first of which is a new sampler's."""
    study, times = study_for(table, "ours", 0), []
    for key in random.Random(0).sample(sorted(table.runs), trials):
        params, values = dict(zip(table.space, map(int, key), strict=True)), [table.runs[key][0], table.flops[key]]
        study.add_trial(optuna.create_trial(params=params, distributions=table.space, values=values))
    for _ in range(5):
        start = time.perf_counter()
        study.ask(table.space)
        times.append(time.perf_counter() - start)
    return max(times)


def main(*folders):
    ratios = {}
    for folder in folders:
        table, title = table_at(folder), Path(folder).name
        with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
            curves = {
                name: regrets(table, pool.map(partial(replay, folder, name), SEEDS)) for name in ["ours", *RIVALS]
            }
        print(f"{title}: a suggestion at 500 trials takes {suggestion_s(table):.2f} s. Regret after 25, 33, 50, 100:")
        for name, curve in curves.items():
            needed = next((n for n, regret in enumerate(curves["ours"], 1) if regret <= curve[-1]), math.inf)
            print(f"  {name:6}{curve[[24, 32, 49, 99]].round(3)}  we reach the last after {needed}")
            if name in RIVALS:
                ratios[f"{title} against {name}"] = round(TRAININGS / needed, 2)
    print(json.dumps({"ratios": ratios}))


if __name__ == "__main__":
    main(*sys.argv[1:])
