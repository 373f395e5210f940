"""Waits for a database that is away or full. The workers go on meanwhile, and the pool holds their results."""

import time
from collections.abc import Callable

from lspsearch.errors import UserError
from lspsearch.executors.pool import Pool
from lspsearch.progress import Progress
from lspsearch.storage import locks, outages
from lspsearch.storage.database import Database

PATIENCE_S = 300
_PAUSE_S = 2
_RECOVERED_S = 90  # longer than any call waits for a database


def outlast[T](attempt: Callable[[], T], database: Database, pool: Pool, progress: Progress) -> T:
    """Each attempt starts from what is stored, as after a kill, so no write has to be safe to repeat."""
    since, delivered = 0.0, None
    while True:
        began = time.monotonic()
        try:
            if delivered is not None:
                database.reconnect()
            return attempt()
        except Exception as error:
            # The server may hold our own lock until it notices that the old connection is dead.
            if not (cause := str(error) if isinstance(error, locks.Taken) else outages.cause(error)):
                raise
        if delivered != pool.delivered or time.monotonic() - began > _RECOVERED_S:
            since, delivered = time.monotonic(), pool.delivered
            progress.note(
                f"Cannot store results in {database.location}: {cause}. Finished trainings are kept. Waiting."
            )
        if time.monotonic() - since > PATIENCE_S and not pool.holds_work():
            raise UserError(
                f"gave up waiting for {database.location}: {cause}. Finished trainings are kept on this machine, and "
                "the same command resumes."
            )
        time.sleep(_PAUSE_S)
