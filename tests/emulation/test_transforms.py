"""The map to the modelled scale, and predictions that pass through it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_emul._numerics.mixture import Mixture
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.results.prediction import MixtureSource, Prediction

KINDS = ("none", "log", "log_below", "logit", "asinh")
ALL = Transform.joined([Transform.named(kind, 1, origin=2.0, width=3.0) for kind in KINDS])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(-8, 8))
def test_backward_rises_and_forward_undoes_it_with_the_stated_slope(value):
    modelled, step = np.full(len(KINDS), value), 1e-5
    y = ALL.backward(modelled)
    np.testing.assert_allclose(ALL.forward(y), modelled, atol=1e-9)
    rise = (ALL.backward(modelled + step) - ALL.backward(modelled - step)) / (2 * step)
    np.testing.assert_allclose(-np.log(rise), ALL.log_slope(y), atol=1e-5)


@pytest.mark.parametrize("limited", [False, True])
def test_a_prediction_agrees_with_its_own_draws(limited):
    means, sds = np.array([[-0.4] * 5, [0.9] * 5]), np.array([[0.5] * 5, [0.3] * 5])
    mixture = Mixture(np.array([0.6, 0.4]), means, sds, np.full(2, np.inf))
    limits = ALL.backward(np.array([[-0.5] * 5, [1.0] * 5]))
    transform = ALL.between(*limits) if limited else ALL

    def draw(count, rng):
        component = (rng.random(count) < 0.4).astype(int)
        return rng.normal(means[component], sds[component])

    prediction = Prediction(MixtureSource(mixture, (1, 5), draw), KINDS, transform=transform)
    draws = prediction.sample(400_000, seed=1)
    np.testing.assert_allclose(prediction.mean, draws.mean(axis=0), atol=0.015)
    np.testing.assert_allclose(prediction.sd, draws.std(axis=0), rtol=0.01)
    np.testing.assert_allclose(prediction.quantile(0.7), np.quantile(draws, 0.7, axis=0), atol=0.03)
    y = ALL.backward(np.full(5, 0.2))
    np.testing.assert_allclose(prediction.cdf(y), np.mean(draws <= y, axis=0), atol=0.003)
    slope = (prediction.cdf(y + 1e-6) - prediction.cdf(y - 1e-6)) / 2e-6
    np.testing.assert_allclose(np.exp(prediction.log_density(y)), slope, rtol=1e-5)
    crps = np.abs(draws - y).mean(axis=0) - np.abs(draws - draws[::-1]).mean(axis=0) / 2
    np.testing.assert_allclose(prediction.crps(y), crps, rtol=0.015)
    for limit in limits if limited else ():
        there = np.mean(draws == limit, axis=0)
        np.testing.assert_allclose(np.exp(prediction.log_density(limit)), there, atol=0.003)
