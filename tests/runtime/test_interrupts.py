import math
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from alfagent.runtime import interrupts
from alfagent.runtime.interrupts import (
    TimeUp,
    check_interrupt,
    cooperative_interrupts,
    interrupts_deferred,
    time_limit,
)


class SignalledError(Exception):
    pass


def handler(*_):
    raise SignalledError


@pytest.fixture(autouse=True)
def raising_handlers(monkeypatch):
    monkeypatch.setattr(interrupts, "PREEMPT_AFTER", 0.01)
    before = {number: signal.signal(number, handler) for number in interrupts.SIGNALS}
    yield
    assert [signal.signal(*each) for each in before.items()] == [handler, handler]


def block_forever():
    threading.Event().wait()


def outlast_preemption():
    threading.Event().wait(0.3)


@pytest.mark.parametrize("number", interrupts.SIGNALS)
def test_a_signal_waits_for_the_next_check_and_is_delivered_once(number):
    with interrupts_deferred():
        signal.raise_signal(number)
        outlast_preemption()
        with pytest.raises(SignalledError):
            check_interrupt()
        check_interrupt()


def test_pending_signals_are_delivered_at_the_end_of_the_outermost_block():
    reached = False
    with pytest.raises(SignalledError), interrupts_deferred():
        with interrupts_deferred():
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGTERM)
        reached = True
    assert reached
    check_interrupt()


def test_code_that_never_checks_is_preempted_where_the_innermost_block_allows_it():
    with interrupts_deferred():
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(SignalledError), cooperative_interrupts():
            block_forever()


def test_numba_is_not_preempted():
    ours, theirs = {"__name__": "alfagent.example"}, {"__name__": "numba.example"}
    for namespace in (ours, theirs):
        exec("def call(function, *arguments): function(*arguments)", namespace)
    with interrupts_deferred():
        signal.raise_signal(signal.SIGINT)
        with cooperative_interrupts():
            ours["call"](theirs["call"], outlast_preemption)
        with pytest.raises(SignalledError):
            check_interrupt()


def test_a_time_limit_preempts_the_work_but_not_its_clean_up():
    with cooperative_interrupts(), time_limit(0.01):
        with pytest.raises(TimeUp):
            block_forever()
        outlast_preemption()
    check_interrupt()


def test_an_inner_time_limit_cannot_extend_an_outer_one():
    with time_limit(0), time_limit(math.inf), pytest.raises(TimeUp):
        check_interrupt()


def test_a_time_limit_holds_in_its_own_thread_only():
    stop = threading.Event()

    def work():
        with time_limit(math.inf, stop):
            while True:
                check_interrupt()

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(work)
        stop.set()
        check_interrupt()
        assert isinstance(future.exception(), TimeUp)
        thread.submit(check_interrupt).result()


def test_a_handler_that_other_code_kept_still_works_after_the_block():
    with interrupts_deferred():
        kept = signal.getsignal(signal.SIGINT)
    with pytest.raises(SignalledError):
        kept(signal.SIGINT, None)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_the_original_handlers():
    with cooperative_interrupts():
        if not (child := os.fork()):
            os._exit(signal.getsignal(signal.SIGTERM) is not handler)
    assert os.waitpid(child, 0)[1] == 0
