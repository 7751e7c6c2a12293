"""Ctrl-C reaches a thread that waits for workers, even where it cannot interrupt a lock."""

import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bayes_emul.mcmc.running.execution import Execution


@pytest.fixture
def interruptible():
    """A job that a shell started in the background ignores Ctrl-C."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_ends_a_wait_for_workers(interruptible):
    released, timed_out = threading.Event(), []

    def work(item, execution):
        if item == 0:
            released.wait(0.1)
            # As Ctrl-C on Windows does, this sets a flag and wakes nobody.
            _thread.interrupt_main()
        timed_out.append(not released.wait(10))

    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(KeyboardInterrupt):
            Execution.create(1, executor).map(work, [0, 1])
        released.set()
    assert timed_out and not any(timed_out)
