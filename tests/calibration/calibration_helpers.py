"""Small simulators, and checks in Monte Carlo standard errors."""

from dataclasses import replace

import numpy as np
from scipy import stats

import bayes_emul as be
from bayes_emul.mcmc.running.diagnostics import ess_bulk

QUICK_CHAOS = be.AdaptiveChaos(draws=40, warmup=40, max_terms=30, retry=False)
GRID = np.linspace(0.0, 1.0, 15)
UNIT = {"a": (0.0, 1.0), "b": (0.0, 1.0)}


def decay(x, a, b):
    return (1 + a) * np.exp(-2 * b * x) + 0.2 * np.sin(5 * x)


def curve(x, a, b, t):
    return (1 + a) * np.sin(np.pi * t) * np.exp(-b * t) + x[:, None] * t**2


def line(x, theta):
    return theta * x


def line_data(**errors):
    return be.Observations({"x": [1, 2, 3]}, [2.1, 3.9, 6.3], **errors or {"sd": [0.1, 0.2, 0.3]})


def assert_moments(draws, mean, sd):
    """The (chain, draw) array has this mean and sd, within four standard errors."""
    squares = (draws - mean) ** 2
    assert abs(draws.mean() - mean) < 4 * sd / np.sqrt(ess_bulk(draws))
    assert abs(squares.mean() - sd**2) < 4 * squares.std() / np.sqrt(ess_bulk(squares))


def assert_same_mean(first, second):
    """Two (chain, draw) arrays agree in mean and mean square, within four standard errors."""
    centre = np.mean(first)
    for a, b in ((first, second), ((first - centre) ** 2, (second - centre) ** 2)):
        error = np.sqrt(a.var() / ess_bulk(a) + b.var() / ess_bulk(b))
        assert abs(a.mean() - b.mean()) < 4 * error


def grid_moments(grid, log_density):
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    return mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights))


def uniformity(ranks):
    """The least p-value of tests that each column of ranks is uniform, in place and in spread."""
    ranks = np.reshape(ranks, (len(ranks), -1))
    folded = np.hstack([ranks, np.abs(2 * ranks - 1)])
    return min(stats.kstest(column, "uniform").pvalue for column in folded.T)


def with_member(emulator, **changes):
    """An emulator of one output and one member, with that member's fields changed."""
    (surrogate,) = emulator.surrogates
    members = (replace(surrogate.members[0], **changes),)
    return replace(emulator, surrogates=(replace(surrogate, members=members),))
