"""A run that is killed and resumed equals one that was not."""

import multiprocessing
import os
from dataclasses import dataclass

import numpy as np
import pytest

import bayes_emul as be
from bayes_emul.mcmc.running import checkpoint, driver
from bayes_emul.mcmc.running.execution import Execution

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
X = np.random.default_rng(0).uniform(size=(30, 2))
Y = np.sin(3 * X[:, 0]) * X[:, 1]
CHAOS = be.AdaptiveChaos(max_terms=12, chains=2, warmup=20, draws=1000, retry=False)


@dataclass(frozen=True)
class Walk:
    step: float = 1.0

    def start(self, rng):
        return {"at": rng.normal(size=1)}

    def advance(self, state, rng, first, count, warmup):
        visited = np.empty(count)
        for sweep in range(count):
            state["at"] += self.step * rng.normal()
            visited[sweep] = state["at"][0]
        return {"at": visited}


def walk(folder, sampler=None, seed=1):
    execution = Execution.create(seed, checkpoint=folder)
    return driver.run_chains(sampler or Walk(), execution, chains=2, warmup=5, draws=50).draws["at"]


def watch_chunks(patch, halt=None):
    """Chunks of at most 50 sweeps; `halt` is called in the one that passes draw 500."""
    run_chunk, sweeps = driver.run_chunk, []

    def watched(sampler, end, count, warmup, remote):
        result = run_chunk(sampler, end, min(count, 50), warmup, remote)
        sweeps.append(min(count, 50))
        if halt and result[0].sweeps > warmup + 500:
            halt()
        return result

    patch(driver, "run_chunk", watched)
    return sweeps


def emulate(folder):
    return be.emulate(X, Y, method=CHAOS, seed=1, workers=1, checkpoint=folder)


def emulate_until_killed(folder):
    checkpoint.SECONDS_BETWEEN_WRITES = 0.0
    watch_chunks(setattr, lambda: os._exit(9))
    emulate(folder)


def interrupt():
    raise KeyboardInterrupt


def test_an_emulator_killed_at_draw_500_of_1000(tmp_path, monkeypatch):
    expected = emulate(None).predict(X / 2).sample(20, seed=1)
    job = multiprocessing.get_context("spawn").Process(target=emulate_until_killed, args=[tmp_path])
    job.start()
    job.join()
    assert job.exitcode == 9
    sweeps = watch_chunks(monkeypatch.setattr)
    np.testing.assert_array_equal(emulate(tmp_path).predict(X / 2).sample(20, seed=1), expected)
    assert 1020 + 500 <= sum(sweeps) <= 1020 + 550


def calibrate(folder, offset=0.0):
    field = be.Observations({"x": [1.0, 2.0, 3.0]}, [2.1, 3.9, 6.3], sd=0.1)
    model = be.Calibration(
        lambda x, slope: slope * x + offset, field, {"slope": (0, 5)}, discrepancy=None
    )
    return model.sample(seed=1, chains=2, draws=1000, workers=1, checkpoint=folder)


def test_a_calibration_interrupted_at_draw_500_of_1000(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        watch_chunks(patch.setattr, interrupt)
        calibrate(tmp_path)
    sweeps = watch_chunks(monkeypatch.setattr)
    resumed = calibrate(tmp_path).summary()
    resumed_sweeps = sum(sweeps)
    assert resumed.equals(calibrate(None).summary())
    assert resumed_sweeps <= sum(sweeps) - resumed_sweeps - 450
    with pytest.raises(be.DataError, match="from a run with other data"):
        calibrate(tmp_path, offset=0.01)


def test_other_settings_or_another_seed_are_refused(tmp_path):
    np.testing.assert_array_equal(walk(tmp_path), walk(None))
    for change in ({"sampler": Walk(2.0)}, {"seed": 2}):
        with pytest.raises(be.DataError, match="from a run with other data"):
            walk(tmp_path, **change)


def test_a_run_without_a_seed_resumes_too(tmp_path):
    np.testing.assert_array_equal(walk(tmp_path, seed=None), walk(tmp_path, seed=None))


def test_a_damaged_checkpoint_is_named(tmp_path):
    walk(tmp_path)
    file = next(tmp_path.glob("*.npz"))
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(be.DataError, match=f"{file.name} is damaged"):
        walk(tmp_path)
