"""The errors that are shown to users."""

import difflib
import errno
import re
import sqlite3
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. The command line prints it and exits with status 2."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_passwords(message))


class TrialFailure(Exception):
    """One network could not be trained or timed. The study records the cause and goes on."""


def without_passwords(text: str) -> str:
    """A storage URL may be typed in the wrong place, and come back as an unknown name or a missing file."""
    return re.sub(r"(:/+[^\s:/@]*:)\S+(?=@)|(password=)[^\s&']+", r"\1\2***", text)


def is_full_disk(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def offer(given: object, valid: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest valid one, then all of them."""
    names = [str(name) for name in valid]
    close = difflib.get_close_matches(str(given).lower(), names, n=1)
    return (f"Did you mean '{close[0]}'? " if close else "") + f"Valid choices: {', '.join(names) or 'none'}."


def no_such_trial(study: str, trial: int | str, known: Iterable[str]) -> UserError:
    return UserError(f"the study '{study}' has no '{trial}'. {offer(trial, list(known)[:100])}")
