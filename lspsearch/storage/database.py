"""Opens the database, and reads and writes our tables."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import optuna
from filelock import FileLock
from sqlalchemy import Table, create_engine, delete, insert, inspect, select
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from lspsearch.keys import content_key
from lspsearch.machine import cache_folder
from lspsearch.storage import schema
from lspsearch.storage.location import Location

Record = dict[str, Any]


class Database:
    def __init__(self, location: Location, create: bool = False) -> None:
        self.location = location
        file = location.file
        if file and not create and not file.exists():
            raise location.node.error(f"there is no database at {location}. Run a study first, or go to its folder.")
        options: dict[str, Any] = {"connect_args": {"timeout": 60}} if file else {"pool_pre_ping": True}
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        # Processes that create the tables at the same moment would collide.
        with self.lock("tables"), self._explained():
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
            self.engine = create_engine(location.url, **options)
            self._check_schema(create)
            url = location.url.render_as_string(hide_password=False)
            self.optuna = optuna.storages.RDBStorage(url, engine_kwargs=options)

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *error: object) -> None:
        self.engine.dispose()
        self.optuna.engine.dispose()

    def lock(self, *purpose: str) -> FileLock:
        """A lock on this machine, which the system frees if its holder is killed."""
        return FileLock(cache_folder("locks") / content_key(str(self.location), purpose))

    def get(self, table: Table, key: str) -> Record | None:
        return next(iter(self.find(table, "key", [key])), None)

    def find(self, table: Table, column: str, values: Iterable[str], leave_out: Sequence[str] = ()) -> list[Record]:
        wanted, records = sorted(set(values)), []
        query = select(*(c for c in table.c if c.name not in leave_out))
        with self.engine.connect() as connection:
            for start in range(0, len(wanted), 900):  # databases limit a statement's parameters
                found = connection.execute(query.where(table.c[column].in_(wanted[start : start + 900])))
                records += [dict(row) for row in found.mappings()]
        return records

    def pictures(self, keys: Iterable[str]) -> dict[str, bytes]:
        return {record["key"]: record["png"] for record in self.find(schema.pictures, "key", keys)}

    def add(self, table: Table, key: str, **values: Any) -> None:
        """The first record under a key stays: another study may have stored the same thing meanwhile."""
        with suppress(IntegrityError), self.engine.begin() as connection:
            connection.execute(insert(table).values(key=key, **values))

    def remove(self, table: Table, keys: Iterable[str]) -> None:
        with self.engine.begin() as connection:
            connection.execute(delete(table).where(table.c.key.in_(list(keys))))

    def _check_schema(self, create: bool) -> None:
        tables = inspect(self.engine).get_table_names()
        stored = self.get(schema.versions, "schema") if schema.versions.name in tables else None
        if stored and stored["version"] != schema.VERSION:
            raise self.location.node.error(
                f"{self.location} has schema version {stored['version']}, and this lspsearch reads version "
                f"{schema.VERSION}. Upgrade lspsearch to open it."
            )
        if not stored:
            if not create:
                raise self.location.node.error(f"{self.location} holds no lspsearch results")
            schema.metadata.create_all(self.engine)
            self.add(schema.versions, "schema", version=schema.VERSION)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, ImportError, OSError) as error:
            cause = str(getattr(error, "orig", None) or error).splitlines()[0]
            raise self.location.node.error(f"cannot open {self.location}: {cause}") from None
