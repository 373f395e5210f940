"""The command line: parsing and printing only."""

import io
import sys

from lspsearch.cli import commands, deploying  # noqa: F401  # each adds its commands
from lspsearch.cli.application import app
from lspsearch.errors import UserError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the terminal's encoding
    try:
        app(prog_name="lspsearch")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
