"""Runs a planned study in its database."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from lspsearch.analysis.results import load
from lspsearch.analysis.rows import Results
from lspsearch.config.settings import Size
from lspsearch.errors import UserError
from lspsearch.planning.kinds import AblationPlan, AnyPlan, SearchPlan
from lspsearch.planning.opening import opening
from lspsearch.planning.origin import origin
from lspsearch.planning.placement import staff
from lspsearch.planning.plan import Plan
from lspsearch.profiling import anchor
from lspsearch.profiling.field import Field
from lspsearch.progress import Progress
from lspsearch.storage import locks, outages, studies
from lspsearch.storage.database import Database
from lspsearch.storage.studies import StoredStudy
from lspsearch.study import ablation, inspecting, lookup, resuming
from lspsearch.study.budget import Budget
from lspsearch.study.driver import Agenda, Driver, Task
from lspsearch.study.estimate import Estimate, estimate
from lspsearch.study.ledger import Ledger
from lspsearch.study.outlasting import outlast
from lspsearch.study.search import Search
from lspsearch.study.series import Series

_SAVE_CLOCK_S = 2


def run(plan: AnyPlan, workers: int | None, progress: Progress, began: float) -> Results:
    """`began` is when the command started, by time.monotonic: a budget in time covers the preparation too."""
    name = plan.study.name
    with Database(lookup.location(plan.study), create=True) as database, _noticing_deletion(database, name):
        database.claim(name)
        stored = resuming.resumable(plan, database) or resuming.create(plan, database)
        staff(plan, workers)
        progress.note(opening(plan, "Resuming" if stored.elapsed_s else "Starting"))
        inputs = set(map(plan.study.settings.profile.size_for, plan.caches))
        anchors = {str(size): partial(anchor.reference_ms, plan.bench, size) for size in inputs}
        new = {size: plan.pool.ask("target", job) for size, job in anchors.items() if size not in stored.reference_ms}
        stored.start(plan.source.remarks(at_most=1000), new, origin(plan))
        preparation_s = [time.monotonic() - began]

        def attempt() -> Results:
            stored = StoredStudy(database, name)
            _drive(plan, stored, progress, stored.elapsed_s + (preparation_s.pop() if preparation_s else 0))
            inspecting.store_fields(plan, stored, progress)
            return load(stored)

        return outlast(attempt, database, plan.pool, progress)


def dry_run(plan: AnyPlan, workers: int | None, progress: Progress) -> Estimate:
    with lookup.existing(plan.study) as database:
        stored = resuming.resumable(plan, database) if database else None
        staff(plan, workers)
        progress.note(opening(plan, "Checking"))
        return estimate(plan, database, stored)


def fields(plan: AnyPlan, trials: Sequence[str], size: Size | None, progress: Progress) -> list[Field]:
    with Database(lookup.location(plan.study)) as database:
        stored = StoredStudy(database, plan.study.name)
        plan.adopt(stored.definition)
        resuming.require_unchanged(plan, stored)
        staff(plan, None)
        return inspecting.fields(plan, stored, trials, size, progress)


def train_all(
    plan: Plan, database: Database, tasks: list[Task], workers: int | None, progress: Progress
) -> dict[str, str]:
    """Trainings that belong to no stored study. Returns the causes of those that failed, by series."""
    ledger, failures = Ledger(plan, database), {}

    def record(task: Task, cause: str | None) -> None:
        failures.update({task.series: cause} if cause else {})

    def attempt() -> None:
        Driver(Series(tasks, ledger, Budget(0, plan.pool), progress, record), ledger, progress).run()

    staff(plan, workers)
    outlast(attempt, database, plan.pool, progress)
    return failures


@contextmanager
def _noticing_deletion(database: Database, name: str) -> Iterator[None]:
    try:
        yield
    except KeyError:  # how Optuna says that a study or a trial is gone
        if name in studies.names(database):
            raise
        raise UserError(
            f"the study '{name}' was deleted or renamed while it ran. Its finished trainings are stored, and the same "
            "command reuses them."
        ) from None


def _drive(plan: AnyPlan, stored: StoredStudy, progress: Progress, elapsed_s: float) -> None:
    ledger = Ledger(plan, stored.database, stored.reference_ms)
    ledger.add_samples()
    budget = Budget(elapsed_s, plan.pool, plan.search.time if isinstance(plan, SearchPlan) else None)

    def save_clock() -> None:
        if budget.elapsed_s - stored.elapsed_s > _SAVE_CLOCK_S:
            stored.set_elapsed(budget.elapsed_s)

    def follow(agenda: Agenda) -> None:
        Driver(agenda, ledger, progress).run(save_clock)

    def wind_up() -> None:
        if plan.pool.used:
            stored.set_elapsed(budget.elapsed_s)
        for number in stored.trials.numbers("RUNNING"):
            stored.trials.update(number, "WAITING")

    try:
        if isinstance(plan, AblationPlan):
            follow(ablation.agenda(plan, stored, ledger, budget, progress))
        else:
            follow(search := Search(plan, stored, ledger, budget, progress))
            search.explain_early_end()
            follow(confirmation := search.confirmation())
            if left := len(confirmation.queue):
                progress.note(f"The time is spent, with {left} trainings on fresh seeds left.")
    except BaseException as error:
        if not outages.cause(error):
            with suppress(locks.Taken):
                if stored.database.connection.invalidated:  # by a Ctrl-C in mid-statement
                    stored.database.reconnect()
                wind_up()
        raise
    wind_up()
