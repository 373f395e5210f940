"""What a dry run finds: the space's size, its range of costs, and how long the study would take."""

import statistics
import time
from dataclasses import dataclass

from lspsearch.errors import TrialFailure, UserError
from lspsearch.study import jobs
from lspsearch.study.plan import Plan

_SAMPLE = 24
_TRIAL_STEPS = 8


@dataclass(frozen=True)
class Estimate:
    networks: int
    exact: bool
    """Whether `networks` was counted or estimated."""
    sampled: int
    within_limits: int
    """Of those sampled, by parameters and GFLOPs."""
    costs: dict[str, tuple[float, float]]
    """The lowest and highest of each cost in the sample."""
    latency_limit_ms: float | None
    trials_left: int
    workers: int
    seconds: float


def estimate(plan: Plan, workers: int, done: int, elapsed_s: float) -> Estimate:
    """Profiles a few networks and trains them for a few steps. Nothing is stored."""
    settings, screen = plan.study.settings, plan.screen
    networks, exact = plan.candidates.size()
    drawn = plan.candidates.corners() + plan.candidates.sample()[:_SAMPLE]
    sample = sorted({candidate.identity: candidate for candidate in drawn}.values(), key=screen.gflops)
    allowed = [candidate for candidate in sample if screen.excess(candidate) <= 0]
    recipe = plan.recipe
    brief = recipe.model_copy(update={"steps": _TRIAL_STEPS})
    latencies, trial_s = [], []
    try:
        for candidate in (sample[0], sample[-1]):
            start = time.monotonic()
            _, timing = jobs.profile(candidate.architecture, screen.classes, screen.input(candidate), plan.bench)
            latencies.append(timing.median_ms)
            profile_s = time.monotonic() - start
        for share in (1 / 6, 1 / 2, 5 / 6):
            candidate = allowed[int(share * len(allowed))] if allowed else plan.small
            trained = jobs.train(
                candidate.architecture, plan.caches[candidate.size], brief, plan.compute, settings.seed
            )
            trial_s.append(trained.step_s * recipe.steps + trained.scoring_s)
    except TrialFailure as failure:
        raise UserError(f"a network from the space failed in the dry run: {failure}") from None
    each_s = statistics.fmean(trial_s) / workers + profile_s
    left = max(0, min(settings.search.trials or networks, networks) - done)
    if settings.search.time:
        left = min(left, int(max(0, settings.search.time - elapsed_s) / each_s))
    costs = {
        "params": list(map(screen.params, sample)),
        "gflops": list(map(screen.gflops, sample)),
        "latency_ms": latencies,
    }
    ranges = {name: (min(values), max(values)) for name, values in costs.items()}
    seconds = (left + (0 if done else len(plan.candidates.baselines))) * each_s
    return Estimate(
        networks, exact, len(sample), len(allowed), ranges, settings.limits.latency_ms, left, workers, seconds
    )
