"""Optuna's dashboard, on loopback only: it has no login, and can delete studies."""

import warnings
from collections.abc import Callable
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna_dashboard
from optuna.artifacts import FileSystemArtifactStore

from lspsearch.errors import UserError
from lspsearch.storage.database import Database
from lspsearch.storage.location import Location


class _Server(ThreadingMixIn, WSGIServer):
    """With one thread, a connection that a browser opens ahead of need would block all others."""

    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(location: Location, port: int, announce: Callable[[str], None]) -> None:
    with Database(location) as database:
        app = optuna_dashboard.wsgi(database.optuna_apart(), FileSystemArtifactStore(location.artifacts))
    try:
        server = make_server("127.0.0.1", port, app, _Server, _QuietHandler)
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    # Optuna warns of each parameter that only some trials have.
    with server, warnings.catch_warnings(action="ignore"):
        announce(f"http://127.0.0.1:{server.server_port}/")
        server.serve_forever()
