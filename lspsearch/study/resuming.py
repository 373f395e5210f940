"""Finds a plan's study in the database or creates it, and never mixes changed settings into stored results."""

import shlex

from lspsearch.errors import UserError
from lspsearch.keys import differences
from lspsearch.planning.plan import Plan
from lspsearch.reporting import artifacts
from lspsearch.storage import studies
from lspsearch.storage.database import Database
from lspsearch.storage.studies import StoredStudy
from lspsearch.storage.trials import UNFINISHED
from lspsearch.study.ledger import Ledger


def adopt(plan: Plan, database: Database) -> StoredStudy | None:
    """The stored study of the plan's name, if there is one, whose threads and precision the plan then takes."""
    if plan.study.name not in studies.names(database):
        return None
    stored = StoredStudy(database, plan.study.name)
    plan.adopt(stored.definition)
    return stored


def resumable(plan: Plan, database: Database) -> StoredStudy | None:
    """None also for a study with no completed trial that has other settings, or that has ended in failures."""
    fresh = plan.compute
    if not (stored := adopt(plan, database)):
        return None
    if not stored.trials.numbers("COMPLETE"):
        failed = stored.trials.numbers("FAIL") and not any(map(stored.trials.numbers, UNFINISHED))
        if failed or stored.definition != plan.definition():
            plan.compute = fresh
            return None
    require_unchanged(plan, stored)
    return stored


def create(plan: Plan, database: Database) -> StoredStudy:
    Ledger(plan, database).spare_weights()
    return StoredStudy.create(database, plan.study.name, plan.definition(), artifacts.note(plan.definition()))


def require_unchanged(plan: Plan, stored: StoredStudy) -> None:
    if not (changes := list(differences(stored.definition, plan.definition()))):
        return
    name, database, taken = stored.name, stored.database, studies.names(stored.database)
    shown = changes[:12] + ([f"and {len(changes) - 12} more"] if len(changes) > 12 else [])
    free = next(other for n in range(2, 10**6) if (other := f"{name}-{n}") not in taken)
    raise UserError(
        f"the study '{name}' in {database.location} was made with other settings, so results would not be comparable:\n"
        + "".join(f"  {change}\n" for change in shown)
        + f"Undo the change to resume it, or start a new study with --set {shlex.quote(f'name={free}')}. "
        "The new one reuses every stored training and timing that still applies."
    )
