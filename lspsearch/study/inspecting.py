"""Looks into a study's trained networks. One whose weights were dropped is trained again."""

from collections.abc import Sequence

from lspsearch.analysis.results import load
from lspsearch.config.settings import Size
from lspsearch.errors import TrialFailure, UserError
from lspsearch.profiling.fields import Field, effective_fields
from lspsearch.progress import Progress
from lspsearch.storage import schema
from lspsearch.storage.database import Database
from lspsearch.storage.studies import StoredStudy
from lspsearch.study import runner
from lspsearch.study.candidate import Candidate
from lspsearch.study.lookup import input_size, no_such_trial
from lspsearch.study.planning import AblationPlan, AnyPlan

_SHOWN = 6


def fields(plan: AnyPlan, trials: Sequence[str], input: str | None, progress: Progress) -> list[Field]:
    size = input_size(input)
    found = []
    with Database(runner.location(plan)) as database:
        stored = StoredStudy(database, plan.study.name)
        runner.require_unchanged(plan, stored)
        known = _networks(plan, stored)
        results = load(stored)
        rows = results.trials if results.ablation else results.baselines + results.front
        for trial in dict.fromkeys(trials) or [row.label for row in rows if row.seeds and row.label in known][:_SHOWN]:
            if trial not in known:
                raise no_such_trial(stored, trial, known)
            candidate = known[trial]
            name = next(name for name, one in known.items() if one is candidate)
            name = f"trial {name}" if name.isdecimal() else name
            try:
                weights = _weights(plan, database, candidate, name, progress)
                cache, protocol = plan.caches[candidate.size], candidate.training.protocol
                at = size or Size(*(2 * side for side in plan.base.size))
                found += effective_fields(
                    name, protocol, candidate.architecture, weights, cache, at, plan.compute.device
                )
            except TrialFailure as failure:
                raise UserError(f"{name}: {failure}") from None
    if not found:
        raise UserError(f"the study '{plan.study.name}' has trained no network yet")
    return found


def _networks(plan: AnyPlan, stored: StoredStudy) -> dict[str, Candidate]:
    """By every name that a user may give."""
    if isinstance(plan, AblationPlan):
        design, candidates = plan.design()
        named = {variant.name: one for variant, one in zip(design.variants, candidates, strict=True)}
        by_key = {plan.link(one).training: one for one in candidates}
        return named | {str(t.number): by_key[t.link.training] for t in stored.trials() if t.link.training in by_key}
    trials = {str(t.number): plan.candidates.get(t.choices) for t in stored.trials() if t.state == "COMPLETE"}
    return plan.candidates.baselines | {number: one for number, one in trials.items() if one}


def _weights(plan: AnyPlan, database: Database, candidate: Candidate, name: str, progress: Progress) -> bytes:
    if kept := database.find(schema.weights, "training", [plan.link(candidate).training]):
        return kept[0]["safetensors"]
    trunk = plan.trunk(candidate)
    start = _weights(plan, database, trunk, f"the trunk of {name}", progress) if trunk else None
    progress.note(f"Training {name}, whose weights are not stored")
    return plan.job(candidate, start)().weights
