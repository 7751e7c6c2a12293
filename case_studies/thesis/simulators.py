"""The thesis's test functions, and two open ones in place of its proprietary simulators."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.stats

import bayes_emul as be


@dataclass(frozen=True)
class Simulator:
    """A function of its inputs' columns, and their laws."""

    name: str
    function: Callable
    inputs: dict

    def __call__(self, x):
        return self.function(*(np.asarray(x[name]) for name in self.inputs))

    def emulate(self, x, method, seed):
        return be.emulate(x, self(x), inputs=self.inputs, method=method, seed=seed, progress=False)


def park(a, b, c, d):
    root = np.sqrt(a**2 + (b + c**2) * d)
    return (root - a) / 2 + (a + 3 * d) * np.exp(1 + np.sin(c))


def friedman(a, b, c, d, e):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


WAVE = Simulator("wave", lambda x: 5 + 5 * x + np.sin(5 + 5 * x), {"x": (-1, 1)})
TOY = Simulator("toy", lambda a, b: np.exp(-a) * np.tanh(5 * b), dict.fromkeys("ab", (-1, 1)))
PARK = Simulator("Park", park, dict.fromkeys("abcd", (0, 1)))
FRIEDMAN = Simulator("Friedman", friedman, dict.fromkeys("abcde", (0, 1)))
RIPPLE = Simulator(
    "ripple", lambda x: np.exp(-(np.sin(3 * x) ** 2) - x**2), {"x": scipy.stats.norm()}
)


def thesis_processes(y, mean):
    """The thesis's two plug-in emulators, with a tiny fixed nugget."""
    nugget = 1e-7 * float(np.var(y))
    return {
        label: be.GaussianProcess(kernel=kernel, mean=mean, nugget=nugget, widen=False)
        for label, kernel in (("SE GP", "squared_exponential"), ("Matérn GP", "matern52"))
    }
