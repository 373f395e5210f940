"""Tells a database that is away or full, which may pass, from other errors."""

from collections.abc import Iterator

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from lspsearch.errors import is_full_disk

_STANDBY = "25006"  # PostgreSQL's code for a write to a server that only reads, as one does during a failover


def cause(error: BaseException) -> str | None:
    """None unless waiting may help."""
    return refusal(error) if any(map(_may_pass, _chain(error))) else None


def refusal(error: BaseException) -> str | None:
    """Any error of the database's, in its own words. Optuna wraps them, and a failed rollback may hide the first."""
    found = [one for one in _chain(error) if _may_pass(one) or isinstance(one, DBAPIError)]
    return first_line(found[-1]) if found and isinstance(error, Exception) else None


def first_line(error: BaseException) -> str:
    """Without the statement and its parameters."""
    return " ".join(str(getattr(error, "orig", None) or error).partition("\n")[0].split())


def _may_pass(error: BaseException) -> bool:
    lost = isinstance(error, DBAPIError) and (
        error.connection_invalidated or getattr(error.orig, "sqlstate", None) == _STANDBY
    )
    return lost or isinstance(error, OperationalError | InterfaceError) or is_full_disk(error)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
