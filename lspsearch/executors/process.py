"""A child process that runs one job at a time. It is killed if it hangs, and ends with its parent."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from lspsearch import gate, machine, pulse
from lspsearch.errors import TrialFailure, UserError, is_full_disk

IDLE_S, BUSY_S = 90, 600
"""How long a job may go without a step, if it uses no processor meanwhile, and if it does."""
_TICK_S = 1.0
_IDLE_SHARE = 0.02

Job = Callable[[], Any]


class Crash(Exception):
    """A job ended with no result, and may do better in another process."""


class Lost(Crash):
    """Its worker left, or died before the job began, so the job is seldom to blame."""


class Process:
    def __init__(self, prepare: Job | None = None) -> None:
        """`prepare` runs first in each new child."""
        self._prepare, self._context = prepare, multiprocessing.get_context("spawn")
        self._child: multiprocessing.process.BaseProcess | None = None
        self._changing, self._closed = threading.Lock(), False

    def run(self, job: bytes, wanted: Callable[[], bool] = lambda: True) -> Any:
        """Runs a pickled job. The child ends with the thread that started it, so call this from one that stays."""
        child, ended, verdicts = self._started(), threading.Event(), list[str]()
        threading.Thread(target=self._watch, args=(child, ended, wanted, verdicts), daemon=True).start()
        begun = self._signs[pulse.JOBS]
        try:
            self._pipe.send_bytes(job)
            result = self._pipe.recv()
        except EOFError, OSError:
            child.join()
            if not self._signs[pulse.BEATS] and (child.exitcode or 0) > 0:
                raise UserError(
                    "a worker could not start. In a script, call run() under `if __name__ == '__main__':`."
                ) from None
            # SIGTERM is how a batch system takes its machine back.
            kind = Lost if self._signs[pulse.JOBS] == begun or child.exitcode == -signal.SIGTERM else Crash
            raise kind(verdicts[0] if verdicts else _death(child.exitcode or 0)) from None
        finally:
            ended.set()
        if isinstance(result, Crash):  # an error of CUDA's, for one, spoils all later jobs in its process
            self._kill()
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        with self._changing:
            self._closed = True
            self._kill()

    def _kill(self) -> None:
        if self._child:
            self._child.kill()
            self._child.join()

    def _started(self) -> multiprocessing.process.BaseProcess:
        with self._changing:
            if self._closed:
                raise Crash("its worker was stopped")
            if not (self._child and self._child.is_alive()):
                self._pipe, theirs = self._context.Pipe()
                self._signs: Any = self._context.RawArray("q", 3)
                child = self._context.Process(target=_serve, args=(theirs, self._signs, self._prepare), daemon=True)
                with theirs:
                    child.start()
                self._child = child
            return self._child

    def _watch(self, child: Any, ended: threading.Event, wanted: Callable[[], bool], verdicts: list[str]) -> None:
        """Silence is counted in ticks and not by the clock, so that a suspended study is not taken for hung."""
        signs, beats, silent_s, idle_s, used_s = self._signs, -1, 0.0, 0.0, 0.0
        with suppress(psutil.NoSuchProcess):
            watched = psutil.Process(child.pid)
            while not ended.wait(_TICK_S):
                before_s, used_s = used_s, sum(watched.cpu_times()[:2])
                excused = signs[pulse.WAITS] and watched.status() != psutil.STATUS_STOPPED
                if excused or beats != (beats := signs[pulse.BEATS]):
                    silent_s = idle_s = 0
                silent_s += _TICK_S
                idle_s = idle_s + _TICK_S if used_s - before_s <= _IDLE_SHARE * _TICK_S else 0
                if idle_s > IDLE_S or silent_s > BUSY_S or not wanted():
                    verdicts.append(f"its worker hung, with no step in {silent_s:.0f} s")
                    child.kill()


def _death(code: int) -> str:
    if code >= 0:
        return f"its worker exited with status {code}"
    guess = ", most likely for running out of memory" * (-code == signal.SIGKILL)
    return f"its worker was ended by signal {-code} ({signal.strsignal(-code)}){guess}"


def _serve(pipe: Connection, signs: Any, prepare: Job | None) -> None:
    _end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    pulse.share(signs)
    pulse.beat()
    machine.keep_freed_memory()

    def run(request: bytes) -> Any:
        with gate.working():  # the first one imports torch
            if prepare and not signs[pulse.JOBS]:
                prepare()
            job = pickle.loads(request)
        if not signs[pulse.JOBS]:
            gc.freeze()  # or every full collection would walk all of torch's objects
        signs[pulse.JOBS] += 1
        return job()

    with suppress(EOFError, OSError):
        while True:
            pipe.send(_outcome(partial(run, pipe.recv_bytes())))


def _outcome(job: Job) -> Any:
    try:
        return job()
    except (TrialFailure, UserError) as error:
        return error
    except Exception as error:
        if is_full_disk(error):
            return error
        place = traceback.extract_tb(error.__traceback__)[-1]
        said = str(error).partition("\n")[0][:300]
        return Crash(f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {said}")


def _end_with_parent() -> None:
    def wait() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)

    if sys.platform == "linux":  # a thread can do nothing in a process that is stopped, or stuck in native code
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
    threading.Thread(target=wait, daemon=True).start()
