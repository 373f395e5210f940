"""Where results are kept."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from lspsearch.config.node import Node

DEFAULT_FILE = "lspsearch.db"


@dataclass(frozen=True)
class Location:
    url: URL
    node: Node
    """The setting that errors point to."""

    @classmethod
    def parse(cls, node: Node) -> "Location":
        """From a file's path, a SQLAlchemy URL, or nothing for the default."""
        if node.value is None:
            return cls(_sqlite(Path(DEFAULT_FILE)), Node(None, "", "", Path()))
        if "://" not in str(node.value):
            return cls(_sqlite(node.path()), node)
        try:
            url = make_url(node.value)
        except (ArgumentError, ValueError):
            raise node.error("is not a valid SQLAlchemy URL") from None
        if url.get_backend_name() != "sqlite":
            if "@" in f"{url.host}{url.database}":  # the rest of the password would be shown as the host
                raise node.error("write an @ in the password as %40")
            return cls(url, node)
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

    def __str__(self) -> str:
        """Safe to show: a password may stand in the URL's query as well as before its host."""
        return str(self.file or self.url.set(query={}).render_as_string(hide_password=True))


def _sqlite(path: Path) -> URL:
    return URL.create("sqlite", database=str(path.resolve()))
