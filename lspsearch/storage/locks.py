"""Locks on a database, which are freed if their holder is killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Connection, text

from lspsearch.errors import UserError
from lspsearch.keys import content_key
from lspsearch.machine import cache_folder
from lspsearch.storage.location import Location

# Without these, the server would hold the lock of a machine that has lost its power for two hours.
_KEEPALIVES = {"tcp_keepalives_idle": 20, "tcp_keepalives_interval": 10, "tcp_keepalives_count": 3}
_NUMBER = "hashtextextended(concat('lspsearch ', current_schema(), ' ', cast(:purpose as text)), 0)"


class Taken(UserError):
    """Another process holds the lock."""


@contextmanager
def held(location: Location, connection: Connection, purpose: str, wait: bool) -> Iterator[None]:
    if connection.dialect.name == "postgresql":
        with _on_server(connection, purpose, wait):
            yield
        return
    # A file's lock lies beside it, where every user of the file meets it.
    folder = location.artifacts / "locks" if location.file else cache_folder("locks") / content_key(str(location))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / content_key(purpose)).acquire(blocking=wait)
    except Timeout:
        raise Taken from None
    except PermissionError as error:
        raise UserError(f"{error.filename}: cannot lock {location}: {error.strerror}") from None
    with lock:
        yield


@contextmanager
def _on_server(connection: Connection, purpose: str, wait: bool) -> Iterator[None]:
    """It belongs to the connection that writes, so a process that has lost the lock cannot write either."""

    def call(function: str) -> Any:
        with connection.begin():
            return connection.scalar(text(f"select {function}({_NUMBER})"), {"purpose": purpose})

    with connection.begin():
        for name, value in _KEEPALIVES.items():
            connection.exec_driver_sql(f"set {name} = {value}")
    if call("pg_advisory_lock" if wait else "pg_try_advisory_lock") is False:
        raise Taken
    try:
        yield
    finally:
        if not connection.invalidated:
            call("pg_advisory_unlock")
