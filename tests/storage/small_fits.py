"""Small fits of each method, and a posterior, which the first samples of format 1 hold too."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.stats

import bayes_emul as be

SAMPLES = Path(__file__).parent / "samples"
NEW = {"x": [0.2, 0.7], "slope": [1.5, 2.5], "steel": ["mild", "hard"]}
BRIEF_CHAOS = be.AdaptiveChaos(max_terms=6, chains=2, warmup=20, draws=10, retry=False)
METHODS = {
    "adaptive_chaos": BRIEF_CHAOS,
    "gaussian_process": be.GaussianProcess(),
    "polynomial_chaos": be.PolynomialChaos(degree=2),
    "probabilistic_chaos": be.ProbabilisticChaos(degree=2),
    "stack": be.Stack([BRIEF_CHAOS, be.GaussianProcess(kernel="matern52")], folds=2),
}


def line(x, slope):
    return slope * x


def make_emulator(method):
    laws = {"x": (0, 1), "slope": scipy.stats.norm(2, 0.5), "steel": be.Categorical(NEW["steel"])}
    runs = be.design(laws, 20, seed=1)
    y = runs["slope"] * np.sin(runs["x"]) + 0.3 * (runs["steel"] == "hard")
    return be.emulate(runs, y.rename("y"), inputs=laws, method=method, seed=1)


def make_posterior(emulator):
    """An emulator's experiment and a function's, so that it holds most of the stored classes."""
    x = np.linspace(0.1, 0.9, 4)
    field = be.Observations(pd.DataFrame({"x": x}), 2 * np.sin(x), sd=0.05)
    experiments = {
        "emulated": be.Experiment(emulator, field, fixed={"steel": "mild"}),
        "exact": be.Experiment(line, be.Observations({"x": x}, 2 * x, sd=0.1), discrepancy=None),
    }
    model = be.Calibration(experiments, parameters={"slope": (1, 3)}, constraints=["slope < 2.9"])
    return model.sample(seed=1, chains=2, draws=20)


def answers(fit):
    """What a loaded fit must give again."""
    if isinstance(fit, be.Emulator):
        prediction = fit.predict(NEW)
        return [*prediction.mean, *prediction.sd]
    prediction = fit.predict({"x": NEW["x"]}, experiment="emulated")
    return [*prediction.mean, *prediction.sd, fit.summary().loc["slope", "mean"]]
