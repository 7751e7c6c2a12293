"""Bayesian quadrature: the posterior of a function's expectation, from its values at any points."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_emul.api.emulation import emulate
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.probabilistic_chaos import ProbabilisticChaos
from bayes_emul.emulators.results.prediction import Prediction


@dataclass(frozen=True, eq=False, repr=False)
class Integral:
    """The posterior of an expectation. Values are numbers, or (outputs,) for several outputs."""

    posterior: Prediction

    @property
    def mean(self) -> Any:
        """The estimate."""
        return self.posterior.mean[0]

    @property
    def sd(self) -> Any:
        """Its posterior standard deviation."""
        return self.posterior.sd[0]

    def interval(self, probability: float = 0.9) -> tuple[Any, Any]:
        """The equal-tailed credible interval."""
        lower, upper = self.posterior.interval(probability)
        return lower[0], upper[0]

    def sample(self, count: int, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """Posterior draws, (count,) or (count, outputs)."""
        return self.posterior.sample(count, seed=seed)[:, 0]

    def __repr__(self) -> str:
        return f"Integral(mean={self.mean}, sd={self.sd})"


def bayesian_quadrature(
    x: Any,
    y: Any,
    *,
    inputs: Mapping[str, Any],
    process: GaussianProcess | None = None,
    seed: int | np.random.Generator | None = None,
) -> Integral:
    """The expectation of a function under independent input laws, with its uncertainty.

    Args:
        x: The points at which the function was evaluated, in any form that `emulate` takes.
        y: Its values there; a column for each of several functions.
        inputs: The law of every input, by name.
        process: The Gaussian process that is placed on the function.
        seed: Makes the fit repeatable.

    Example:
        >>> x = np.linspace(0, 1, 12)
        >>> integral = bayesian_quadrature({"t": x}, x**2, inputs={"t": (0, 1)}, seed=1)
        >>> round(float(integral.mean), 4)
        0.3333
    """
    method = ProbabilisticChaos(degree=0, process=process or GaussianProcess())
    emulator = emulate(x, y, inputs=inputs, method=method, seed=seed)
    for names in emulator.inputs.dependent if emulator.inputs.declared.all() else ():
        raise DataError(
            f"{names} have a joint law, and this integral is for independent inputs. "
            "Use emulate(x, y, inputs=inputs).moments()."
        )
    for j in np.flatnonzero(~emulator.inputs.declared):
        name = emulator.inputs.names[j]
        raise DataError(f"The expectation depends on the law of {name!r}. Add it to inputs=.")
    # An expansion of degree 0 is the expectation itself, wherever it is evaluated.
    return Integral(emulator.predict_coded(emulator.x[:1], noise=False))
