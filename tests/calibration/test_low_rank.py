"""The forms of low rank, against the exact likelihood."""

from dataclasses import replace

import numpy as np
import pytest
from calibration_helpers import UNIT, curve, decay

import bayes_emul as be
from bayes_emul.calibration.inference import refinement
from bayes_emul.calibration.inference.judging import Checks, holds_far_out
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.local_form import WIDE_REACH, LocalForm
from bayes_emul.calibration.model.low_rank import LowRankLikelihood
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import thinned
from bayes_emul.calibration.results.forecast import Forecast
from bayes_emul.calibration.results.new_points import read_cells
from bayes_emul.calibration.results.pointwise import pointwise

COUNT = 200


def problem(emulators, name):
    rng = np.random.default_rng(0)
    x, t = rng.random(COUNT), np.linspace(0, 1, COUNT // 2)
    sd = rng.uniform(0.04, 0.06, COUNT)
    y = rng.normal(decay(x, 0.4, 0.6) + 0.05 * np.cos(9 * x), sd)
    if name == "curves":
        y = rng.normal(curve(x[:2], 0.4, 0.6, t), 0.05)
        y[1, 5:20] = np.nan
        return be.Calibration(
            emulators["curve"], be.Observations({"x": x[:2]}, y, coordinate=t), UNIT
        )
    if name == "shared emulator":
        halves = (be.Observations({"x": x[k::2]}, y[k::2], sd=0.05) for k in range(2))
        return be.Calibration([be.Experiment(emulators["process"], h) for h in halves], None, UNIT)
    simulator, errors, discrepancy = {
        "autocorrelated": (decay, {}, be.GPDiscrepancy()),
        "known and learned": (decay, {"sd": sd, "noise_sd": True}, be.GPDiscrepancy("matern52")),
        "scaled": (decay, {"sd": 0.05}, be.ScaledGPDiscrepancy()),
        "orthogonal": (decay, {"sd": 0.05}, be.OrthogonalGPDiscrepancy()),
        "transformed": (emulators["log"], {"sd": sd}, be.GPDiscrepancy()),
        "noisy": (emulators["noisy"], {"sd": sd}, be.GPDiscrepancy()),
    }[name]
    field = be.Observations({"x": x}, y, **errors)
    return be.Calibration(simulator, field, UNIT, discrepancy=discrepancy)


@pytest.mark.parametrize(
    "name",
    [
        *("autocorrelated", "known and learned", "scaled", "curves", "transformed"),
        *(
            pytest.param(n, marks=pytest.mark.slow)
            for n in ("orthogonal", "noisy", "shared emulator")
        ),
    ],
)
def test_likelihood_folds_and_predictions_are_the_exact_ones(emulators, name):
    posterior = problem(emulators, name).sample(1, chains=2, draws=100, workers=1)
    (short,), (exact,) = posterior.model.likelihoods, posterior.exact_model.likelihoods
    assert isinstance(short, LowRankLikelihood) and short.signal.size < COUNT / 2
    values, rng = thinned(posterior.values, 50), np.random.default_rng(0)
    errors = short.fit(values).log_likelihood - exact.fit(values).log_likelihood
    assert errors.std() < 1.5 * refinement.TOLERANCE

    few, experiment = thinned(values, 3), short.experiments[0]
    found, expected = (pointwise(each, few, rng)[0][0] for each in (short, exact))
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.05 * np.sqrt(COUNT / found.shape[1])
    cells = read_cells(experiment, {"x": np.linspace(0.1, 0.9, 4)}, None)
    found, expected = (
        Forecast(each, experiment, values, cells, "reality", None, 0).prediction()
        for each in (short, exact)
    )
    assert np.abs((found.mean - expected.mean) / expected.sd).max() < 0.1
    np.testing.assert_allclose(found.sd, expected.sd, rtol=0.05)


def test_a_rank_that_is_too_low_is_found_out_and_raised(emulators):
    posterior = problem(emulators, "scaled").sample(1, chains=2, draws=100, workers=1)
    model, (chosen,) = posterior.exact_model, posterior.resume.resolutions
    coarse = refinement.at_resolutions(model, (replace(chosen, rank=3),))
    finer = refinement.refined(model, posterior.values, coarse)
    assert finer.resolutions[0].rank > 3 and finer.error <= refinement.TOLERANCE


def test_a_tolerable_error_that_no_rank_lowers_does_not_raise_the_rank(emulators, monkeypatch):
    model = problem(emulators, "autocorrelated").model
    monkeypatch.setattr(Checks, "error", lambda *_: 0.7 * refinement.TOLERANCE)
    found = refinement.refined(model, model.prior_values(32, np.random.default_rng(0)))
    assert found.resolutions[0].rank == 48


@pytest.mark.slow
def test_fine_detail_that_the_first_form_cannot_hold_is_found():
    rng = np.random.default_rng(0)
    x = rng.random(700)
    field = be.Observations(
        {"x": x}, rng.normal(x + 0.2 * np.sin(120 * x), 0.05), autocorrelation=False
    )
    posterior = be.Calibration(lambda x, a: a * x, field, {"a": (0, 2)}).sample(
        1, chains=2, draws=100
    )
    assert posterior.draws["noise_sd"].mean() == pytest.approx(0.05, rel=0.1)


def test_predictions_at_many_points_are_those_made_a_few_at_a_time(emulators):
    x = np.array([0.1, 0.4, 0.8])
    field = be.Observations({"x": x}, decay(x, 0.4, 0.6), sd=0.05)
    posterior = be.Calibration(emulators["process"], field, UNIT).sample(1, chains=1, draws=60)
    points = np.random.default_rng(0).random(3000)
    many, few = posterior.predict({"x": points}), posterior.predict({"x": points[:50]})
    assert np.abs((many.mean[:50] - few.mean) / few.sd).max() < 0.03
    np.testing.assert_allclose(many.sd[:50], few.sd, rtol=0.03)


def test_values_past_the_limits_are_refused_at_once():
    x = np.linspace(0, 1, 5001)
    with pytest.raises(be.DataError, match="Many more are taken without counts"):
        be.Calibration(decay, be.Observations({"x": x}, np.ones(5001), error="poisson"), UNIT)
    field = be.Observations({"x": x[:101]}, np.ones((101, 2000)), coordinate=x[:2000])
    with pytest.raises(be.DataError, match="202,000 correlated values"):
        be.Calibration(lambda x, a, b: np.ones((len(x), 2000)), field, UNIT)


@pytest.mark.parametrize("name", ["process", "log", "noisy"])
def test_an_emulators_local_form_is_close_near_the_posterior_and_exact_far_from_it(
    emulators, name, monkeypatch
):
    monkeypatch.setattr("bayes_emul.calibration.model.local_form._LEAST_NUMBERS", 0)
    x = np.linspace(0.1, 0.9, 6)
    field = be.Observations({"x": x}, decay(x, 0.4, 0.6), sd=0.02)
    posterior = be.Calibration(emulators[name], field, UNIT, discrepancy=None).sample(1, draws=100)
    (near,), exact = posterior.model.likelihoods, posterior.exact_model
    errors = posterior.model.log_likelihood_at(posterior.values) - exact.log_likelihood_at(
        posterior.values
    )
    assert near.signal.local is not None and 0 < errors.std() < refinement.TOLERANCE
    far = {"a": np.array([0.99]), "b": np.array([0.01])}
    assert posterior.model.log_likelihood_at(far) == pytest.approx(exact.log_likelihood_at(far))


def test_a_wide_local_form_that_would_hide_a_mode_is_refused(monkeypatch):
    monkeypatch.setattr("bayes_emul.calibration.model.local_form._LEAST_NUMBERS", 0)
    runs = be.design({"a": (-1, 1)}, 12, seed=1)
    emulator = be.emulate(runs, runs["a"] ** 2, method=be.GaussianProcess(), seed=1)
    field = be.Observations(None, [0.25], sd=0.1)
    model = Model.of(be.Calibration(emulator, field, {"a": (-1, 1)}, discrepancy=None))
    one_mode = {"a": np.random.default_rng(0).normal(0.5, 0.1, 32)}
    verdicts = []
    for degree in (1, 2):  # only a parabola comes back to the data at -0.5
        form = Likelihood(model.experiments)
        form.signal.local = LocalForm(form.signal.response, one_mode, degree, WIDE_REACH)
        verdicts.append(holds_far_out(form))
    assert verdicts == [False, True]
