"""The command line: parsing and printing only."""

import sys

from lspsearch.cli.commands import app
from lspsearch.errors import UserError


def main() -> None:
    try:
        app(prog_name="lspsearch")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
