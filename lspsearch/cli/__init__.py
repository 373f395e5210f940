"""The command line: parsing and printing only."""

import gc
import io
import itertools
import sys

from lspsearch.cli import commands, deploying  # noqa: F401  # each adds its commands
from lspsearch.cli.application import app
from lspsearch.errors import UserError, without_passwords


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the terminal's encoding
    try:
        _refuse_stray_passwords(sys.argv)
        app(prog_name="lspsearch")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        if "triton" not in sys.modules:  # torch may load it, and it reports what is not collected as leaks
            gc.freeze()  # or the exit would begin with a search for garbage among all that was loaded


def _refuse_stray_passwords(words: list[str]) -> None:
    """The parser would quote such a word in its own error."""
    for before, word in itertools.pairwise(words):
        if without_passwords(word) != word and before != "--set" and not word.startswith("--set="):
            raise UserError(f"{word}: a database is given as --set storage=URL")
