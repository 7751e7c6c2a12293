"""The law of a PyMC variable. PyMC is imported only by those who already hold one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.compile.mode import Mode
from pytensor.graph import ancestors
from pytensor.tensor.random.op import RandomVariable
from scipy.special import log_ndtr

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws.kinds import Distribution, Named
from bayes_emul.data.laws.tabulation import Function, invalid, inverse, on_integers, tabulate

_MODE = Mode(linker="py", optimizer="fast_run").excluding("fusion", "cxx_only")
"""Each function is called a few hundred times at most, so compiling it would never pay."""

# The most used laws, from the arguments that PyMC keeps.
_FAMILIES: dict[str, Callable[..., Named]] = {
    "normal": lambda mean, sd: Named("norm", (), mean, sd),
    "uniform": lambda low, high: Named("uniform", (), low, high - low),
    "lognormal": lambda mu, sigma: Named("lognorm", (sigma,), 0.0, float(np.exp(mu))),
    "halfnormal": lambda loc, sd: Named("halfnorm", (), loc, sd),
    "beta": lambda a, b: Named("beta", (a, b)),
    "gamma": lambda shape, scale: Named("gamma", (shape,), 0.0, scale),
    "invgamma": lambda shape, scale: Named("invgamma", (shape,), 0.0, scale),
    "exponential": lambda scale: Named("expon", (), 0.0, scale),
    "skewnormal": lambda mu, sigma, alpha: Named("skewnorm", (alpha,), mu, sigma),
    "wald": lambda mu, lam, shift: Named("invgauss", (mu / lam,), shift, lam),
    "poisson": lambda rate: Named("poisson", (rate,)),
    "binomial": lambda n, p: Named("binom", (n, p)),
}


def pymc_draws(variable: Any, count: int, name: str) -> Floats:
    """PyMC's own draws, once it is clear that the variable is one number with fixed arguments."""
    if variable.ndim or variable.owner is None:
        raise invalid(name)
    if not _has_fixed_arguments(variable):
        raise DataError(
            f"The law of {name!r} depends on another random variable. Give it fixed numbers."
        )
    if _is_random(variable):
        variable, count = change_dist_size(variable, count), 1
    return np.asarray(pm.draw(variable, count, random_seed=0, mode=_MODE), dtype=float)


def from_pymc(variable: Any, draws: Floats, name: str) -> Distribution:
    """The law, which `draws` help to locate."""
    op = variable.owner.op
    kind = str(getattr(op, "name", None) or type(op).__name__)
    if kind in _FAMILIES:
        arguments = op.dist_params(variable.owner)
        return _FAMILIES[kind](*(float(each.eval(mode=_MODE)) for each in arguments))
    value = pt.dvector()
    if not variable.dtype.startswith("float"):
        pmf = pt.exp(pm.logp(variable, pt.cast(value, "int64")))
        return on_integers(pytensor.function([value], pmf, mode=_MODE), draws, name)
    invert = inverse(pytensor.function([value], _log_cdf(variable, value), mode=_MODE), draws)
    return tabulate(lambda scores: invert(log_ndtr(scores)), _support(invert), kind, name)


def _is_random(variable: Any) -> bool:
    op = getattr(variable.owner, "op", None)
    return isinstance(op, RandomVariable | pm.SymbolicRandomVariable)


def _components(variable: Any) -> list[Any]:
    """The laws that a variable censors, mixes or transforms, as opposed to its arguments."""
    kind, inputs = type(variable.owner.op).__name__, variable.owner.inputs
    if not _is_random(variable):
        return [each for each in inputs if any(map(_is_random, ancestors([each])))][:1]
    if "Censored" in kind:
        return inputs[:1]
    return inputs[2:] if "Mixture" in kind or "Hurdle" in kind else []


def _has_fixed_arguments(variable: Any) -> bool:
    components = _components(variable)
    arguments = [each for each in variable.owner.inputs if each not in components]
    fixed = not any(map(_is_random, ancestors(arguments)))
    return fixed and all(map(_has_fixed_arguments, components))


def _log_cdf(variable: Any, value: Any) -> Any:
    """PyMC's own, or for two common priors that lack one, that of the law behind them."""
    op, inputs = variable.owner.op, variable.owner.inputs
    if "Hurdle" in type(op).__name__:
        weights, _, positive = inputs[1:]
        return pt.log(weights[0] * (value >= 0) + weights[1] * pt.exp(pm.logcdf(positive, value)))
    if "HalfStudentT" in type(op).__name__:
        nu, sigma = op.dist_params(variable.owner)
        beyond = pm.logcdf(pm.StudentT.dist(nu, sigma=sigma), -value)
        return pt.switch(value > 0, pt.log1p(-2 * pt.exp(beyond)), -np.inf)
    return pm.logcdf(variable, value)


def _support(invert: Function) -> tuple[float, float]:
    """A tail whose quantiles have all but stopped moving ends at a bound.

    Where the distribution function merely rounds to 0 or 1 there is none, except that a law
    with no probability below 0 ends there.
    """
    tails = np.array([1e-3, 1e-9, 1e-15])
    lower = invert(np.append(np.log(tails), -np.finfo(float).max))
    upper = invert(np.append(np.log1p(-tails), 0.0))
    ends = []
    for quantiles, open_end in ((lower, 0.0 if lower[-1] >= 0 else -np.inf), (upper, np.inf)):
        near, far = np.abs(np.diff(quantiles[:3]))
        bound = quantiles[-1] if np.isfinite(quantiles[-1]) else quantiles[-2]
        ends.append(float(bound) if far <= 0.1 * near else open_end)
    return ends[0], ends[1]
