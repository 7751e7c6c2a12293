"""From the ways that users state a law to a `Distribution`."""

import numbers
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws.joint import JointLaw
from bayes_emul.data.laws.kinds import Distribution, Finite, Named
from bayes_emul.data.laws.tabulation import (
    invalid,
    inverse,
    on_integers,
    quantiles_from_tails,
    tabulate,
)

_CHECK_DRAWS = 20_000
_CHECK_DISTANCE = np.sqrt(np.log(2 / 1e-6) / (2 * _CHECK_DRAWS))
"""By the Dvoretzky-Kiefer-Wolfowitz bound, a right law is further once in a million times."""
_TYPICAL_LEVELS = np.array([1e-9, 1.0 - 1e-9])
_JOINT_KINDS = ("multivariate_normal_frozen", "dirichlet_frozen", "DataFrame")
_REMEDY = "Check its arguments, or give the same law from scipy.stats."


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
    if isinstance(spec, JointLaw) or type(spec).__name__ in _JOINT_KINDS:
        raise DataError(
            f"The law of {name!r} is one of several values. Give it to a tuple of names, as in "
            f"{{({name!r}, ...): law}}."
        )
    library = type(spec).__module__.partition(".")[0]
    if library in ("pytensor", "preliz"):
        law = _checked_by_draws(spec, "PyMC" if library == "pytensor" else "PreliZ", name)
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
        raise invalid(name)
    return law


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
            raise invalid(name)
        spec = spec()
    family = spec.dist
    if np.ndim(spec.median()):
        raise invalid(name)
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
                raise invalid(name)
            return Named(family.name, shapes, loc, scale)
    if hasattr(family, "pmf"):
        return on_integers(spec.pmf, spec.ppf(_TYPICAL_LEVELS), name)
    return tabulate(quantiles_from_tails(spec.ppf, spec.isf), spec.support(), "a custom law", name)


def _from_new_scipy(spec: Any, name: str) -> Distribution:
    if isinstance(spec, type) or np.ndim(spec.median()):
        raise invalid(name)
    kind = type(spec).__name__
    if kind in ("Normal", "StandardNormal"):
        return Named("norm", (), float(spec.mean()), float(spec.standard_deviation()))
    if kind == "Uniform":
        return _uniform((float(spec.a), float(spec.b)), name)
    if any(base.__name__ == "DiscreteDistribution" for base in type(spec).__mro__):
        return on_integers(spec.pmf, spec.icdf(_TYPICAL_LEVELS), name)
    quantiles = quantiles_from_tails(spec.icdf, spec.iccdf)
    return tabulate(quantiles, spec.support(), " ".join(str(spec).split()), name)


def _checked_by_draws(spec: Any, library: str, name: str) -> Distribution:
    """Convert a PyMC or PreliZ law, and refuse it unless it agrees with that library's draws."""
    try:
        with np.errstate(all="ignore"):
            if library == "PyMC":
                from bayes_emul.data.laws.from_pymc import from_pymc, pymc_draws

                draws = pymc_draws(spec, _CHECK_DRAWS, name)
                law = from_pymc(spec, draws, name)
            else:
                draws = _preliz_draws(spec, name)
                law = _from_preliz(spec, draws, name)
            distance = _distance(law, draws)
    except DataError:
        raise
    except Exception as error:  # each family has its own ways to fail
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise DataError(
            f"{library} cannot evaluate the law of {name!r} ({reason}). {_REMEDY}"
        ) from error
    if not distance <= _CHECK_DISTANCE:
        raise DataError(
            f"The law of {name!r}, read as {law.describe()}, disagrees with {library}'s own "
            f"draws from it. {_REMEDY}"
        )
    return law


def _distance(law: Distribution, draws: Floats) -> float:
    """Kolmogorov's distance, allowing for draws that were rounded, even to 0 or infinity."""
    ordered, huge = np.sort(draws), 1e300
    inside = np.clip(ordered, -huge, huge)
    rounding = 1e-12 * np.abs(inside) + 1 / huge
    below = np.arange(len(draws)) / len(draws)
    too_low = below - law.cdf(np.maximum(ordered, inside + rounding))
    too_high = law.cdf(np.minimum(ordered, inside - rounding)) - below
    return float(np.max([too_low, too_high]))


def _preliz_draws(spec: Any, name: str) -> Floats:
    if not spec.is_frozen:
        raise invalid(name)
    draws = np.asarray(spec.rvs(_CHECK_DRAWS, random_state=0), dtype=float)
    if draws.shape != (_CHECK_DRAWS,):
        raise invalid(name)
    return draws


def _from_preliz(spec: Any, draws: Floats, name: str) -> Distribution:
    kind = type(spec).__name__
    if kind == "Normal":
        return Named("norm", (), float(spec.mu), float(spec.sigma))
    if kind == "Uniform":
        return _uniform(tuple(map(float, spec.support)), name)
    # A hurdle states the support of the law that it wraps, which leaves out its atom.
    low, high = 0.0 if kind == "Hurdle" else float(spec.support[0]), float(spec.support[1])
    if spec.kind == "discrete":
        return on_integers(lambda x: np.where((x < low) | (x > high), 0, spec.pdf(x)), draws, name)

    def log_cdf(x: Floats) -> Floats:
        return np.log(np.select([x < low, x >= high], [0.0, 1.0], spec.cdf(np.clip(x, low, high))))

    invert = inverse(log_cdf, draws)
    return tabulate(lambda scores: invert(log_ndtr(scores)), (low, high), kind, name)
