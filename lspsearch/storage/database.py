"""One connection to the database, through which our tables and Optuna's are read and written."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlalchemy import Executable, Table, create_engine, delete, event, insert, inspect, select, text
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from lspsearch.errors import UserError
from lspsearch.storage import locks, outages, schema
from lspsearch.storage.location import Location

if TYPE_CHECKING:
    from optuna.storages import RDBStorage

Record = dict[str, Any]


class NoResults(UserError):
    """There is no database yet, or it has none of our tables."""


class Database:
    def __init__(self, location: Location, create: bool = False) -> None:
        self.location, file = location, location.file
        if file and not create and not file.exists():
            raise self._no_results(f"there is no database at {location}. Run a study first, or go to its folder.")
        self._running: str | None = None
        self._claim = ExitStack()
        self.last_error: BaseException | None = None
        with ExitStack() as opened, self._explained():
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
            engine = create_engine(location.url, **location.engine_options)
            opened.callback(engine.dispose)
            event.listen(
                engine, "handle_error", lambda failed: setattr(self, "last_error", failed.sqlalchemy_exception)
            )
            self.connection = opened.enter_context(engine.connect())
            if (version := self._version()) is None and not create:
                raise self._no_results(f"{location} holds no lspsearch results")
            if version != schema.VERSION:
                self._upgrade()
            self._opened = opened.pop_all()

    def __enter__(self) -> Database:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._opened, suppress(SQLAlchemyError):  # a server that has gone has let go of the lock
            self._claim.close()
        if error and (cause := outages.refusal(error)):
            raise self.location.node.error(f"cannot use {self.location}: {cause}") from None

    @cached_property
    def optuna(self) -> RDBStorage:
        """On our own connection, so that what it writes is part of our transaction. It is for one thread."""
        storage = self.optuna_apart()
        storage.engine.dispose()
        storage.scoped_session.remove()
        storage.scoped_session.configure(bind=self.connection, join_transaction_mode="rollback_only")
        return storage

    def optuna_apart(self, create: bool = False) -> RDBStorage:
        import optuna  # which commands that only read should not wait for

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        url = self.location.url.render_as_string(hide_password=False)
        try:
            return optuna.storages.RDBStorage(url, self.location.engine_options, skip_table_creation=not create)
        except RuntimeError as error:  # its tables are of another version
            raise self.location.node.error(f"cannot open {self.location}: {error}") from None

    def claim(self, study: str) -> None:
        """Keeps other runs from the study until the database is closed, or this process ends."""
        try:
            self._claim.enter_context(locks.held(self.location, self.connection, f"run {study}", wait=False))
        except locks.Taken:
            raise locks.Taken(f"the study '{study}' in {self.location} is already running") from None
        self._running = study

    def reconnect(self) -> None:
        self.connection.invalidate()
        self.connection.rollback()
        if self._running and not self.location.file:  # a server's lock goes with the connection
            with suppress(SQLAlchemyError):
                self._claim.close()
            self.claim(self._running)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All that is written inside is stored, or none of it."""
        if self.connection.in_transaction():
            yield
            return
        with self.connection.begin():
            if self.location.file:  # one that took the lock only at its first write could not wait for it
                self.connection.exec_driver_sql("begin immediate")
            yield

    def rows(self, query: Executable) -> Sequence[Any]:
        with self._reading():
            return self.connection.execute(query).all()

    def get(self, table: Table, key: str) -> Record | None:
        return next(iter(self.find(table, "key", [key])), None)

    def find(self, table: Table, column: str, values: Iterable[str], leave_out: Sequence[str] = ()) -> list[Record]:
        records = []
        names = [c.name for c in table.c if c.name not in leave_out]
        query = select(*(table.c[name] for name in names))
        for wanted in itertools.batched(sorted(set(values)), 900):  # databases limit a statement's parameters
            found = self.rows(query.where(table.c[column].in_(wanted)))
            records += [dict(zip(names, row, strict=True)) for row in found]
        return records

    def pictures(self, keys: Iterable[str]) -> dict[str, bytes]:
        return {record["key"]: record["png"] for record in self.find(schema.pictures, "key", keys)}

    def add(self, table: Table, key: str, **values: Any) -> None:
        """The first record under a key stays: another study may have stored the same thing meanwhile."""
        with self.writing(), suppress(IntegrityError), self.connection.begin_nested():
            self.connection.execute(insert(table), {"key": key, **values})

    def remove(self, table: Table, keys: Iterable[str]) -> None:
        if unwanted := list(keys):
            with self.writing():
                self.connection.execute(delete(table).where(table.c.key.in_(unwanted)))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with ExitStack() as stack:
            if not self.connection.in_transaction():
                stack.enter_context(self.connection.begin())
            yield

    def _version(self) -> str | None:
        """Of our tables, if they are there. Refuses a database that is a newer release's, or another program's."""
        with self._reading():
            found = inspect(self.connection)
            tables = found.get_table_names()
            optunas = "studies" in tables and "study_name" in (c["name"] for c in found.get_columns("studies"))
        if schema.VERSION_TABLE not in tables:
            if tables and not optunas:
                raise self.location.node.error(
                    f"{self.location} holds another program's tables, such as '{tables[0]}'. Choose another database."
                )
            return None
        version = " and ".join(row[0] for row in self.rows(text(f"select version_num from {schema.VERSION_TABLE}")))
        if not version.isdecimal() or int(version) > int(schema.VERSION):
            raise self.location.node.error(
                f"{self.location} has schema version {version or 'none'}, and this lspsearch reads up to "
                f"{schema.VERSION}. Upgrade lspsearch to open it."
            )
        return version

    def _upgrade(self) -> None:
        from lspsearch.storage import migrations

        # Processes that create the tables at the same moment would collide.
        with locks.held(self.location, self.connection, "tables", wait=True):
            self.optuna_apart(create=True).engine.dispose()
            with self.writing():
                migrations.upgrade(self.connection)

    def _no_results(self, cause: str) -> NoResults:
        return NoResults(str(self.location.node.error(cause)))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not (isinstance(error, SQLAlchemyError | ImportError | OSError) or outages.refusal(error)):
                raise
            missing = isinstance(error, ImportError) and self.location.url.get_driver_name() == "psycopg"
            advice = ". In a clone of lspsearch, run: pip install '.[postgres]'" * missing
            cause = outages.refusal(error) or outages.first_line(error)
            raise self.location.node.error(f"cannot open {self.location}: {cause}{advice}") from None
