"""Ctrl-C, taken between a study's steps.

Raised wherever it falls, it may be swallowed by a finaliser or by pydantic, or leave a transaction half closed.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE_S = 2


@contextmanager
def deferred() -> Iterator[Callable[[], None]]:
    """Yields what raises a Ctrl-C that has come. A second one is raised at once, as is one that has waited too long."""
    pressed = False
    overdue = threading.Timer(_PATIENCE_S, signal.raise_signal, [signal.SIGINT])

    def note(*_: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        overdue.start()

    def check() -> None:
        if pressed:
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield check  # Ctrl-C is the calling program's to handle
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield check
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        overdue.cancel()
        check()
