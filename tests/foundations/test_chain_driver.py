import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pytest

from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.running.driver import run_chains
from bayes_emul.mcmc.running.execution import Execution


@dataclass(frozen=True)
class Walk:
    interrupts: list = field(default_factory=list)

    def start(self, rng):
        return {"x": rng.normal(size=1)}

    def advance(self, state, rng, first, count, warmup):
        assert first >= warmup or first + count <= warmup
        if first > 5 and self.interrupts:
            self.interrupts.pop()()
        path = np.empty(count)
        for i in range(count):
            state["x"] += rng.normal()
            path[i] = state["x"][0]
        return {"x": path}


def walk(draws=50, resume=None, **options):
    execution = Execution.create(3, **options)
    return run_chains(Walk(), execution, chains=4, warmup=20, draws=draws, resume=resume)


def test_results_depend_on_the_seed_alone():
    alone = walk(workers=1).draws["x"]
    assert alone.shape == (4, 50)
    assert len(np.unique(alone[:, 0])) == 4
    np.testing.assert_array_equal(alone, walk(workers=4).draws["x"])
    with ThreadPoolExecutor(3) as executor:
        np.testing.assert_array_equal(alone, walk(executor=executor).draws["x"])


def test_going_on_equals_one_longer_run_and_leaves_the_first_alone():
    short = walk(20)
    for _ in range(2):
        np.testing.assert_array_equal(walk(resume=short).draws["x"], walk().draws["x"])


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("workers", [1, 4])
def test_an_interrupt_stops_every_thread(interruptible, workers):
    execution = Execution.create(1, workers=workers)
    with pytest.raises(KeyboardInterrupt):
        run_chains(Walk([_thread.interrupt_main]), execution, chains=2, warmup=10**7, draws=1)
    for thread in threading.enumerate():
        if thread.name.startswith("bayes_emul"):
            thread.join(30)
            assert not thread.is_alive()


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (None, False), (False, False)])
def test_the_bar_goes_to_stderr_when_asked_for(capsys, progress, shown):
    walk(progress=progress)
    captured = capsys.readouterr()
    assert ("Sampling" in captured.err) == shown
    assert captured.out == ""


@pytest.mark.parametrize("options", [{"draws": 0}, {"draws": 2.5}, {"workers": 0}])
def test_impossible_lengths_are_refused(options):
    with pytest.raises(DataError):
        walk(**options)
