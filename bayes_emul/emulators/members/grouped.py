"""Polynomial draws at fixed settings, where only a few inputs will change."""

import numpy as np
from scipy import sparse

from bayes_emul._numerics.arrays import Bools, Floats, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.emulators.members.moments import Moments

_MOST_NUMBERS = 3e7
_DENSE_ADVANTAGE = 4
"""A dense product, with its dropped directions, beats a sparse one with this much less work."""
_NEGLIGIBLE = 1e-3
"""Directions that together hold this share of the nugget are dropped. That is far below the
Monte Carlo error of the draws' covariance."""


def pays_to_group(terms: Terms, draws: sparse.csr_array, varying: Bools, settings: int) -> bool:
    """Whether a `GroupedEnsemble` fits in memory, and takes less work than the draws do."""
    dense = len(np.unique(terms * varying, axis=0)) * draws.shape[0]
    return dense * settings <= _MOST_NUMBERS and dense <= _DENSE_ADVANTAGE * draws.nnz


class GroupedEnsemble:
    """Terms that agree in the `varying` inputs are summed, once, at the settings `z` (S, inputs).

    That leaves G functions of those inputs, `terms`. They are weighted by `centre` (G, S) in the
    mean, and by `root` (G, S * r) in the covariance's root.
    """

    def __init__(
        self,
        basis: Basis,
        terms: Terms,
        draws: sparse.csr_array,
        centre: Floats,
        nugget: float,
        z: Floats,
        varying: Bools,
    ) -> None:
        self.basis = basis
        self.terms, group = np.unique(terms * varying, axis=0, return_inverse=True)
        group, fixed = group.ravel(), basis.columns(z, terms * ~varying)
        groups, (count, size) = len(self.terms), draws.shape
        self.centre = sparse.csr_array((centre, (group, np.arange(size))), (groups, size)) @ fixed
        entries = draws.tocoo()
        rows = entries.row.astype(np.int64) * groups + group[entries.col]
        sums = sparse.csr_array((entries.data, (rows, entries.col)), (count * groups, size)) @ fixed
        root = (sums.reshape(count, -1) - self.centre.ravel()) / np.sqrt(count)
        root = _leading_rows(root, _NEGLIGIBLE * nugget * len(z))
        self.root = np.ascontiguousarray(root.T).reshape(groups, -1)

    def __call__(self, z: Floats) -> Moments:
        columns = self.basis.columns(z[:, 0], self.terms).T
        root = (columns @ self.root).reshape(*z.shape[:2], -1)
        return Moments(z, columns @ self.centre, ((1.0, root),))


def _leading_rows(root: Floats, negligible: float) -> Floats:
    """A root with fewer rows, whose Gram matrix has lost a trace of at most `negligible`."""
    wide = root.shape[0] <= root.shape[1]
    variances, axes = np.linalg.eigh(root @ root.T if wide else root.T @ root)
    kept = np.cumsum(np.maximum(variances, 0.0)) > negligible
    return axes[:, kept].T @ root if wide else (axes[:, kept] * np.sqrt(variances[kept])).T
