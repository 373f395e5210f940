"""Tells a database that is away or full, which may pass, from other errors."""

from collections.abc import Iterator

from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError

from lspsearch.errors import is_full_disk


def cause(error: BaseException) -> str | None:
    """In the database's own words. Optuna wraps its errors, and a failed rollback may hide the first."""
    found = [one for one in _chain(error) if _may_pass(one)]
    return first_line(found[-1]) if found and isinstance(error, Exception) else None


def first_line(error: BaseException) -> str:
    """Without the statement and its parameters."""
    return " ".join(str(getattr(error, "orig", None) or error).partition("\n")[0].split())


def _may_pass(error: BaseException) -> bool:
    lost = isinstance(error, DBAPIError) and error.connection_invalidated
    return lost or isinstance(error, OperationalError | InterfaceError) or is_full_disk(error)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
