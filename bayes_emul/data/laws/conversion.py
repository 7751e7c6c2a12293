"""From the ways that users state a law to a `Distribution`."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws.kinds import (
    MAX_ATOMS,
    TAIL_PROBABILITY,
    Distribution,
    Finite,
    Named,
    Tabulated,
)
from bayes_emul.data.limits import check_limit

_Function = Callable[[Any], Any]
_SCORES = np.linspace(-7.0, 7.0, 2801)

# The most used laws of PyMC, from the arguments that it keeps.
_PYMC_FAMILIES: dict[str, Callable[..., Named]] = {
    "normal": lambda mean, sd: Named("norm", (), mean, sd),
    "uniform": lambda low, high: Named("uniform", (), low, high - low),
    "lognormal": lambda mu, sigma: Named("lognorm", (sigma,), 0.0, float(np.exp(mu))),
    "halfnormal": lambda loc, sd: Named("halfnorm", (), loc, sd),
    "beta": lambda a, b: Named("beta", (a, b)),
    "gamma": lambda shape, scale: Named("gamma", (shape,), 0.0, scale),
    "exponential": lambda scale: Named("expon", (), 0.0, scale),
    "poisson": lambda rate: Named("poisson", (rate,)),
    "binomial": lambda n, p: Named("binom", (n, p)),
}


def as_distribution(spec: Any, name: str) -> Distribution:
    """Convert a `(low, high)` tuple or a scipy, PreliZ or PyMC law. `name` is for errors."""
    if isinstance(spec, Distribution):
        return spec
    if isinstance(spec, tuple):
        return _uniform(spec, name)
    if isinstance(spec, list | np.ndarray | range):
        values = np.asarray(spec).tolist()
        bounds = tuple(values) if len(values) == 2 else "(low, high)"
        raise DataError(
            f"The law of {name!r} is the list {values}, which could be a range or levels. "
            f"Write {bounds} for a uniform range, or be.Categorical({values}) for levels."
        )
    library = type(spec).__module__.partition(".")[0]
    if library == "pytensor":
        law = _from_pymc(spec, name)
    elif library == "preliz":
        law = _from_preliz(spec, name)
    elif hasattr(spec, "icdf"):
        law = _from_new_scipy(spec, name)
    elif hasattr(spec, "ppf"):
        law = _from_frozen_scipy(spec, name)
    else:
        raise DataError(
            f"The law of {name!r} is {spec!r}, which is not a distribution. Give a (low, high) "
            "tuple, be.Categorical(levels), or a scipy, PreliZ or PyMC .dist() object."
        )
    if not np.isfinite(law.ppf([0.25, 0.75])).all():
        raise _invalid(name)
    return law


def _invalid(name: str) -> DataError:
    return DataError(
        f"The law of {name!r} has missing, invalid or non-scalar arguments. "
        "Give each one as a single number, as in scipy.stats.norm(0, 1)."
    )


def _uniform(bounds: tuple[Any, ...], name: str) -> Named:
    numeric = len(bounds) == 2 and all(isinstance(bound, numbers.Real) for bound in bounds)
    if not (numeric and np.isfinite(bounds).all() and bounds[0] < bounds[1]):
        raise DataError(
            f"The range of {name!r} is {bounds}. Give two finite numbers with the lower first, "
            "or be.Categorical(levels) for levels."
        )
    return Named("uniform", (), float(bounds[0]), float(bounds[1]) - float(bounds[0]))


def _from_frozen_scipy(spec: Any, name: str) -> Distribution:
    import scipy.stats

    if not hasattr(spec, "dist"):
        if spec.numargs or spec is getattr(scipy.stats, str(spec.name), None):
            raise _invalid(name)
        spec = spec()
    family = spec.dist
    if np.ndim(spec.median()):
        raise _invalid(name)
    if hasattr(family, "xk"):
        possible = family.pk > 0
        shift = spec.support()[0] - family.xk[0]
        return Finite(np.array(family.xk[possible] + shift, float), family.pk[possible])
    built_in = type(getattr(scipy.stats, str(family.name), None)) is type(family)
    if built_in:
        shape_names = family.shapes.replace(",", " ").split() if family.shapes else []
        given = dict(zip([*shape_names, "loc", "scale"], spec.args, strict=False)) | spec.kwds
        if all(np.ndim(value) == 0 for value in given.values()):
            shapes = tuple(float(given[shape]) for shape in shape_names)
            loc, scale = float(given.get("loc", 0.0)), float(given.get("scale", 1.0))
            if not scale > 0:
                raise _invalid(name)
            return Named(family.name, shapes, loc, scale)
    if hasattr(family, "pmf"):
        return _on_integers(spec.ppf, spec.pmf, name)
    return _tabulate(spec.ppf, spec.isf, spec.support(), "a custom law", name)


def _from_new_scipy(spec: Any, name: str) -> Distribution:
    if isinstance(spec, type) or np.ndim(spec.median()):
        raise _invalid(name)
    kind = type(spec).__name__
    if kind in ("Normal", "StandardNormal"):
        return Named("norm", (), float(spec.mean()), float(spec.standard_deviation()))
    if kind == "Uniform":
        return _uniform((float(spec.a), float(spec.b)), name)
    if any(base.__name__ == "DiscreteDistribution" for base in type(spec).__mro__):
        return _on_integers(spec.icdf, spec.pmf, name)
    return _tabulate(spec.icdf, spec.iccdf, spec.support(), " ".join(str(spec).split()), name)


def _from_preliz(spec: Any, name: str) -> Distribution:
    if not spec.is_frozen or np.ndim(spec.ppf(0.5)):
        raise _invalid(name)
    kind = type(spec).__name__
    if kind == "Normal":
        return Named("norm", (), float(spec.mean()), float(spec.std()))
    if kind == "Uniform":
        return _uniform(tuple(map(float, spec.support)), name)
    if spec.kind == "discrete":
        return _on_integers(spec.ppf, spec.pdf, name)
    return _tabulate(spec.ppf, lambda q: spec.ppf(1.0 - q), spec.support, kind, name)


def _from_pymc(spec: Any, name: str) -> Distribution:
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    if spec.ndim or spec.owner is None:
        raise _invalid(name)
    op = spec.owner.op
    kind = str(getattr(op, "name", None) or type(op).__name__)
    if any(_is_random(ancestor) for ancestor in _arguments_ancestors(spec)):
        raise DataError(
            f"The law of {name!r} depends on another random variable. Give it fixed numbers."
        )
    if kind in _PYMC_FAMILIES:
        return _PYMC_FAMILIES[kind](*(float(p.eval()) for p in op.dist_params(spec.owner)))
    value = pt.dvector()
    try:
        log_cdf = pytensor.function([value], pm.logcdf(spec, value))
    except NotImplementedError as error:
        raise DataError(
            f"PyMC has no distribution function for the law of {name!r} ({kind}). "
            "Give the same law from scipy.stats or PreliZ."
        ) from error

    def ppf(q: Any) -> Floats:
        return _invert(log_cdf, np.log(np.atleast_1d(q)))

    def isf(q: Any) -> Floats:
        return _invert(log_cdf, np.log1p(-np.atleast_1d(q)))

    if "int" in spec.dtype:
        log_pmf = pytensor.function([value], pm.logp(spec, pt.cast(value, spec.dtype)))
        return _on_integers(lambda q: np.round(ppf(q)), lambda x: np.exp(log_pmf(x)), name)
    return _tabulate(ppf, isf, _support_from_tails(ppf, isf), kind, name)


def _is_random(variable: Any) -> bool:
    return variable.owner is not None and hasattr(variable.owner.op, "dist_params")


def _arguments_ancestors(spec: Any) -> list[Any]:
    """Everything that the arguments of a plain PyMC law are computed from."""
    from pytensor.graph import ancestors

    op = spec.owner.op
    wraps_a_law = hasattr(op, "base_rv_op") or "Censored" in type(op).__name__
    plain = hasattr(op, "dist_params") and not wraps_a_law
    return list(ancestors(op.dist_params(spec.owner))) if plain else []


def _invert(rising: _Function, targets: Floats) -> Floats:
    """Bisection on a scale that is logarithmic for large and for tiny values alike."""
    low, high = np.full(targets.shape, -200.0), np.full(targets.shape, 200.0)
    for _ in range(62):
        middle = 0.5 * (low + high)
        reached = rising(1e-40 * np.sinh(middle)) >= targets
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return 1e-40 * np.sinh(high)


def _support_from_tails(ppf: _Function, isf: _Function) -> tuple[float, float]:
    """A tail whose quantiles have all but stopped moving ends at a bound."""
    tail = np.array([1e-3, 1e-9, 1e-15])
    ends = []
    for quantiles, unbounded in ((ppf(tail), -np.inf), (isf(tail), np.inf)):
        near, far = np.abs(np.diff(quantiles))
        ends.append(float(quantiles[-1]) if far <= 0.1 * near else unbounded)
    return ends[0], ends[1]


def _tabulate(ppf: _Function, isf: _Function, support: Any, label: str, name: str) -> Tabulated:
    tail = ndtr(-np.abs(_SCORES))
    values = np.concatenate([ppf(tail[_SCORES <= 0]), isf(tail[_SCORES > 0])]).astype(float)
    scores, values = _SCORES[np.isfinite(values)], values[np.isfinite(values)]
    # Near a bound, rounding makes neighbouring quantiles equal.
    rising = np.diff(np.maximum.accumulate(values), prepend=-np.inf) > 0
    if rising.sum() < 4:
        raise _invalid(name)
    return Tabulated(scores[rising], values[rising], float(support[0]), float(support[1]), label)


def _on_integers(ppf: _Function, pmf: _Function, name: str) -> Finite:
    low, high = np.asarray(ppf(np.array([TAIL_PROBABILITY, 1.0 - TAIL_PROBABILITY])), dtype=float)
    if not np.isfinite(high - low):
        raise _invalid(name)
    check_limit(int(high - low), MAX_ATOMS, f"values of {name!r}", "Use a continuous law.")
    # One value wider, as the libraries' quantile functions differ at the ends.
    values = np.arange(low - 1.0, high + 2.0)
    probabilities = np.asarray(pmf(values), dtype=float)
    possible = probabilities > 0
    return Finite(values[possible], probabilities[possible] / probabilities[possible].sum())
