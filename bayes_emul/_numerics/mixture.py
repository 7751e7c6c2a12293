"""Weighted mixtures of Student-t laws, one mixture per point: the shape of every prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.quantile_solver import solve_quantiles, tabulate


@dataclass(frozen=True, eq=False)
class Mixture:
    """At each of n points, a mixture of C Student-t components.

    Attributes:
        weights: (C,), summing to 1.
        means: (C, n).
        scales: (C, n) Student-t scales, not standard deviations; 0 is a point mass.
        dof: (C,) degrees of freedom; inf is Gaussian.
    """

    weights: Floats
    means: Floats
    scales: Floats
    dof: Floats

    @classmethod
    def gaussian(cls, mean: Floats, variance: Floats) -> Mixture:
        """One Gaussian per point, from (n,) moments."""
        scale = np.sqrt(np.maximum(variance, 0.0))
        return cls(np.ones(1), mean[None, :], scale[None, :], np.full(1, np.inf))

    @classmethod
    def even(cls, means: Floats, sds: Floats) -> Mixture:
        """Gaussians (C, n) of equal weight."""
        return cls(np.full(len(means), 1 / len(means)), means, sds, np.full(len(means), np.inf))

    @classmethod
    def combine(cls, parts: Sequence[Mixture], weights: ArrayLike) -> Mixture:
        """The weighted mixture of several mixtures at the same points."""
        if len(parts) == 1:
            return parts[0]
        shares = np.asarray(weights, dtype=float)
        return cls(
            np.concatenate([w * part.weights for w, part in zip(shares, parts, strict=True)]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.scales for part in parts]),
            np.concatenate([part.dof for part in parts]),
        )

    def affine(self, shift: Floats | float, factor: Floats | float) -> Mixture:
        """The law of `shift + factor * X`; each is a number or (n,)."""
        return replace(self, means=shift + factor * self.means, scales=np.abs(factor) * self.scales)

    def widened(self, spread: float) -> Mixture:
        """The same mean, with every deviation from it multiplied by `spread`."""
        return self if spread == 1 else self.affine((1 - spread) * self.mean, spread)

    @cached_property
    def mean(self) -> Floats:
        """(n,)"""
        return self.weights @ self.means

    @property
    def component_variances(self) -> Floats:
        """(C, n); infinite at two degrees of freedom or fewer."""
        with np.errstate(divide="ignore", invalid="ignore"):
            inflation = np.where(self.dof > 2, 1 / (1 - 2 / self.dof), np.inf)
            return np.where(self.scales > 0, self.scales**2 * inflation[:, None], 0.0)

    @cached_property
    def variance(self) -> Floats:
        """(n,)"""
        return self.weights @ (self.component_variances + (self.means - self.mean) ** 2)

    def cdf(self, values: Floats) -> Floats:
        """(n,) probability of lying at or below each point's value."""
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.nan_to_num((values - self.means) / self.scales, nan=np.inf)
        return self.weights @ student_cdf(scores, self.dof[:, None])

    def log_density(self, values: Floats) -> Floats:
        """(n,) log density at each point's value; point masses contribute nothing."""
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = student_log_density(values - self.means, self.scales, self.dof[:, None])
            parts = np.where(self.scales > 0, parts, -np.inf) + np.log(self.weights)[:, None]
        return special.logsumexp(parts, axis=0)

    def quantiles(self, probabilities: ArrayLike) -> Floats:
        """(P, n) quantiles, for P probabilities strictly between 0 and 1."""
        levels = np.array(probabilities, dtype=float, ndmin=1)
        if len(self.weights) == 1:
            return self.means + _student_quantiles(levels, self.dof[0])[:, None] * self.scales
        distinct, table_of = np.unique(self.dof, return_inverse=True)
        tables, reaches = zip(*(tabulate(float(dof)) for dof in distinct), strict=True)
        return solve_quantiles(
            np.array(self.weights, dtype=float),
            np.array(self.means.T, dtype=float, order="C"),
            np.array(self.scales.T, dtype=float, order="C"),
            table_of.astype(np.int64),
            np.stack(tables),
            np.array(reaches),
            levels,
            special.ndtri(levels),
        )

    def crps(self, values: Floats) -> Floats:
        """(n,) continuous ranked probability score of each point's value."""
        if len(self.weights) > 1 or np.isfinite(self.dof[0]):
            return crps_from_quantiles(self.quantiles, values)
        error, sd = np.abs(values - self.means[0]), self.scales[0]
        score = np.minimum(error, 40 * sd) / np.where(sd > 0, sd, 1.0)
        bulk = np.sqrt(2 / np.pi) * np.exp(-0.5 * score**2) - 1 / np.sqrt(np.pi)
        return np.where(sd > 0, error * special.erf(score / np.sqrt(2)) + sd * bulk, error)


def student_cdf(scores: Floats, dof: Floats) -> Floats:
    """The standard Student-t distribution function; `dof` broadcasts and may be inf."""
    if np.isinf(dof).all():
        return special.ndtr(scores)
    return special.stdtr(np.minimum(dof, _NEARLY_GAUSSIAN), scores)


def student_log_density(errors: Floats, scales: Floats | float, dof: Floats | float) -> Floats:
    """Log density of centred Student-t errors; the arguments broadcast and `dof` may be inf."""
    dof = np.minimum(dof, _NEARLY_GAUSSIAN)
    constant = np.log(special.poch(dof / 2, 0.5)) - 0.5 * np.log(np.pi * dof)
    return constant - np.log(scales) - (dof + 1) / 2 * np.log1p((errors / scales) ** 2 / dof)


def crps_from_quantiles(quantiles: Callable[[Floats], Floats], values: Floats) -> Floats:
    """The CRPS, as twice the pinball loss integrated over all probabilities.

    Quantiles are nearly linear in the normal score of the probability, so a few are solved for
    and the rest interpolated. `values` has the shape of one row of what `quantiles` returns.
    """
    from scipy.interpolate import PchipInterpolator

    solved = np.linspace(-5.0, 5.0, 41)
    curve = PchipInterpolator(solved, quantiles(special.ndtr(solved)) - values, axis=0)
    scores, step = np.linspace(-5.0, 5.0, 401, retstep=True)
    total = np.zeros(np.shape(values))
    for score in scores:
        excess = curve(score)
        total += ((excess > 0) - special.ndtr(score)) * excess * np.exp(-0.5 * score**2)
    return 2 * step / np.sqrt(2 * np.pi) * total


_NEARLY_GAUSSIAN = 1e15


def _student_quantiles(levels: Floats, dof: float) -> Floats:
    return special.ndtri(levels) if np.isinf(dof) else special.stdtrit(dof, levels)
