"""Runs on which a method can be fitted directly, with the outputs left as they are."""

import numpy as np
import pandas as pd

from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.mcmc.running.execution import Execution

STANDARD = (-np.sqrt(3), np.sqrt(3))
"""A range on which standardising changes nothing."""


def make_runs(x, y, laws, stochastic=False):
    frame = x if isinstance(x, pd.DataFrame) else pd.DataFrame(x, columns=list(laws))
    inputs = InputSpace.from_runs(frame, laws)
    z = inputs.standardise(inputs.encode(frame))
    return Runs(inputs, z, np.asarray(y, dtype=float), 1.0, np.arange(len(z)), stochastic)


def standard_runs(function, count, size, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.uniform(*STANDARD, (count, size))
    y = function(*z.T) + noise * rng.standard_normal(count)
    return make_runs(z, y, {f"x{j + 1}": STANDARD for j in range(size)}, noise > 0)


def fit(method, runs, seed=0):
    return method.fit(runs, Execution.create(seed))
