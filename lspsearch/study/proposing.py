"""Sets up the sampler that a search has asked for."""

from collections.abc import Sequence
from functools import partial

from lspsearch.keys import content_key
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.kinds import SearchPlan
from lspsearch.profiling import predicted
from lspsearch.profiling.costs import Bench
from lspsearch.profiling.parts import Part
from lspsearch.storage.studies import StoredStudy
from lspsearch.study.cost_aware import Cost, CostAwareProposer
from lspsearch.study.optuna_sampling import SAMPLERS, OptunaProposer
from lspsearch.study.sampling import Brief, Proposer


def proposer(plan: SearchPlan, stored: StoredStudy, stored_trials: int) -> Proposer:
    settings, screen, sampler = plan.study.settings, plan.screen, plan.search.sampler
    brief = Brief(plan.candidates, screen.excess, plan.small, settings.objectives, settings.seed, stored_trials)
    if sampler != "cost-aware" or not plan.candidates.dimensions:
        return OptunaProposer(brief, sampler) if sampler in SAMPLERS else Proposer(brief)
    predictor = predicted.Predictor(screen.classes, plan.bench, partial(_timed_once, plan, stored))

    def latency_ms(candidates: Sequence[Candidate]) -> list[float]:
        networks = [(one.architecture, plan.input(one)) for one in candidates]
        pairs = zip(predictor.ratios(networks), networks, strict=True)
        return [ratio * stored.reference_ms[str(size)] for ratio, (_, size) in pairs]

    costs: dict[str, Cost] = {
        "params": lambda candidates: list(map(screen.params, candidates)),
        "gflops": lambda candidates: list(map(screen.gflops, candidates)),
        "latency_ms": latency_ms,
    }
    return CostAwareProposer(brief, costs, screen.limits.latency_ms)


def _timed_once(plan: SearchPlan, stored: StoredStudy, parts: list[Part], bench: Bench) -> predicted.Shares:
    """They are stored with the study, so that it resumes without timing them again."""
    keys, known = {part: content_key(part.builder.__name__, repr(part[1:])) for part in parts}, stored.part_shares()
    if new := [part for part in parts if keys[part] not in known]:
        timed = plan.pool.ask("target", partial(predicted.timed, new, bench))
        stored.set_part_shares(known := known | {keys[part]: share for part, share in timed.items()})
    return {part: known[key] for part, key in keys.items()}
