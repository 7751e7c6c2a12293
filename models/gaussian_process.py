"""The fully Bayesian Gaussian process emulator, in plain PyMC.

This is the model of `GaussianProcess(kernel="squared_exponential", bayesian=True)`. The package
integrates out the mean and the variance; here they are sampled, under the same flat priors.

Run it with `python -m models.gaussian_process`.
"""

import numpy as np
import pymc as pm


def gaussian_process_model(z, y, stochastic=True):
    """The model of outputs `y` (runs,) at inputs `z` (runs, inputs) of mean 0 and variance 1."""
    inputs = z.shape[1]
    with pm.Model() as model:
        # The log lengths share a level, which rises with the typical distance between runs.
        level = np.full(inputs, np.log(1.6 * np.sqrt(inputs)))
        log_length = pm.MvNormal("log_length", level, cov=1.0 + 1.3**2 * np.eye(inputs))
        length = pm.Deterministic("length", pm.math.exp(log_length))

        mean = pm.Flat("mean")
        variance = pm.math.exp(pm.Flat("log_variance"))
        log_ratio = pm.Normal("log_ratio", *((-5.0, 3.5) if stochastic else (-18.0, 7.0)))
        noise_sd = pm.Deterministic("noise_sd", pm.math.sqrt(variance * pm.math.exp(log_ratio)))

        gaps = (z[:, None, :] - z[None, :, :]) / length
        correlation = pm.math.exp(-0.5 * (gaps**2).sum(axis=-1))
        covariance = variance * correlation + noise_sd**2 * np.eye(len(y))
        pm.MvNormal("y", mean * np.ones(len(y)), cov=covariance, observed=y)
    return model


def example_runs():
    """30 noisy runs of a function of two inputs, uniform with mean 0 and variance 1."""
    rng = np.random.default_rng(0)
    z = rng.uniform(-np.sqrt(3), np.sqrt(3), (30, 2))
    return z, np.sin(2 * z[:, 0]) + 0.3 * z[:, 1] ** 2 + rng.normal(0, 0.1, len(z))


if __name__ == "__main__":
    import arviz as az

    with gaussian_process_model(*example_runs()):
        idata = pm.sample(random_seed=1, target_accept=0.9, nuts_sampler="pymc")
    print(az.summary(idata, var_names=["length", "noise_sd"]))
