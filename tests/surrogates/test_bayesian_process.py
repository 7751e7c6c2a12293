from dataclasses import replace

import numpy as np
import pytest
from surrogate_helpers import STANDARD, fit, standard_runs

import bayes_emul as be
from bayes_emul.emulators.methods.gaussian_process import bayesian
from bayes_emul.mcmc.running.diagnostics import ess_bulk

METHOD = be.GaussianProcess(kernel="squared_exponential", bayesian=True, draws=250)
RUNS = standard_runs(lambda a: np.sin(2 * a), 12, 1, noise=0.15)


def squared_error(draws):
    """The squared Monte Carlo standard error of the mean of (chain, draw) values."""
    return draws.var() / float(ess_bulk(draws))


def exact_means():
    """The posterior means of the log length and log noise sd, by summing over a grid."""
    from scipy.special import digamma

    lengths, ratios = np.meshgrid(np.linspace(-6, 8, 141), np.linspace(-18, 12, 151))
    lengths, ratios, count = lengths.ravel(), ratios.ravel(), len(RUNS.y)
    matrices = np.exp(-0.5 * (RUNS.z - RUNS.z.T) ** 2 * np.exp(-2 * lengths)[:, None, None])
    inverse = np.linalg.inv(matrices + np.exp(ratios)[:, None, None] * np.eye(count))
    ones = inverse.sum(axis=(1, 2))
    squares = inverse @ RUNS.y @ RUNS.y - (inverse @ RUNS.y).sum(axis=1) ** 2 / ones
    log_density = np.linalg.slogdet(inverse)[1] - np.log(ones) - (count - 1) * np.log(squares)
    log_density -= (lengths - np.log(1.6)) ** 2 / (1 + 1.3**2) + ((ratios + 5) / 3.5) ** 2
    weights = np.exp((log_density - log_density.max()) / 2)
    noise = (ratios + np.log(squares / 2) - digamma((count - 1) / 2)) / 2
    return np.average([lengths, noise], axis=1, weights=weights)


def standard_errors_from_exact():
    draws = fit(METHOD, RUNS).draws
    logs = np.log([draws["length"][..., 0], draws["noise_sd"]])
    return np.abs(logs.mean(axis=(1, 2)) - exact_means()) / np.sqrt(list(map(squared_error, logs)))


def test_matches_the_exact_posterior():
    assert standard_errors_from_exact().max() < 4


def test_the_check_fails_if_the_prior_is_counted_twice(monkeypatch):
    right = bayesian.condition

    def wrong(*arguments):
        conditioned = right(*arguments)
        return conditioned and replace(conditioned, misfit=conditioned.cost)

    monkeypatch.setattr(bayesian, "condition", wrong)
    monkeypatch.setitem(globals(), "METHOD", replace(METHOD, draws=1000))
    assert standard_errors_from_exact().max() > 4


def test_nothing_to_sample_is_refused():
    with pytest.raises(be.DataError, match="fixed"):
        fit(replace(METHOD, lengths={"x1": 1.0}, nugget=0), RUNS)


@pytest.mark.slow
def test_agrees_with_the_pymc_statement():
    import pymc as pm

    from models.gaussian_process import example_runs, gaussian_process_model

    z, y = example_runs()
    inputs, method = {"x1": STANDARD, "x2": STANDARD}, replace(METHOD, draws=1000)
    emulator = be.emulate(z, y, inputs=inputs, method=method, stochastic=True, seed=1)
    with gaussian_process_model(z, y):
        reference = pm.sample(
            1000, tune=500, chains=2, cores=1, random_seed=1, target_accept=0.9, nuts_sampler="pymc"
        )

    def logs(idata):
        lengths = np.moveaxis(idata.posterior["length"].values, -1, 0)
        return np.log([*lengths, idata.posterior["noise_sd"].values])

    for ours, theirs in zip(logs(emulator.idata), logs(reference), strict=True):
        spreads = np.abs(ours - theirs.mean()), np.abs(theirs - theirs.mean())
        for a, b in ((ours, theirs), spreads):
            assert abs(a.mean() - b.mean()) < 4 * np.sqrt(squared_error(a) + squared_error(b))
