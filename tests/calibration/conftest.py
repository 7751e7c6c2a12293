import warnings

import numpy as np
import pandas as pd
import pytest
from calibration_helpers import GRID, QUICK_CHAOS, curve, decay

import bayes_emul as be


@pytest.fixture(autouse=True)
def findings_are_not_test_warnings():
    with warnings.catch_warnings(action="ignore", category=be.BayesEmulWarning):
        yield


@pytest.fixture(scope="session")
def runs():
    return pd.DataFrame(np.random.default_rng(0).random((24, 3)), columns=["x", "a", "b"])


@pytest.fixture(scope="session")
def emulators(runs):
    """One of each kind, of the function `decay` or of the curve `curve`."""
    y, inputs = decay(**runs).rename("y"), dict.fromkeys(runs, (0.0, 1.0))
    several = pd.DataFrame({"height": y, "mass": 1e3 * (runs.a + runs.x**2 * runs.b)})
    curves = np.vstack([curve(np.array([x]), a, b, GRID) for x, a, b in runs.to_numpy()])
    process = be.GaussianProcess(kernel="matern52")
    choices = {
        "chaos": (y, {"method": QUICK_CHAOS}),
        "process": (y, {"method": process}),
        "polynomial": (y, {"method": be.PolynomialChaos(degree=2)}),
        "probabilistic": (y, {"method": be.ProbabilisticChaos(degree=2)}),
        "stack": (y, {"method": be.Stack([QUICK_CHAOS, process], folds=2)}),
        "log": (y, {"method": process, "transform": "log"}),
        "noisy": (y, {"method": QUICK_CHAOS, "stochastic": True}),
        "several": (several, {"method": be.PolynomialChaos(degree=2)}),
        "noisy several": (several, {"method": be.PolynomialChaos(degree=2), "stochastic": True}),
        "curve": (curves, {"method": process, "coordinate": {"t": GRID}, "components": 2}),
    }
    with warnings.catch_warnings(action="ignore", category=be.BayesEmulWarning):
        return {
            name: be.emulate(
                runs, outputs, inputs=inputs, seed=1, workers=1, **{"transform": None} | settings
            )
            for name, (outputs, settings) in choices.items()
        }
