"""Chains that stick in different basis sets are brought to agree, at little cost in accuracy."""

import numpy as np
import pytest

import bayes_emul as be
from bayes_emul.mcmc.running.diagnostics import rhat
from benchmarks.problems import NINE

PISTON = next(problem for problem in NINE if problem.name == "piston")
pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")


def rhat_and_error(method):
    emulator = be.emulate(*PISTON.training(), inputs=PISTON.inputs, method=method, seed=1)
    x, _, truth = PISTON.test()
    values = emulator.surrogates[0].members[0].evaluate(emulator.inputs.standardise(x[:200]))
    error = np.abs(emulator.predict(x).mean - truth).mean()
    return np.median(rhat(values.reshape(method.chains, method.draws, -1))), error


def test_a_noise_floor_frees_stuck_chains():
    stuck, error_when_stuck = rhat_and_error(be.AdaptiveChaos(retry=False))
    freed, error = rhat_and_error(be.AdaptiveChaos())
    assert freed <= 1.05 < stuck
    assert error < 1.3 * error_when_stuck


def test_a_tiny_fixed_nugget_does_not_trap_the_warm_up():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y, method = np.exp(x.sum(axis=1)), be.AdaptiveChaos(nugget=1e-12, retry=False)
    emulator = be.emulate(x[:200], y[:200], method=method, seed=1)
    assert np.abs(emulator.predict(x[200:]).mean - y[200:]).mean() < 1e-5
    np.testing.assert_allclose(emulator.surrogates[0].nugget * y[:200].var(), 1e-12, rtol=0.01)
