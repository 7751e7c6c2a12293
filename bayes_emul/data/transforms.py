"""The monotone map between an output's own units and the scale on which it is modelled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Bools, Floats, Ints

_REACH = 7.0  # in sds; the mass beyond is 1e-12
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)
_TINY = np.finfo(float).tiny
_LARGEST_EXPONENT = 300.0  # the square of its exponential is still a number


class _Shape(NamedTuple):
    """An increasing function of `u = (y - origin) / width`, its inverse and its log slope."""

    forward: Callable[[Floats], Floats]
    backward: Callable[[Floats], Floats]
    log_slope: Callable[[Floats], Floats]


def _log(u: Floats) -> Floats:
    return np.log(np.maximum(u, _TINY))


def _exp(values: Floats) -> Floats:
    return np.exp(np.minimum(values, _LARGEST_EXPONENT))


def _sinh(values: Floats) -> Floats:
    return np.sinh(np.clip(values, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


_SHAPES = {
    "log": _Shape(_log, _exp, lambda u: -_log(u)),
    "log_below": _Shape(lambda u: -_log(-u), lambda v: -_exp(-v), lambda u: -_log(-u)),
    "logit": _Shape(lambda u: _log(u) - _log(1 - u), special.expit, lambda u: -_log(u - u * u)),
    "asinh": _Shape(np.arcsinh, _sinh, lambda u: -np.log(np.hypot(1.0, u))),
}


@dataclass(frozen=True, eq=False)
class Transform:
    """For each of p outputs, `y = origin + width * g(modelled)`, held between floor and ceiling.

    Every array is (p,), and the methods take values (..., p).

    Attributes:
        kinds: "none" (y itself), "log" (of the distance above the origin), "log_below" (minus
            that of the distance below it), "logit" (between origin and origin + width) or "asinh"
            (linear within a width of the origin, and logarithmic beyond).
        floors: A modelled value that maps below its floor gives the floor; -inf for none.
        ceilings: Likewise; inf for none.
    """

    kinds: tuple[str, ...]
    origins: Floats
    widths: Floats
    floors: Floats
    ceilings: Floats

    @classmethod
    def named(cls, kind: str | None, size: int, origin: float = 0, width: float = 1) -> Transform:
        """One kind for all the outputs, with no floor or ceiling."""
        numbers = (np.full(size, float(value)) for value in (origin, width, -np.inf, np.inf))
        return cls((kind or "none",) * size, *numbers)

    @classmethod
    def joined(cls, parts: Sequence[Transform]) -> Transform:
        """The outputs of several, in order."""
        arrays = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)[1:])
        return cls(tuple(kind for part in parts for kind in part.kinds), *arrays)

    def select(self, columns: Sequence[int] | Ints) -> Transform:
        """Some of the outputs; one may be repeated."""
        arrays = (getattr(self, field.name)[columns] for field in fields(self)[1:])
        return Transform(tuple(self._kinds[columns].tolist()), *arrays)

    def between(self, floors: Floats, ceilings: Floats) -> Transform:
        """The same, with these floors and ceilings."""
        return replace(self, floors=floors, ceilings=ceilings)

    @cached_property
    def curved(self) -> Bools:
        """Which outputs are modelled on another scale than their own."""
        return self._kinds != "none"

    @cached_property
    def limited(self) -> Bools:
        """Which outputs have a floor or a ceiling."""
        return np.isfinite(self.floors) | np.isfinite(self.ceilings)

    @cached_property
    def linear(self) -> Bools:
        """Which outputs are the modelled values themselves."""
        return ~self.curved & ~self.limited

    def forward(self, y: Floats) -> Floats:
        """To the modelled scale. A value at a floor gives the greatest that maps to it."""
        values = np.array(y, dtype=float)
        for shape, own in self._shapes():
            values[..., own] = shape.forward(self._reduced(values, own))
        return values

    def backward(self, values: Floats) -> Floats:
        """To the outputs' own units."""
        y = np.array(values, dtype=float)
        for shape, own in self._shapes():
            y[..., own] = self.origins[own] + self.widths[own] * shape.backward(y[..., own])
        return np.clip(y, self.floors, self.ceilings, out=y) if self.limited.any() else y

    def log_slope(self, y: Floats) -> Floats:
        """The logarithm of the derivative of `forward`, which turns its densities into y's."""
        slopes = np.zeros(np.shape(y))
        for shape, own in self._shapes():
            slopes[..., own] = shape.log_slope(self._reduced(y, own)) - np.log(self.widths[own])
        return slopes

    def sides(self, y: Floats) -> Floats:
        """-1 for a value at its floor or under it, 1 at its ceiling or over it, and else 0."""
        return 1.0 * (y >= self.ceilings) - (y <= self.floors)

    def moments(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of `backward` of Gaussians with these moments."""
        if set(self.kinds) == {"log"} and not self.limited.any():
            above = self.widths * np.exp(means + variances / 2)
            return self.origins + above, above**2 * np.expm1(variances)
        sds, centre = np.sqrt(variances), self.backward(means)
        ends = self.forward(np.array([self.floors, self.ceilings]))
        with np.errstate(divide="ignore", invalid="ignore"):
            # Under an exponential, the second moment's mass lies two variances from the mean.
            reach = _REACH + 2 * np.minimum(sds, _REACH) * self.curved
            low, high = (
                np.clip(
                    np.where(np.isfinite(limit) & (sds > 0), (end - means) / sds, far),
                    -reach,
                    reach,
                )
                for limit, end, far in zip(
                    (self.floors, self.ceilings), ends, (-np.inf, np.inf), strict=True
                )
            )
        first, second = np.zeros((2, *np.shape(centre)))

        def add(scores: Floats, mass: Floats) -> None:
            apart = self.backward(means + sds * scores) - centre
            first[...] += mass * apart
            second[...] += mass * apart**2

        add(low, special.ndtr(low))
        add(high, special.ndtr(-high))
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            scores = (high + low + (high - low) * node) / 2
            add(scores, weight * (high - low) * np.exp(-0.5 * scores**2) / np.sqrt(8 * np.pi))
        return centre + first, np.maximum(second - first**2, 0.0)

    def describe(self, column: int) -> str:
        """One output's scale, as a formula in y."""
        origin, width = self.origins[column], self.widths[column]
        above = "y" if origin == 0 else f"y {'-' if origin > 0 else '+'} {abs(origin):g}"
        below = "-y" if origin == 0 else f"{origin:g} - y"
        ratio = above if width == 1 else f"{above if origin == 0 else f'({above})'} / {width:g}"
        formulas = {"none": "y", "log": f"log({above})", "log_below": f"-log({below})"}
        return formulas.get(self.kinds[column], f"{self.kinds[column]}({ratio})")

    @cached_property
    def _kinds(self) -> np.ndarray:
        return np.array(self.kinds)

    def _shapes(self) -> Iterator[tuple[_Shape, Bools | slice]]:
        present = set(self.kinds)
        for kind in present - {"none"}:
            yield _SHAPES[kind], self._kinds == kind if len(present) > 1 else slice(None)

    def _reduced(self, y: Floats, own: Bools | slice) -> Floats:
        return (y[..., own] - self.origins[own]) / self.widths[own]
