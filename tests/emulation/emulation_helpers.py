"""Small problems and quick settings that the emulation tests share."""

import numpy as np
import pandas as pd

import bayes_emul as be

QUICK_CHAOS = be.AdaptiveChaos(draws=60, warmup=60, max_terms=40)
QUICK_GP = be.GaussianProcess(kernel="squared_exponential")
METHODS = {
    "adaptive": QUICK_CHAOS,
    "gp": QUICK_GP,
    "regression": be.PolynomialChaos(degree=3),
    "probabilistic": be.ProbabilisticChaos(degree=3),
    "stack": be.Stack([QUICK_CHAOS, QUICK_GP]),
}
ISHIGAMI_INPUTS = dict.fromkeys("abc", (-np.pi, np.pi))


def uniform_runs(count, names="ab", low=0.0, high=1.0, seed=0):
    values = np.random.default_rng(seed).uniform(low, high, (count, len(names)))
    return pd.DataFrame(values, columns=list(names))


def unit_laws(x):
    return dict.fromkeys(x.columns, (0, 1))


def ishigami(x):
    return np.sin(x.a) + 7 * np.sin(x.b) ** 2 + 0.1 * x.c**4 * np.sin(x.a)


def noisy_surface(count, seed=0, sd=0.1):
    x = uniform_runs(count, seed=seed)
    noise = np.random.default_rng([seed, 1]).normal(0, sd, count)
    return x, (np.sin(3 * x.a) + x.a * x.b + noise).rename("y")


def assert_estimate(row, truth, tolerance):
    """Near the truth, with an interval that is in order."""
    assert abs(row["estimate"] - truth) <= tolerance * abs(truth)
    assert row["lower"] <= row["estimate"] <= row["upper"]
