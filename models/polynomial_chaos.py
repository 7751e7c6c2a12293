"""Polynomial chaos with term selection, on a pool small enough to list.

This is `AdaptiveChaos(prior="flat")` for uniform inputs on (-1, 1):

    y = b0 + sum over the active terms of b_a Psi_a(x) + noise

Run it with `python -m models.polynomial_chaos`.
"""

import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import eval_legendre

from bayes_emul._numerics.arrays import Floats, Ints


def list_pool(inputs: int, degree: int) -> Ints:
    """Every non-constant term up to a total degree, (terms, inputs)."""
    terms = np.array(list(itertools.product(range(degree + 1), repeat=inputs)))
    return terms[(terms.sum(axis=1) > 0) & (terms.sum(axis=1) <= degree)]


def chaos_model(x: Floats, y: Floats, terms: Ints, mean_terms: float = 10.0) -> pm.Model:
    """The model of the standardised `y`, with the coefficients integrated out."""
    columns = (eval_legendre(terms, x[:, None]) * np.sqrt(2 * terms + 1)).prod(axis=2)
    with pm.Model() as model:
        active = pm.Bernoulli("active", 0.5, shape=len(terms))
        k = pm.Deterministic("n_terms", active.sum())
        # A Poisson number of terms, with all the sets of one size equally likely.
        pm.Potential("set_prior", k * np.log(mean_terms) + pt.gammaln(len(terms) - k + 1))

        coefficient_variance = pt.exp(pm.Normal("log_coefficient_variance", -3, 3))
        # The package's prior on this is flat down to 1e-14, which only an exact fit reaches.
        log_noise_variance = pm.Uniform("log_noise_variance", np.log(1e-6), np.log(4))
        pm.Deterministic("noise_sd", y.std() * pt.exp(log_noise_variance / 2))

        covariance = (
            10.0
            + coefficient_variance * pt.dot(columns * active, columns.T)
            + pt.exp(log_noise_variance) * np.eye(len(y))
        )
        pm.MvNormal("y", np.zeros(len(y)), covariance, observed=(y - y.mean()) / y.std())
    return model


def sample(model: pm.Model, draws: int = 1000, seed: int = 1) -> dict[str, Floats]:
    """(chain, draw, ...) arrays, by Gibbs steps on the indicators and slices on the variances."""
    with model:
        steps = [pm.BinaryGibbsMetropolis([model["active"]]), pm.Slice(model.continuous_value_vars)]
        trace = pm.sample(
            draws,
            tune=200,
            chains=2,
            cores=1,
            step=steps,
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
        )
    return {name: values.to_numpy() for name, values in trace.posterior.data_vars.items()}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (25, 2))
    y = x[:, 0] + x[:, 0] * x[:, 1] + 0.2 * rng.standard_normal(25)
    terms = list_pool(2, 3)
    inclusion = sample(chaos_model(x, y, terms, mean_terms=3))["active"].mean(axis=(0, 1))
    for term, probability in zip(terms, inclusion, strict=True):
        print(f"degrees {term}: included with probability {probability:.2f}")
