"""Looks into a study's trained networks. One whose weights were dropped is trained again."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from lspsearch.analysis.results import load
from lspsearch.config.settings import Size
from lspsearch.data import samples
from lspsearch.errors import TrialFailure, UserError, no_such_trial
from lspsearch.keys import content_key
from lspsearch.planning.candidate import Candidate
from lspsearch.planning.kinds import AblationPlan, AnyPlan
from lspsearch.profiling.field import Field
from lspsearch.profiling.fields import effective_fields
from lspsearch.progress import Progress
from lspsearch.storage import schema
from lspsearch.storage.database import Database
from lspsearch.storage.studies import StoredStudy

_SHOWN = 6


def fields(
    plan: AnyPlan, stored: StoredStudy, trials: Sequence[str], size: Size | None, progress: Progress
) -> list[Field]:
    if not (chosen := _chosen(plan, stored, trials)):
        raise UserError(f"the study '{plan.study.name}' has trained no network yet")
    return [field for name, one in chosen.items() for field in _fields(plan, stored, name, one, size, progress)]


def store_fields(plan: AnyPlan, stored: StoredStudy, progress: Progress) -> None:
    """For the report, if the study asks for them."""
    kept: dict[str, dict[str, Any]] = {}
    for name, one in (_chosen(plan, stored, ()) if plan.study.settings.erf else {}).items():
        keys = [content_key(name, plan.link(one).training, stage) for stage in range(len(one.architecture.stages))]
        if keys[0] in stored.fields:
            kept |= {key: stored.fields[key] for key in keys}
            continue
        progress.note(f"Taking the receptive fields of {name}")
        for key, field in zip(keys, _fields(plan, stored, name, one, None, progress), strict=True):
            stored.database.add(schema.pictures, key, png=samples.png(field.shades()))
            kept[key] = field.figures()
    stored.set_fields(kept)


def _chosen(plan: AnyPlan, stored: StoredStudy, trials: Sequence[str]) -> dict[str, Candidate]:
    known, chosen = _networks(plan, stored), {}
    for trial in trials or [row.label for row in load(stored).featured(_SHOWN) if row.label in known]:
        if trial not in known and trial in (str(one.number) for one in stored.trials.all()):
            raise UserError(f"trial {trial} of '{stored.name}' has no score, so there is no network to look into")
        if trial not in known:
            raise no_such_trial(stored.name, trial, known)
        name = next(name for name, one in known.items() if one is known[trial])
        chosen[f"trial {name}" if name.isdecimal() else name] = known[trial]
    return chosen


def _fields(
    plan: AnyPlan, stored: StoredStudy, name: str, candidate: Candidate, size: Size | None, progress: Progress
) -> list[Field]:
    size = size or Size(*(2 * side for side in plan.base.size))
    cache, protocol = plan.caches[candidate.size], candidate.training.protocol
    try:
        weights = _weights(plan, stored.database, candidate, name, progress)
        subject = (name, protocol, candidate.architecture, weights)
        return plan.pool.ask("train", partial(effective_fields, *subject, cache, size, plan.compute.device))
    except TrialFailure as failure:
        raise UserError(f"{name}: {failure}") from None


def _networks(plan: AnyPlan, stored: StoredStudy) -> dict[str, Candidate]:
    """By every name that a user may give."""
    if isinstance(plan, AblationPlan):
        design, candidates = plan.design()
        named = {variant.name: one for variant, one in zip(design.variants, candidates, strict=True)}
        by_key = {plan.link(one).training: one for one in candidates}
        return named | {
            str(t.number): by_key[t.link.training] for t in stored.trials.all() if t.link.training in by_key
        }
    trials = {str(t.number): plan.candidates.get(t.choices) for t in stored.trials.all() if t.state == "COMPLETE"}
    return plan.candidates.baselines | {number: one for number, one in trials.items() if one}


def _weights(plan: AnyPlan, database: Database, candidate: Candidate, name: str, progress: Progress) -> bytes:
    if kept := database.find(schema.weights, "training", [plan.link(candidate).training]):
        return kept[0]["safetensors"]
    trunk = plan.trunk(candidate)
    start = _weights(plan, database, trunk, f"the trunk of {name}", progress) if trunk else None
    progress.note(f"Training {name}, whose weights are not stored")
    return plan.pool.ask("train", plan.job(candidate, start)).weights
