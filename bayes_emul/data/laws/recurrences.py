"""The orthonormal polynomials of one law, as three-term recurrences.

With `z` the standardised input, the polynomials follow
`scales[p] psi[p+1] = (z - shifts[p]) psi[p] - scales[p-1] psi[p-1]`, from `psi[0] = 1`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.laws import Categorical, Distribution, Named

RADIANS = np.pi / np.sqrt(3.0)
"""The angle in one unit of a periodic input's `z`, whose period is that of a uniform law's."""

_Monic = tuple[Floats, Floats]
"""The monic recurrence's diagonal at degrees 0, 1, ... and its off-diagonal at 1, 2, ..."""


@dataclass(frozen=True)
class Standardisation:
    """How an input becomes `z`: by its mean and sd, or as a normal score when `to_normal`."""

    centre: float
    width: float
    to_normal: bool = False


@functools.lru_cache(maxsize=4096)
def standardisation(law: Distribution) -> Standardisation:
    """The map that gives `law` mean 0 and variance 1. Categories keep their codes."""
    if isinstance(law, Categorical):
        return Standardisation(0.0, 1.0)
    if law.period is not None:
        return Standardisation(sum(law.support) / 2, law.period / np.sqrt(12.0))
    if isinstance(law, Named) and law.family in _ASKEY:
        diagonal, off_diagonal = _ASKEY[law.family](np.arange(1.0), *law.shapes)
        sd = float(np.sqrt(off_diagonal[0])) or 1.0
        return Standardisation(law.loc + law.scale * float(diagonal[0]), law.scale * sd)
    if _heavy_tailed(law):
        return Standardisation(0.0, 1.0, to_normal=True)
    values, probabilities = law.nodes()
    mean = float(probabilities @ values)
    return Standardisation(mean, float(np.sqrt(probabilities @ (values - mean) ** 2)) or 1.0)


def _heavy_tailed(law: Distribution) -> bool:
    """Whether a tail is heavier than exponential, so that the law's polynomials are incomplete.

    In an exponential tail, quantiles grow as the square of the normal score. A law with an atom
    has no normal score to stand in for it.
    """
    if law.discrete or law.mixed or np.isfinite(law.support).all():
        return False
    if isinstance(law, Named) and law.family == "lognorm":
        return True
    scores = np.array([4.0, 5.5, 7.0])
    exponential = np.diff(scores**2)
    for sign, end in zip((-1.0, 1.0), law.support, strict=True):
        near, far = np.abs(np.diff(law.from_normal(sign * scores)))
        if np.isinf(end) and not far / near < 1.05 * exponential[1] / exponential[0]:
            return True
    return False


def recurrence(law: Distribution, degree: int) -> tuple[Floats, Floats]:
    """`shifts` and `scales` up to `degree`, or fewer where a finite support caps the degree."""
    form = standardisation(law)
    if form.to_normal:
        return recurrence(Named("norm"), degree)
    if law.discrete:
        degree = min(degree, len(law.nodes()[0]) - 1)
    if isinstance(law, Named) and law.family in _ASKEY:
        diagonal, off_diagonal = _ASKEY[law.family](np.arange(float(degree)), *law.shapes)
        shifts = (law.loc - form.centre + law.scale * diagonal) / form.width
        return shifts, law.scale * np.sqrt(off_diagonal) / form.width
    values, probabilities = law.nodes()
    return _lanczos((values - form.centre) / form.width, probabilities, degree)


def _lanczos(nodes: Floats, weights: Floats, degree: int) -> tuple[Floats, Floats]:
    """The Stieltjes procedure on a discretised law, re-orthogonalised at every step."""
    vectors = np.empty((degree + 1, len(nodes)))
    vectors[0] = np.sqrt(weights)
    shifts, scales = np.empty(degree), np.empty(degree)
    for p in range(degree):
        following = nodes * vectors[p]
        shifts[p] = following @ vectors[p]
        for _ in range(2):
            following -= (vectors[: p + 1] @ following) @ vectors[: p + 1]
        scales[p] = np.linalg.norm(following)
        vectors[p + 1] = following / scales[p]
    return shifts, scales


def contrasts(law: Categorical) -> Floats:
    """Orthonormal functions of the levels, (index, code). Index 0 is the constant."""
    root = np.sqrt(law.probabilities)
    # The reflection that swaps the first axis with `root` treats all other levels alike.
    mirror = root + np.eye(len(root))[0]
    reflection = np.outer(mirror, mirror) / mirror[0] - np.eye(len(root))
    return reflection / root


def _hermite(p: Floats) -> _Monic:
    return np.zeros_like(p), p + 1


def _legendre(p: Floats) -> _Monic:
    return np.full_like(p, 0.5), 0.25 * (p + 1) ** 2 / (4 * (p + 1) ** 2 - 1)


def _laguerre(p: Floats, shape: float = 1.0) -> _Monic:
    return 2 * p + shape, (p + 1) * (p + shape)


def _birth_and_death(
    up: Callable[[Floats], Floats], down: Callable[[Floats], Floats], p: Floats
) -> _Monic:
    """Families whose recurrence comes from the rates of a birth-and-death chain."""
    return up(p) + down(p), up(p) * down(p + 1)


def _ratio(numerator: Floats, denominator: Floats, at_zero: float) -> Floats:
    """A quotient whose removable 0/0, met at low degrees for special shapes, is `at_zero`."""
    safe = denominator != 0
    return np.where(safe, numerator / np.where(safe, denominator, 1.0), at_zero)


def _jacobi(p: Floats, a: float, b: float) -> _Monic:
    def up(n: Floats) -> Floats:
        return (n + a) * _ratio(n + a + b - 1, 2 * n + a + b - 1, 1.0) / (2 * n + a + b)

    def down(n: Floats) -> Floats:
        return _ratio(n * (n + b - 1), (2 * n + a + b - 2) * (2 * n + a + b - 1), 0.0)

    return _birth_and_death(up, down, p)


def _charlier(p: Floats, rate: float) -> _Monic:
    return p + rate, rate * (p + 1)


def _krawtchouk(p: Floats, trials: float, chance: float) -> _Monic:
    return _birth_and_death(lambda n: chance * (trials - n), lambda n: (1 - chance) * n, p)


def _meixner(p: Floats, successes: float, chance: float) -> _Monic:
    return _birth_and_death(
        lambda n: (1 - chance) * (n + successes) / chance, lambda n: n / chance, p
    )


def _hahn(p: Floats, population: float, marked: float, drawn: float) -> _Monic:
    def up(n: Floats) -> Floats:
        rate = (population + 1 - n) * (marked - n) * (drawn - n)
        return _ratio(rate, (population + 1 - 2 * n) * (population - 2 * n), 0.0)

    def down(n: Floats) -> Floats:
        rate = n * (population + 1 - marked - n) * (population + 1 - drawn - n)
        return _ratio(rate, (population + 2 - 2 * n) * (population + 1 - 2 * n), 0.0)

    return _birth_and_death(up, down, p)


_ASKEY: dict[str, Callable[..., _Monic]] = {
    "norm": _hermite,
    "uniform": _legendre,
    "gamma": _laguerre,
    "expon": _laguerre,
    "beta": _jacobi,
    "poisson": _charlier,
    "binom": _krawtchouk,
    "nbinom": _meixner,
    "hypergeom": _hahn,
}
