"""Opens or creates a study's place in the database, and runs it there."""

import shlex
import time

from filelock import Timeout

from lspsearch.analysis.results import Results, load
from lspsearch.errors import UserError
from lspsearch.profiling import anchor
from lspsearch.progress import Progress
from lspsearch.storage import studies
from lspsearch.storage.database import Database
from lspsearch.storage.location import Location
from lspsearch.storage.studies import StoredStudy
from lspsearch.study.budget import Budget
from lspsearch.study.driver import Driver
from lspsearch.study.estimate import Estimate, estimate
from lspsearch.study.plan import Plan, differences
from lspsearch.study.workers import Workers


def run(plan: Plan, workers: int | None, progress: Progress, began: float) -> Results:
    """`began` is when the command started, by time.monotonic: a budget in time covers the preparation too."""
    name = plan.study.name
    with Database(_location(plan), create=True) as database:
        try:
            lock = database.lock("run", name).acquire(blocking=False)
        except Timeout:
            raise UserError(f"the study '{name}' in {database.location} is already running") from None
        with lock:
            stored = _resumable(plan, database) or _create(plan, database)
            stored.set_remarks(plan.source.remarks(at_most=1000))
            networks, exact = plan.candidates.size()
            elapsed_s = stored.elapsed_s + time.monotonic() - began
            budget = Budget(plan.study.settings.search, elapsed_s, networks if exact else None)
            with Workers(workers or plan.workers()) as pool:
                driver = Driver(plan, stored, pool, progress, budget)
                progress.note(_opening(plan, pool.count, "Resuming" if budget.done else "Starting"))
                driver.run()
            return load(stored)


def dry_run(plan: Plan, workers: int | None, progress: Progress) -> Estimate:
    done, elapsed_s, location = 0, 0.0, _location(plan)
    if not location.file or location.file.exists():
        with Database(location, create=True) as database:
            if stored := _resumable(plan, database):
                done, elapsed_s = sum(t.state in ("COMPLETE", "FAIL") for t in stored.trials()), stored.elapsed_s
    workers = workers or plan.workers()
    progress.note(_opening(plan, workers, "Checking"))
    return estimate(plan, workers, done, elapsed_s)


def _location(plan: Plan) -> Location:
    return Location.parse(plan.study.root.at("storage"))


def _create(plan: Plan, database: Database) -> StoredStudy:
    inputs = {plan.study.settings.profile.input or size for size in plan.candidates.sizes}
    reference_ms = {str(size): anchor.reference_ms(plan.bench, size) for size in inputs}
    return StoredStudy.create(database, plan.study.name, plan.definition(), reference_ms)


def _resumable(plan: Plan, database: Database) -> StoredStudy | None:
    """The stored study, if there is one to go on with. Refuses to mix changed settings into its results."""
    name, taken = plan.study.name, studies.names(database)
    if name not in taken:
        return None
    stored = StoredStudy(database, name)
    fresh = plan.compute
    plan.adopt(stored.definition)
    changes = list(differences(stored.definition, plan.definition()))
    if not changes:
        return stored
    if not any(trial.state == "COMPLETE" for trial in stored.trials()):
        plan.compute = fresh
        return None
    shown = changes[:12] + ([f"and {len(changes) - 12} more"] if len(changes) > 12 else [])
    free = next(other for n in range(2, 10**6) if (other := f"{name}-{n}") not in taken)
    raise UserError(
        f"the study '{name}' in {database.location} was made with other settings, so results would not be comparable:\n"
        + "".join(f"  {change}\n" for change in shown)
        + f"Undo the change to resume it, or start a new study with --set {shlex.quote(f'name={free}')}. "
        "The new one reuses every stored training and timing that still applies."
    )


def _opening(plan: Plan, workers: int, verb: str) -> str:
    source, compute = plan.source, plan.compute
    train, val = source.splits["train"], source.splits["val"]
    never = ", ".join(plan.candidates.space.never_drawn())
    return "\n".join(
        [
            f"{verb} {plan.study.name}",
            *([f"  space     never drawn, since the window would overrun its stage: {never}"] if never else []),
            f"  data      {source.format}, {len(train.pairs):,} train and {len(val.pairs):,} val images, "
            f"{len(source.classes)} classes, at {' or '.join(map(str, plan.candidates.sizes))}",
            *(f"            {line}" for line in source.remarks()),
            f"  training  {plan.recipe.steps} steps {'with' if plan.recipe.flip else 'without'} flips, on "
            f"{compute.device} in {compute.precision}; workers: {workers}, threads each: {compute.threads}",
            f"  latency   {plan.bench}",
        ]
    )
