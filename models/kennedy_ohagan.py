"""Kennedy and O'Hagan's calibration model, in plain PyMC.

    run:          y = f(x, t)
    measurement:  y = f(x, theta) + delta(x) + error

`f` and `delta` are Gaussian processes, so runs and measurements are jointly normal. The priors of
`delta` and of the error are the package's defaults. Given `emulator`, the hyperparameters of `f`,
this is the model that `Calibration` samples; without, they are sampled too.

Run it with `python -m models.kennedy_ohagan`.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def correlation(points, lengths):
    gaps = (points[:, None, :] - points[None, :, :]) / lengths
    return pt.exp(-0.5 * (gaps**2).sum(axis=-1))


def kennedy_ohagan_model(x_runs, t_runs, y_runs, x_field, y_field, bounds, emulator=None):
    """The model of runs and measurements.

    `x_*` are (rows, design variables), `t_runs` is (runs, parameters), and `bounds` holds each
    parameter's uniform prior. `emulator` is a dict of `mean`, `sd`, `length` and `nugget_sd`.
    """
    runs, measured = len(y_runs), len(y_field)
    inputs, spread = np.hstack([x_runs, t_runs]), y_field.std()
    with pm.Model() as model:
        theta = pm.Uniform("theta", *np.transpose(bounds), shape=len(bounds))
        noise_sd = pm.HalfCauchy("noise_sd", 0.3 * spread)
        discrepancy_sd = pm.HalfCauchy("discrepancy_sd", 0.3 * spread)
        typical = 0.4 * np.ptp(x_field, axis=0)
        discrepancy_length = pm.LogNormal("discrepancy_length", np.log(typical), 0.9)
        f = emulator or {
            "mean": y_runs.mean(),
            "sd": pm.LogNormal("emulator_sd", np.log(y_runs.std()), 1.0),
            "length": pm.LogNormal("emulator_length", np.log(np.ptp(inputs, axis=0)), 1.0),
            "nugget_sd": 1e-3 * y_runs.std(),
        }

        field_inputs = pt.concatenate([x_field, pt.tile(theta, (measured, 1))], axis=1)
        everywhere = pt.concatenate([inputs, field_inputs])
        covariance = f["sd"] ** 2 * correlation(everywhere, f["length"])
        covariance += np.diag([f["nugget_sd"] ** 2] * runs + [0.0] * measured)
        in_field = discrepancy_sd**2 * correlation(x_field, discrepancy_length)
        covariance = covariance[runs:, runs:].inc(in_field + noise_sd**2 * np.eye(measured))
        y = np.concatenate([y_runs, y_field])
        pm.MvNormal("y", np.full(len(y), f["mean"]), cov=covariance, observed=y)
    return model


def example_data():
    """Runs of a decay curve, and noisy measurements of it at a rate of 1.2, with a small bias."""
    rng = np.random.default_rng(0)
    x_runs, t_runs = rng.uniform(0, 2, (20, 1)), rng.uniform(0.5, 2, (20, 1))
    x_field = np.linspace(0, 2, 10)[:, None]
    reality = np.exp(-1.2 * x_field) + 0.04 * np.sin(3 * x_field)
    y_field = reality[:, 0] + rng.normal(0, 0.02, 10)
    return x_runs, t_runs, np.exp(-t_runs * x_runs)[:, 0], x_field, y_field, [(0.5, 2.0)]


if __name__ == "__main__":
    import arviz as az

    with kennedy_ohagan_model(*example_data()):
        idata = pm.sample(random_seed=1, target_accept=0.9, nuts_sampler="pymc")
    print(az.summary(idata, var_names=["theta", "noise_sd", "discrepancy_sd"]))
