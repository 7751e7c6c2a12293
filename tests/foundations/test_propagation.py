"""Expectation propagation, against rejection sampling."""

import numpy as np
import pytest

from bayes_emul._numerics.propagation import given_signs


@pytest.mark.parametrize("noise", [1e-8, 0.5])
def test_the_pseudo_observations_give_the_moments_of_the_draws_with_those_signs(noise):
    rng, places = np.random.default_rng(0), np.linspace(0, 2, 4)
    mean, signs = np.array([0.5, -0.2, 0.0, 1.0]), np.array([-1.0, -1.0, 1.0, 1.0])
    covariance = np.exp(-np.abs(places[:, None] - places))
    draws = rng.multivariate_normal(mean, covariance, 400_000)
    agree = signs * (draws + np.sqrt(noise) * rng.standard_normal(draws.shape)) > 0
    told = given_signs(mean, covariance, np.full(4, noise), signs)
    gain = covariance @ np.linalg.inv(covariance + np.diag(told.variances))
    kept = draws[agree.all(axis=1)]
    np.testing.assert_allclose(mean + gain @ (told.values - mean), kept.mean(axis=0), atol=0.02)
    np.testing.assert_allclose(np.diag(covariance - gain @ covariance), kept.var(axis=0), atol=0.02)
    # A held-out mean is itself approximate: here it moves from 0.5 to within 0.03 of the truth.
    given_others = draws[agree[:, 1:].all(axis=1), 0]
    assert told.held_out_mean[0] == pytest.approx(given_others.mean(), abs=0.03)
