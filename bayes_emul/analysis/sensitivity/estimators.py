"""Estimates of the mean, the variance and its shares from one sample of points.

Each estimator gives (draws, parts, q[, q]), with the parts of `Decomposition`. All shares vanish
with an independent input's effect, so small ones have small errors.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.analysis.sensitivity.integration import Values, values_at
from bayes_emul.analysis.sensitivity.sampling import Sample

Shares = Literal["none", "inputs", "pairs", "shapley"]


@dataclass(frozen=True)
class Estimate:
    """What is wanted: which `shares`, and whether of every pair of the q functions."""

    shares: Shares
    crossed: bool

    def product(self, u: Floats, v: Floats) -> Floats:
        """The mean over the points of the product of two sets of values (draws, q, points)."""
        total = u @ v.swapaxes(1, 2) if self.crossed else np.einsum("cqn,cqn->cq", u, v)
        return total / u.shape[-1]

    def moments(self, at_a: Floats, at_b: Floats) -> tuple[Floats, list[Floats]]:
        """The mean (draws, q, 1) of two independent samples' values, and the first two parts."""
        mean = (at_a + at_b).mean(axis=-1, keepdims=True) / 2
        variance = np.mean([self.product(own - mean, own - mean) for own in (at_a, at_b)], axis=0)
        return mean, self.first_parts(mean, variance)

    def first_parts(self, mean: Floats, variance: Floats) -> list[Floats]:
        """A mean (draws, q, 1) and a variance, in one shape."""
        return list(np.broadcast_arrays(mean if self.crossed else mean[..., 0], variance))


def weighted_moments(wanted: Estimate, functions: Values, used: Ints, sample: Sample) -> Floats:
    """The mean and the variance alone, by importance sampling."""
    z, weights = sample.into_tails()
    values = values_at(functions, z[None])[0]
    mean = (values @ weights)[..., None]
    variance = wanted.product(values - mean, (values - mean) * (len(z) * weights))
    return np.stack(wanted.first_parts(mean, variance), axis=1)


def pick_and_freeze(wanted: Estimate, functions: Values, used: Ints, sample: Sample) -> Floats:
    """Sobol's variances of independent inputs, from two samples and their hybrids.

    With D_j the change in f(a) when input j is taken from b, and E_i the reverse, the first-order
    variance is E[f(b) D_j] (Saltelli), the total E[D_j^2] / 2 (Jansen), and a pair's E[E_i D_j].
    """
    a, b, product = sample.a, sample.b, wanted.product

    def changes(base: Floats, other: Floats, varied: Ints) -> tuple[Floats, list[Floats]]:
        values = functions(base, other, varied)
        found = dict(zip(varied, values[1:] - values[0], strict=True))
        unchanged = np.zeros_like(values[0])
        return values[0], [found.get(j, unchanged) for j in range(sample.size)]

    at_a, forward = changes(a, b, used)
    at_b, reverse = changes(b, a, used if wanted.shares == "pairs" else used[:0])
    mean, parts = wanted.moments(at_a, at_b)
    if wanted.shares == "inputs":
        parts += [product(at_b - mean, change) for change in forward]
        parts += [product(change, change) / 2 for change in forward]
    if wanted.shares == "pairs":
        parts += [product(reverse[i], forward[j]) for i, j in combinations(range(sample.size), 2)]
    return np.stack(parts, axis=1)


def by_conditioning(wanted: Estimate, functions: Values, used: Ints, sample: Sample) -> Floats:
    """The same variances of dependent inputs (Kucherenko, Tarantola and Annoni)."""
    at_a, at_b = values_at(functions, np.array([sample.a, sample.b]))
    mean, parts = wanted.moments(at_a, at_b)
    shares = np.zeros((2, sample.size, *parts[1].shape))
    for k, j in enumerate(sample.varied):
        order = sample.starting_with(k)
        without, alone = values_at(functions, sample.given(order, np.arange(2)))
        others = sample.given(order[:, ::-1], np.array([len(sample.varied) - 1]))
        change = values_at(functions, others)[0] - at_a
        shares[0, j] = wanted.product(at_a - mean, alone - without)
        shares[1, j] = wanted.product(change, change) / 2
    return np.stack([*parts, *shares[0], *shares[1]], axis=1)


def along_orders(wanted: Estimate, functions: Values, used: Ints, sample: Sample) -> Floats:
    """Shapley values, from a random order of the inputs at each point (after Goda).

    Half the square of the change in f(a), when only some inputs are kept, estimates the variance
    that those leave. An input's value is the mean fall in that as it joins the ones before it.
    """
    values = values_at(functions, sample.given(sample.order, np.arange(len(sample.varied) + 1)))
    _, parts = wanted.moments(values[-1], values[0])
    changes = values - values[-1]
    shares = np.zeros((sample.size, *parts[1].shape))
    for j, places in zip(sample.varied, np.argsort(sample.order, axis=1).T, strict=True):
        before, after = np.take_along_axis(changes, places + np.arange(2)[:, None, None, None], 0)
        shares[j] = (wanted.product(before, before) - wanted.product(after, after)) / 2
    return np.stack([parts[0], shares.sum(axis=0), *shares], axis=1)
