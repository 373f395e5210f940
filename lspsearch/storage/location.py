"""Where results are kept."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from lspsearch.config.node import Node

DEFAULT_FILE = "lspsearch.db"
# A server that has vanished answers nothing, and without these a call to it would wait for a quarter of an hour.
_LIBPQ = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 10, "tcp_user_timeout": 50_000}


@dataclass(frozen=True)
class Location:
    url: URL
    node: Node
    """The setting that errors point to."""

    @classmethod
    def parse(cls, node: Node) -> Location:
        """From a file's path, a SQLAlchemy URL, or nothing for the default."""
        if node.value is None:
            return cls(_sqlite(Path(DEFAULT_FILE)), Node(None, "", "", Path()))
        if "://" not in str(node.value):
            if re.search(r"^postgres\w*[:+]|:[^/\\]*@|\bpassword *=", str(node.value)):  # no file is named after that
                raise node.error("a server is given by a URL, such as postgresql://USER@HOST/DATABASE")
            return cls(_sqlite(node.path()), node)
        try:
            url = make_url(node.value)
        except ArgumentError, ValueError:
            raise node.error("is not a valid SQLAlchemy URL") from None
        if url.get_backend_name() != "sqlite":
            # The rest of such a password would be shown as the host.
            if url.password and node.value.split(":", 2)[2].count("@") > 1:
                raise node.error("write an @ in the password as %40")
            usual = url.drivername in ("postgres", "postgresql")
            return cls(url.set(drivername="postgresql+psycopg") if usual else url, node)
        if url.database in (None, "", ":memory:"):
            raise node.error("needs a file, such as sqlite:///results.db")
        return cls(_sqlite(node.holding(url.database).path()), node)

    @property
    def file(self) -> Path | None:
        return Path(str(self.url.database)) if self.url.get_backend_name() == "sqlite" else None

    @property
    def artifacts(self) -> Path:
        """The folder of the files that the dashboard shows."""
        return self.file.with_name(f"{self.file.stem}-artifacts") if self.file else Path("lspsearch-artifacts")

    @property
    def engine_options(self) -> dict[str, Any]:
        if self.file:  # sqlite3 is to begin no transaction of its own
            return {"connect_args": {"timeout": 60, "isolation_level": None}}
        own = _LIBPQ if self.url.get_driver_name().startswith("psycopg") else {}
        return {"pool_pre_ping": True, "connect_args": {k: v for k, v in own.items() if k not in self.url.query}}

    def __str__(self) -> str:
        """Safe to show: a password may stand in the URL's query as well as before its host."""
        return str(self.file or self.url.set(self.url.get_backend_name(), query={}).render_as_string())


def _sqlite(path: Path) -> URL:
    return URL.create("sqlite", database=str(path.resolve()))
