import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import lspsearch
from lspsearch.progress import Progress
from lspsearch.study import interrupts


@pytest.fixture(autouse=True)
def as_in_a_terminal():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def press():
    signal.raise_signal(signal.SIGINT)


def test_a_ctrl_c_stops_a_study_though_it_falls_in_code_that_swallows_errors(study, inline):
    class Deaf(Progress):
        def ended(self, outcome, status):
            with suppress(BaseException):
                press()

    with pytest.raises(KeyboardInterrupt):
        lspsearch.run(study, progress=Deaf(), workers=1)
    assert [row.state for row in lspsearch.results(study).trials] == ["COMPLETE"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(("patience_s", "then"), [(60, press), (0.01, lambda: time.sleep(0.01))])
def test_a_long_step_is_cut_by_a_second_ctrl_c_or_by_itself(monkeypatch, patience_s, then):
    monkeypatch.setattr(interrupts, "_PATIENCE_S", patience_s)
    ended = False
    with pytest.raises(KeyboardInterrupt), interrupts.deferred():
        press()
        for _ in range(1000):
            then()
        ended = True
    assert not ended


def test_a_programs_own_handler_and_other_threads_are_left_alone():
    def passes():
        with interrupts.deferred() as check:
            check()
            return signal.getsignal(signal.SIGINT)

    with ThreadPoolExecutor() as threads:
        assert threads.submit(passes).result() is signal.default_int_handler
    signal.signal(signal.SIGINT, print)
    assert passes() is signal.getsignal(signal.SIGINT) is print
