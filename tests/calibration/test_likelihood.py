"""Every fast path of the likelihood, against the dense reference."""

import numpy as np
import pytest
from calibration_helpers import GRID, UNIT, decay, line
from dense_reference import (
    conditional,
    discrepancy_covariance,
    emulator_law,
    log_normal,
    simulator_noise,
    squared_exponential,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes_emul as be
from bayes_emul.calibration.model.signal import SignalLaw
from bayes_emul.calibration.results.forecast import Forecast
from bayes_emul.calibration.results.new_points import read_cells
from bayes_emul.calibration.results.pointwise import pointwise
from bayes_emul.calibration.statement.priors import as_prior, score_map

NAMES = [
    "chaos",
    "process",
    "polynomial",
    "probabilistic",
    "stack",
    "log",
    "noisy",
    "several",
    "noisy several",
    "curve",
]
X = np.array([0.7, 0.2, 0.7, 0.45, 0.2, 0.7])


class Case:
    """Replicates in no order, a known and a learned error, and gaps among several outputs."""

    def __init__(self, emulator, seed=0, **settings):
        rng, self.emulator = np.random.default_rng(seed), emulator
        table = emulator.predict({"x": X, "a": 0.4, "b": 0.6}).mean.reshape(len(X), -1)
        self.sd = rng.uniform(0.02, 0.1, table.shape) * np.abs(table).max(axis=0).clip(1.0)
        self.y = table + self.sd * rng.standard_normal(table.shape)
        if table.shape[1] > 1:
            self.y[[0, 3], [0, 1]] = np.nan
        self.present = ~np.isnan(self.y.ravel())
        self.errors = np.diag(self.sd.ravel() ** 2)
        if settings.pop("correlated", False):
            self.errors = 0.6 * self.errors + 0.4 * np.outer(self.sd, self.sd)
        known = {"sd": self.sd} if self.errors[0, 1] == 0 else {"cov": self.errors}
        self.is_log = not emulator.outputs.is_linear
        settings |= {"error": "lognormal", "absolute_sd": True} if self.is_log else {}
        field = be.Observations({"x": X}, self.y, noise_sd=True, **known, **settings)
        self.model = be.Calibration(emulator, field, UNIT).model
        (self.likelihood,), (self.experiment,) = self.model.likelihoods, self.model.experiments
        self.u = rng.standard_normal((3, self.model.size))
        self.values = self.model.values(self.u)
        self.modelled = emulator.outputs.forward(self.y).ravel()[self.present]

    def parts(self, b, x):
        own = {name: values[b] for name, values in self.values.items()}
        grid = GRID if self.y.shape[1] > 2 else None
        discrepancy = discrepancy_covariance(
            x, own["discrepancy_sd"], own["discrepancy_length"], grid
        )
        return *emulator_law(self.emulator, x, own["a"], own["b"]), discrepancy

    def noise(self, b):
        slopes = 1 / self.y.ravel() if self.is_log else np.ones(self.y.size)
        learned = np.broadcast_to(self.values["noise_sd"][b] ** 2, self.y.shape).ravel()
        return (
            self.errors * np.outer(slopes, slopes)
            + np.diag(learned)
            + simulator_noise(self.emulator, len(X))
        )

    def law(self, b):
        mean, emulator, discrepancy = self.parts(
            b, self.values["x"][b] if "x" in self.values else X
        )
        total = emulator + discrepancy + self.noise(b)
        return mean[self.present], total[np.ix_(self.present, self.present)]

    def log_likelihoods(self):
        return [log_normal(self.modelled, *self.law(b)) for b in range(len(self.u))]


@pytest.mark.parametrize("settings", [{}, {"correlated": True}, {"x_sd": {"x": 0.03}}], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_the_likelihood_is_the_dense_one(emulators, name, settings):
    case = Case(emulators[name], **settings)
    np.testing.assert_allclose(case.model.log_likelihood(case.u), case.log_likelihoods(), atol=2e-3)


@given(st.integers(0, 10**6), st.sampled_from(["process", "several", "curve"]))
def test_that_holds_for_any_data_and_unknowns(emulators, seed, name):
    case = Case(emulators[name], seed)
    np.testing.assert_allclose(case.model.log_likelihood(case.u), case.log_likelihoods(), rtol=1e-6)


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("name", ["process", "log", "curve"])
def test_a_settings_log_likelihood_is_its_density_given_the_others(emulators, name, correlated):
    case = Case(emulators[name], correlated=correlated)
    ((found, _),) = pointwise(case.likelihood, case.values, np.random.default_rng(0))
    setting = np.repeat(X, case.y.shape[1])[case.present]
    for unit, x in enumerate([0.7, 0.2, 0.45]):
        others, y = setting != x, case.modelled
        expected = log_normal(y[~others], *conditional(*case.law(0), others, y[others]))
        jacobian = y[~others].sum() if name == "log" else 0.0
        assert found[0, unit] == pytest.approx(expected - jacobian, abs=1e-5)


@pytest.mark.parametrize("correlated", [False, True])
def test_replicated_data_are_reality_given_the_data_plus_new_errors(emulators, correlated):
    case, count = Case(emulators["process"], correlated=correlated), 20_000
    same = {name: np.repeat(values[:1], count, axis=0) for name, values in case.values.items()}
    draws = pointwise(case.likelihood, same, np.random.default_rng(0))[0][1]
    draws = case.experiment.field.as_table(draws)[:, :, 0]
    mean, emulator, discrepancy = case.parts(0, np.tile(X, 2))
    joint = emulator + discrepancy + np.kron(np.eye(2), case.noise(0))
    mean, covariance = conditional(mean, joint, np.arange(12) < 6, case.modelled)
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    assert np.abs(whitened.mean(axis=1)).max() < 4 / np.sqrt(count)
    assert np.abs(np.cov(whitened) - np.eye(6)).max() < 4 * np.sqrt(2 / count)


@pytest.mark.parametrize("kind", ["reality", "simulator", "discrepancy"])
@pytest.mark.parametrize("name", ["stack", "several", "noisy several", "curve"])
def test_predictions_are_the_dense_conditional_law(emulators, name, kind):
    case, x = Case(emulators[name]), np.linspace(0.1, 0.9, 7)
    first = {key: values[:1] for key, values in case.values.items()}
    new = read_cells(case.experiment, {"x": x}, None)
    found = Forecast(case.likelihood, case.experiment, first, new, kind, None, 0).prediction()

    mean, emulator, discrepancy = case.parts(0, np.concatenate([X, x]))
    size, joint = case.y.size, emulator + discrepancy
    wanted = {"reality": joint.copy(), "simulator": emulator, "discrepancy": discrepancy}[kind]
    joint[size:], joint[:, size:] = wanted[size:], wanted[:, size:]
    joint[:size, :size] += case.noise(0)
    mean[size:] *= kind != "discrepancy"
    kept = np.concatenate([case.present, np.ones(len(mean) - size, bool)])
    known = np.arange(kept.sum()) < case.present.sum()
    mean, covariance = conditional(mean[kept], joint[np.ix_(kept, kept)], known, case.modelled)
    sd = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(found.mean.ravel(), mean, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(found.sd.ravel(), sd, rtol=1e-4, atol=1e-6)
    totals = found.sample(4000, seed=1).reshape(4000, -1) @ (1 / (sd + 1e-3))
    assert totals.var() == pytest.approx(
        (covariance / np.outer(sd + 1e-3, sd + 1e-3)).sum(), rel=4 * np.sqrt(2 / 4000)
    )


@pytest.mark.parametrize("simulator", ["function", "function with discrepancy", "process", "curve"])
def test_the_slopes_of_single_observations_match_plain_differences(emulators, simulator):
    rng = np.random.default_rng(0)
    y = 1 + rng.random((len(X), len(GRID)) if simulator == "curve" else len(X))
    field = be.Observations({"x": X}, y, sd=0.2, x_sd={"x": 0.05}, dof=4, groups=[0, 1, 0, 2, 1, 3])
    discrepancy = None if simulator == "function" else be.GPDiscrepancy()
    model = be.Calibration(
        emulators.get(simulator, decay), field, UNIT, discrepancy=discrepancy
    ).model
    u, steps = rng.standard_normal((2, model.size)), np.full(model.size, 1e-6)
    plain = model.differences(u, steps, model.size)[1]
    np.testing.assert_allclose(model.gradient(u, steps)[1], plain, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("discrepancy", [None, be.GPDiscrepancy(variance=0.01, length=0.3)])
def test_autocorrelated_errors_have_the_exponential_covariance_within_each_series(discrepancy):
    rng = np.random.default_rng(0)
    x, series = rng.random(24), rng.permutation(24) % 2
    y = rng.normal(decay(x, 0.4, 0.6), 0.1)
    field = be.Observations({"x": x}, y, groups=series)
    model = be.Calibration(decay, field, UNIT, discrepancy=discrepancy).model
    values = model.values(rng.standard_normal((1, model.size)))
    own = {name: value[0] for name, value in values.items()}
    errors = own["noise_sd"] ** 2 * np.exp(-np.abs(x[:, None] - x) / own["noise_length"])
    covariance = errors * (series[:, None] == series)
    covariance += 0.01 * squared_exponential(x, 0.3) * (discrepancy is not None)
    mean = decay(x, own["a"], own["b"])
    assert model.log_likelihood_at(values)[0] == pytest.approx(log_normal(y, mean, covariance))
    ((found, _),) = pointwise(model.likelihoods[0], values, rng)
    others = np.arange(24) != 5
    expected = log_normal(y[5:6], *conditional(mean, covariance, others, y[others]))
    assert found[0, 5] == pytest.approx(expected)


def process_covariance(discrepancy, x):
    field = be.Observations({"x": x}, x, sd=0.1)
    model = be.Calibration(line, field, {"theta": (0, 2)}, discrepancy=discrepancy).model
    return SignalLaw(model.likelihoods[0].signal, model.values(np.zeros((1, 1)))).covariance()[0]


def test_the_scaled_process_has_the_plain_precision_plus_its_penalty():
    x = np.linspace(0, 1, 6)
    found = process_covariance(be.ScaledGPDiscrepancy(variance=0.5, length=0.2, shrinkage=9), x)
    precision = np.linalg.inv(0.5 * squared_exponential(x, 0.2)) + 9 / (6 * 0.5) * np.eye(6)
    np.testing.assert_allclose(np.linalg.inv(found), precision, atol=1e-7)


def test_the_orthogonal_process_has_no_variance_along_the_gradient():
    x = np.linspace(0, 1, 201)
    weights = x * np.gradient(x) * np.where((x == 0) | (x == 1), 0.5, 1.0)
    plain = process_covariance(be.GPDiscrepancy(variance=1, length=0.3), x)
    orthogonal = process_covariance(be.OrthogonalGPDiscrepancy(variance=1, length=0.3), x)
    expected = plain - np.outer(plain @ weights, plain @ weights) / (weights @ plain @ weights)
    np.testing.assert_allclose(orthogonal, expected, atol=1e-4)


@pytest.mark.parametrize(
    "law",
    [(2, 5), stats.norm(3, 1e6), stats.gamma(0.5), stats.loguniform(1e-8, 1), stats.poisson(4)],
)
def test_the_table_of_a_prior_is_its_quantile_function(law):
    prior, u = as_prior(law, "a"), np.random.default_rng(0).uniform(-6, 6, 500)
    values = score_map(prior)(u)
    assert np.all((prior.from_normal(u - 1e-4) <= values) & (values <= prior.from_normal(u + 1e-4)))
