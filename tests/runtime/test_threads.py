import threading
from functools import partial

import pytest

from alfagent.runtime.interrupts import check_interrupt
from alfagent.runtime.threads import Threads


@pytest.mark.parametrize("count", [1, 2, 5])
def test_calls_may_be_nested_and_keep_their_order(count):
    threads, inner = Threads(lambda: count), []
    squares = [partial(pow, n, 2) for n in range(50)]
    with threads.meanwhile(lambda: inner.extend(threads.run(squares))):
        outer = threads.run(squares)
    threads.close()
    assert inner == outer == [n * n for n in range(50)]


def test_an_error_in_the_other_thread_is_raised_after_the_block():
    threads, reached = Threads(lambda: 2), []
    with pytest.raises(ZeroDivisionError), threads.meanwhile(lambda: 1 / 0):
        reached.append(True)
    threads.close()
    assert reached


def test_closing_interrupts_a_call_that_was_left_behind():
    threads, started, before = Threads(lambda: 2), threading.Event(), threading.active_count()

    def endless():
        while True:
            started.set()
            check_interrupt()

    with pytest.raises(KeyError), threads.meanwhile(endless):
        started.wait()
        raise KeyError
    threads.close()
    assert threading.active_count() == before
