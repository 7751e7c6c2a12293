"""A posterior over polynomials, held as draws that each have their own terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bayes_emul._numerics.arrays import Bools, Floats, Ints, Terms
from bayes_emul._numerics.compiling import in_place
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.basis.polynomials import Basis
from bayes_emul.emulators.members.grouped import GroupedEnsemble, pays_to_group
from bayes_emul.emulators.members.moments import Moments, flat
from bayes_emul.emulators.members.protocol import Member

_BLOCK_VALUES = 1_000_000
_MEAN_POINTS = 600
_MIXTURE_COMPONENTS = 250
_KEPT_VARIANCE = 0.85
"""Each draw is pulled towards the mean and blurred by the variance that this takes away, so
that quantiles and samples are smooth and the moments stay as they are."""


@dataclass(frozen=True, eq=False)
class Ensemble(Member):
    """R draws of the coefficients of `terms` (K, inputs), as the arrays of a CSR matrix.

    `centre` (K,) is the posterior mean. `nuggets` (R,) holds each draw's squared noise scale;
    the noise is Student-t with `noise_dof` degrees of freedom, or Gaussian when that is inf.
    """

    basis: Basis
    terms: Terms
    pointers: Ints
    positions: Ints
    values: Floats
    centre: Floats
    nuggets: Floats
    noise_dof: float

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The draws, (R, K)."""
        shape = (len(self.nuggets), len(self.terms))
        return sparse.csr_array((self.values, self.positions, self.pointers), shape=shape)

    @cached_property
    def nugget(self) -> float:  # type: ignore[override]
        """The variance of a new run about the latent function."""
        return float(self.nuggets.mean() / (1 - 2 / self.noise_dof))

    def mean(self, z: Floats) -> Floats:
        """The posterior mean, (points,)."""
        blocks = np.array_split(z, 1 + len(z) // _MEAN_POINTS)
        return np.concatenate([self.basis.combination(b, self.terms, self.centre) for b in blocks])

    def evaluate(self, z: Floats) -> Floats:
        """Every draw's values, (R, points)."""
        return np.hstack([self.matrix @ columns for columns in self._column_blocks(z)])

    def at(self, z: Floats) -> Moments:
        return self._moments(z, self.basis.columns(flat(z), self.terms))

    def slopes(self, z: Floats, j: int) -> Moments:
        return replace(self._moments(z, self.basis.slopes(flat(z), self.terms, j)), along=j)

    def restricted(self, z: Floats, varying: Bools) -> Callable[[Floats], Moments]:
        if not pays_to_group(self.terms, self.matrix, varying, len(z)):
            return self.at
        parts = self.basis, self.terms, self.matrix, self.centre
        return GroupedEnsemble(*parts, self.nugget, z, varying)

    def sampled_laws(self, z: Floats, draws: np.ndarray) -> tuple[Floats, Floats, float]:
        centres = self.matrix[draws] @ self.basis.columns(z, self.terms)
        return centres, np.sqrt(self.nuggets[draws, None]), self.noise_dof

    def mixture(self, z: Floats, noise: bool) -> Mixture:
        """The predictive law at each point, from evenly spaced draws with the moments of all."""
        kept = slice(None, None, max(1, len(self.nuggets) // _MIXTURE_COMPONENTS))
        nuggets = self.nuggets[kept] * (self.nugget / self.nuggets[kept].mean() if noise else 0.0)
        dof = self.noise_dof if noise else np.inf
        means, scales = [], []
        for mean, apart in self._deviation_blocks(z):
            variance, few = _mean_square(apart), apart[kept] - apart[kept].mean(axis=0)
            present = _mean_square(few)
            explained = np.where(present > 0, _KEPT_VARIANCE * variance, 0.0)
            means.append(mean + few * np.sqrt(explained / np.where(present > 0, present, 1.0)))
            scales.append(np.sqrt((variance - explained + nuggets[:, None]) * (1 - 2 / dof)))
        count = len(nuggets)
        return Mixture(
            np.full(count, 1 / count), np.hstack(means), np.hstack(scales), np.full(count, dof)
        )

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        """Joint draws, (count, points)."""
        chosen, size = self._choose(count, rng), len(self.nuggets)
        mixing = rng.standard_normal((count, size)) * np.sqrt((1 - _KEPT_VARIANCE) / size)
        mixing[np.arange(count), chosen] += np.sqrt(_KEPT_VARIANCE)
        # The draws' own average misses the mean by its Monte Carlo error.
        mixing -= mixing.mean(axis=1, keepdims=True)
        draws = np.hstack([mean + mixing @ apart for mean, apart in self._deviation_blocks(z)])
        if noise:
            gaussian = np.isinf(self.noise_dof)
            errors = (
                rng.standard_normal(draws.shape)
                if gaussian
                else rng.standard_t(self.noise_dof, draws.shape)
            )
            draws += np.sqrt(self.nuggets[chosen])[:, None] * errors
        return draws

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """`count` posterior functions, as one callable from `z` to (count, points)."""
        terms, chosen = self._chosen_draws(count, rng)
        return lambda z: np.hstack([chosen @ columns for columns in self._column_blocks(z, terms)])

    def coefficient_draws(self, count: int, rng: np.random.Generator) -> tuple[Terms, Floats]:
        """The terms in use (K, inputs), and draws of their coefficients (count, K)."""
        terms, chosen = self._chosen_draws(count, rng)
        return terms, chosen.toarray()

    def _choose(self, count: int, rng: np.random.Generator) -> Ints:
        """Draws spread evenly over the chains, in random order."""
        spaced = (rng.permutation(count) + rng.random()) / max(count, 1)
        return (spaced * len(self.nuggets)).astype(np.int64)

    def _chosen_draws(self, count: int, rng: np.random.Generator) -> tuple[Terms, sparse.csr_array]:
        chosen = self.matrix[self._choose(count, rng)]
        used = np.unique(chosen.indices)
        return self.terms[used], chosen[:, used]

    def _column_blocks(self, z: Floats, terms: Terms | None = None) -> Iterator[Floats]:
        """The terms' values, a few points at a time so that they stay in the cache."""
        terms = self.terms if terms is None else terms
        width = int(np.clip(_BLOCK_VALUES // max(len(terms), 1), 64, 1024))
        for start in range(0, max(len(z), 1), width):
            yield self.basis.columns(z[start : start + width], terms)

    def _deviation_blocks(self, z: Floats) -> Iterator[tuple[Floats, Floats]]:
        """The mean, and each draw's deviation from it, a few points at a time."""
        for columns in self._column_blocks(z):
            yield self._deviations(columns)

    def _deviations(self, columns: Floats) -> tuple[Floats, Floats]:
        mean, apart = self.centre @ columns, np.empty((len(self.nuggets), columns.shape[1]))
        matrix = self.matrix
        _fill_deviations(matrix.indptr, matrix.indices, matrix.data, columns, mean, apart)
        return mean, apart

    def _moments(self, z: Floats, columns: Floats) -> Moments:
        (mean, apart), shape = self._deviations(columns), z.shape[:2]
        return Moments(z, mean.reshape(shape), ((1 / len(apart), apart.T.reshape(*shape, -1)),))


@in_place
def _fill_deviations(
    pointers: Ints, positions: Ints, values: Floats, columns: Floats, mean: Floats, out: Floats
) -> None:
    """A CSR matrix times `columns`, less `mean`. Four terms at a time spare most of the stores."""
    for draw in range(len(out)):
        row, k, end = out[draw], pointers[draw], pointers[draw + 1]
        for i in range(len(row)):
            row[i] = -mean[i]
        while k + 4 <= end:
            a, b, c, d = values[k], values[k + 1], values[k + 2], values[k + 3]
            first, second = columns[positions[k]], columns[positions[k + 1]]
            third, fourth = columns[positions[k + 2]], columns[positions[k + 3]]
            for i in range(len(row)):
                row[i] += (a * first[i] + b * second[i]) + (c * third[i] + d * fourth[i])
            k += 4
        for last in range(k, end):
            a, first = values[last], columns[positions[last]]
            for i in range(len(row)):
                row[i] += a * first[i]


def _mean_square(deviations: Floats) -> Floats:
    return np.einsum("rn,rn->n", deviations, deviations) / len(deviations)
