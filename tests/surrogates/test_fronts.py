"""The Gaussian process that learns steps, kinks and ridges."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from surrogate_helpers import STANDARD, fit, standard_runs

import bayes_emul as be
from bayes_emul import Fronts
from bayes_emul.emulators.methods.fronts.likelihood import FrontFit
from bayes_emul.emulators.methods.fronts.steps import normals_in_cone
from bayes_emul.mcmc.running.execution import Execution

NEW = np.random.default_rng(7).uniform(*STANDARD, (1000, 3))
STACK = be.Stack([be.GaussianProcess(), Fronts()])


def step(a, b, c):
    return 2.0 * (a - 0.6 * b + 0.4 * c > 0.3) + 0.2 * a * c


def ridge(a, b, c):
    return np.exp(-4 * (b - 0.5 * a**2 + 0.5) ** 2) + 0.1 * c


def error(surrogate, function):
    return np.abs(surrogate.mean(NEW) - function(*NEW.T)).mean()


@pytest.mark.parametrize("function", [step, ridge])
def test_an_oblique_feature_is_fitted_far_better_than_by_a_plain_process(function):
    runs = standard_runs(function, 120, 3)
    surrogate = fit(Fronts(), runs)
    assert error(surrogate, function) < error(fit(be.GaussianProcess(), runs), function) / 3
    lower, upper = surrogate.mixture(NEW, noise=True).quantiles([0.05, 0.95])
    assert np.mean((lower <= function(*NEW.T)) & (function(*NEW.T) <= upper)) > 0.8


def test_the_gradient_matches_differences():
    runs = standard_runs(step, 50, 3, noise=0.05)
    found = Fronts(max_fronts=1)._find(runs, Execution.create(0))[2]
    rng, free = np.random.default_rng(0), np.ones(found.placement.free.shape[1], dtype=bool)
    placement = replace(found.placement, log_sharpness=np.ones(1)).added(
        rng.normal(size=len(free)), free
    )
    placement = placement.moved(np.zeros(placement.free.sum() + 2))
    structure = found.process.structure.with_coordinates(2)
    vector = np.append(rng.normal(0.5, 0.2, structure.free.size), -4.0)
    at = FrontFit.of(found.problem, placement, structure, vector)
    steps = 1e-6 * np.eye(at.room.shape[1])
    differences = [(at.moved(each).cost - at.moved(-each).cost) / 2e-6 for each in steps]
    np.testing.assert_allclose(at.curvature[0], differences, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("speed", "right"), [(1.0, True), (1.2, False)])
def test_draws_in_a_cone_match_rejection_sampling_unless_broken(speed, right):
    rng = np.random.default_rng(0)
    walls = np.array([[1.0, 0, 0], [0.6, 0.8, 0], [0, -0.6, 0.8], [0.8, -0.6, 0]])
    chain = normals_in_cone(walls, np.array([1.0, 0, 1]), rng.normal(0, speed, (4_000, 3)))
    exact = rng.normal(size=(400_000, 3))
    exact = exact[np.all(exact @ walls.T > 0, axis=1)]
    assert np.all(chain @ walls.T > 0)
    own, other = np.hstack([chain, chain**2]), np.hstack([exact, exact**2])
    errors = 2 * other.std(axis=0) / np.sqrt(len(own))  # for a quarter as many effective draws
    assert np.all(np.abs(own.mean(axis=0) - other.mean(axis=0)) < 3 * errors) == right


ABRUPT = {
    "kink": lambda a, b, c: np.abs(a - b) + b,
    "cusp": lambda a, b, c: np.sqrt(np.abs(a - 0.4 * b)) + b,
    "step": lambda a, b, c: b + (a > 0.6 * b),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ABRUPT)
def test_no_error_beside_a_front_is_far_beyond_its_sd(name, seed):
    """A calibration squares those ratios, so a few points in a thousand can decide it."""
    rng, function = np.random.default_rng(seed), ABRUPT[name]
    x, new = rng.uniform(-1, 1, (70, 3)), rng.uniform(-1, 1, (4_000, 3))
    emulator = be.emulate(x, function(*x.T), method=Fronts(), transform=None, seed=seed)
    prediction, at_runs = emulator.predict(new), emulator.predict(x)
    errors = np.abs(prediction.mean - function(*new.T))
    assert np.mean(errors > 5 * prediction.sd + 0.01) < 0.002
    assert errors.max() < 1.1, "The process spikes between the runs."
    assert at_runs.sd.max() < 0.01


def test_noise_has_no_front():
    runs = standard_runs(lambda a, b, c: a, 80, 3, noise=0.5)
    assert fit(Fronts(), runs).details["fronts"] == 0


def test_runs_beyond_those_searched_sharpen_the_front():
    few, many = (fit(Fronts(max_fronts=1), standard_runs(step, n, 3)) for n in (250, 3000))
    assert error(many, step) < error(few, step) / 2


def test_a_stack_spends_no_fold_on_fronts_that_are_not_there(monkeypatch):
    monkeypatch.setattr(Fronts, "fit", lambda *_: pytest.fail("It passed the screen."))
    runs = standard_runs(lambda a, b, c: np.sin(2 * a) * np.cos(b) + c, 60, 3, noise=0.1)
    assert set(fit(STACK, runs).labels) == {"GaussianProcess"}


def test_a_stack_finds_a_step_that_moves_with_a_category_and_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.random(100), "b": rng.random(100), "kind": ["p", "q"] * 50})
    y = 1.0 * (x["a"] + 0.5 * x["b"] > np.where(x["kind"] == "p", 0.6, 0.8)) + 0.2 * x["b"]
    emulator = be.emulate(x, y, seed=1, workers=1)
    assert emulator.weights()["Fronts"].item() > 0.5
    emulator.save(tmp_path / "fit.nc")
    new = pd.DataFrame({"a": [0.45, 0.45], "b": 0.5, "kind": ["p", "q"]})
    before, after = emulator.predict(new), be.load(tmp_path / "fit.nc").predict(new)
    np.testing.assert_allclose(before.mean, [1.1, 0.1], atol=0.05)
    np.testing.assert_allclose([after.mean, after.sd], [before.mean, before.sd], rtol=1e-6)


def test_sobol_indices_of_a_step_are_right():
    x = np.random.default_rng(0).random((100, 3))
    y = 1.0 * (x[:, 0] + x[:, 1] > 1)
    inputs = dict.fromkeys("abc", (0, 1))
    indices = be.emulate(x, y, inputs=inputs, method=Fronts(), seed=1).sobol()
    np.testing.assert_allclose(indices["first"], [1 / 3, 1 / 3, 0], atol=0.06)


AWKWARD = {
    "three runs": {"a": [0.0, 0.4, 1.0]},
    "one input": {"a": np.linspace(0, 1, 30)},
    "more inputs than runs": dict(
        zip("abcdefghijklmnop", np.random.default_rng(0).random((16, 9)), strict=True)
    ),
    "collinear": {"a": NEW[:40, 0], "b": NEW[:40, 1], "c": NEW[:40, 0] - NEW[:40, 1]},
    "switches": {"a": np.arange(32) % 2, "b": np.arange(32) // 16, "c": NEW[:32, 0]},
    "only categories": {"a": list("pq") * 12, "b": list("uvw") * 8},
}


@pytest.mark.filterwarnings("ignore::bayes_emul.data.errors.BayesEmulWarning")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_designs_give_a_finite_fit_that_follows_the_runs(name):
    x = pd.DataFrame(AWKWARD[name])
    y = 1.0 * (x["a"].rank() > len(x) / 2 + 0.5) + 0.01 * np.sin(np.arange(len(x)))
    prediction = be.emulate(x, y, method=Fronts(), transform=None, seed=1).predict(x)
    assert np.isfinite(prediction.sd).all()
    assert np.abs(prediction.mean - y).mean() < 0.2
