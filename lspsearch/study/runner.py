"""Opens or creates a study's place in the database, and runs it there."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from filelock import Timeout

from lspsearch.analysis.results import load
from lspsearch.analysis.rows import Results
from lspsearch.config.settings import Size
from lspsearch.errors import UserError
from lspsearch.keys import differences
from lspsearch.profiling import anchor
from lspsearch.profiling.field import Field
from lspsearch.progress import Progress
from lspsearch.reporting import artifacts
from lspsearch.storage import studies
from lspsearch.storage.database import Database
from lspsearch.storage.location import Location
from lspsearch.storage.studies import StoredStudy
from lspsearch.study import ablation, inspecting
from lspsearch.study.budget import Budget
from lspsearch.study.driver import Agenda, Driver, Task
from lspsearch.study.estimate import Estimate, estimate
from lspsearch.study.ledger import Ledger
from lspsearch.study.opening import opening
from lspsearch.study.origin import origin
from lspsearch.study.plan import Plan
from lspsearch.study.planning import AblationPlan, AnyPlan, SearchPlan
from lspsearch.study.search import Search
from lspsearch.study.series import Series
from lspsearch.study.workers import Workers

_SAVE_CLOCK_S = 2


def run(plan: AnyPlan, workers: int | None, progress: Progress, began: float) -> Results:
    """`began` is when the command started, by time.monotonic: a budget in time covers the preparation too."""
    name = plan.study.name
    with Database(location(plan), create=True) as database:
        try:
            lock = database.lock("run", name).acquire(blocking=False)
        except Timeout:
            raise UserError(f"the study '{name}' in {database.location} is already running") from None
        with lock, _noticing_deletion(database, name):
            stored = _resumable(plan, database) or _create(plan, database)
            inputs = set(map(plan.study.settings.profile.size_for, plan.caches))
            new = {str(s): anchor.reference_ms(plan.bench, s) for s in inputs if str(s) not in stored.reference_ms}
            stored.start(plan.source.remarks(at_most=1000), new, origin(plan))
            with Workers(workers or plan.workers()) as pool:
                progress.note(opening(plan, pool.count, "Resuming" if stored.elapsed_s else "Starting"))
                _drive(plan, stored, pool, progress, stored.elapsed_s + time.monotonic() - began)
            inspecting.store_fields(plan, stored, progress)
            return load(stored)


def dry_run(plan: AnyPlan, workers: int | None, progress: Progress) -> Estimate:
    with _existing(plan) as database:
        stored = _resumable(plan, database) if database else None
        workers = workers or plan.workers()
        progress.note(opening(plan, workers, "Checking"))
        return estimate(plan, workers, database, stored)


def fields(plan: AnyPlan, trials: Sequence[str], size: Size | None, progress: Progress) -> list[Field]:
    with Database(location(plan)) as database:
        stored = StoredStudy(database, plan.study.name)
        _require_unchanged(plan, stored)
        return inspecting.fields(plan, stored, trials, size, progress)


def train_all(
    plan: Plan, database: Database, tasks: list[Task], workers: int | None, progress: Progress
) -> dict[str, str]:
    """Trainings that belong to no stored study. Returns the causes of those that failed, by series."""
    ledger, failures = Ledger(plan, database), {}

    def record(task: Task, cause: str | None) -> None:
        failures.update({task.series: cause} if cause else {})

    with Workers(workers or plan.workers()) as pool:
        Driver(Series(tasks, ledger, Budget(0, pool.count), progress, record), ledger, pool, progress).run()
    return failures


def adopt(plan: Plan, database: Database) -> StoredStudy | None:
    """The stored study of the plan's name, if there is one, whose threads and precision the plan then takes."""
    if plan.study.name not in studies.names(database):
        return None
    stored = StoredStudy(database, plan.study.name)
    plan.adopt(stored.definition)
    return stored


def location(plan: Plan) -> Location:
    return Location.parse(plan.study.root.at("storage"))


def _create(plan: Plan, database: Database) -> StoredStudy:
    Ledger(plan, database).spare_weights()
    return StoredStudy.create(database, plan.study.name, plan.definition(), artifacts.note(plan.definition()))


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


def _drive(plan: AnyPlan, stored: StoredStudy, pool: Workers, progress: Progress, elapsed_s: float) -> None:
    ledger = Ledger(plan, stored.database, stored.reference_ms)
    ledger.add_samples()
    budget = Budget(elapsed_s, pool.count, plan.search.time if isinstance(plan, SearchPlan) else None)

    def save_clock() -> None:
        if budget.elapsed_s - stored.elapsed_s > _SAVE_CLOCK_S:
            stored.set_elapsed(budget.elapsed_s)

    def follow(agenda: Agenda) -> None:
        Driver(agenda, ledger, pool, progress).run(save_clock)

    try:
        if isinstance(plan, AblationPlan):
            follow(ablation.agenda(plan, stored, ledger, budget, progress))
        else:
            follow(search := Search(plan, stored, ledger, budget, progress))
            search.explain_early_end()
            follow(confirmation := search.confirmation())
            if left := len(confirmation.queue):
                progress.note(f"The time is spent, with {left} trainings on fresh seeds left.")
    finally:
        if pool.used:
            stored.set_elapsed(budget.elapsed_s)
        for trial in stored.trials():
            if trial.state == "RUNNING":
                stored.set_state(trial.number, "WAITING")


@contextmanager
def _existing(plan: Plan) -> Iterator[Database | None]:
    place = location(plan)
    if place.file and not place.file.exists():
        yield None
    else:
        with Database(place, create=True) as database:
            yield database


def _resumable(plan: Plan, database: Database) -> StoredStudy | None:
    """The stored study, if there is one to go on with. Refuses to mix changed settings into its results."""
    fresh = plan.compute
    if not (stored := adopt(plan, database)):
        return None
    if stored.definition != plan.definition() and not any(trial.state == "COMPLETE" for trial in stored.trials()):
        plan.compute = fresh
        return None
    _require_unchanged(plan, stored)
    return stored


def _require_unchanged(plan: Plan, stored: StoredStudy) -> None:
    plan.adopt(stored.definition)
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
