"""An emulator member's mean and covariance at the field settings, for a batch of parameters.

Points `z` are (B, S, inputs). Means are (B, S) and covariances (B, S, S), without the nugget.
Each class knows what one point of a batch costs, in rough microseconds and in numbers held.
"""

import numpy as np
from scipy import sparse

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.emulators.members.ensemble import Ensemble
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.protocol import Member

FLOPS_PER_MICROSECOND = 30_000
_MOST_GROUPED_NUMBERS = 3e7
_NEGLIGIBLE = 1e-3
"""Directions of an ensemble that together hold this share of its nugget are dropped. That is
far below the Monte Carlo error of its covariance."""


def factorisation_cost(cells: int) -> float:
    """Rough microseconds for one Gaussian density."""
    return 8 + cells**3 / 3 / FLOPS_PER_MICROSECOND + cells**2 / 500


class ProcessMoments:
    """For a Student-t process."""

    def __init__(self, process: Process, settings: int) -> None:
        self.process = process
        terms, inputs = process.terms.shape
        runs = 0 if process.local is None else len(process.local.points)
        flops = settings * ((runs + terms) ** 2 + 2 * settings * (runs + terms))
        kernel = settings * (runs + settings) * (inputs + 4) * 0.0012 * (runs > 0)
        self.point_cost = flops / FLOPS_PER_MICROSECOND + kernel
        self.call_cost = 70 + runs**2 / 4000
        self.numbers = settings * (2 * runs + 2 * terms + 2 * settings)

    def mean(self, z: Floats) -> Floats:
        return self.process.mean(_flat(z)).reshape(z.shape[:2])

    def moments(self, z: Floats) -> tuple[Floats, Floats]:
        moments = self.process.at(z)
        return moments.mean, moments.covariance()


class EnsembleMoments:
    """For polynomial draws, at settings that may differ within the batch."""

    def __init__(self, ensemble: Ensemble, settings: int) -> None:
        self.ensemble = ensemble
        draws, terms = ensemble.matrix.shape
        flops = settings * (12 * len(ensemble.values) + 60 * terms + 2 * settings * draws)
        self.point_cost = flops / FLOPS_PER_MICROSECOND
        self.call_cost = 40 + ensemble.terms.size / 500 + len(ensemble.values) / 1000
        self.numbers = settings * (terms + 2 * draws + settings)

    def mean(self, z: Floats) -> Floats:
        return self.ensemble.mean(_flat(z)).reshape(z.shape[:2])

    def moments(self, z: Floats) -> tuple[Floats, Floats]:
        ensemble = self.ensemble
        columns = ensemble.basis.columns(_flat(z), ensemble.terms)
        mean = ensemble.centre @ columns
        apart = np.ascontiguousarray((ensemble.matrix @ columns - mean).T)
        covariance = _gram(apart.reshape(*z.shape[:2], -1)) / apart.shape[1]
        return mean.reshape(z.shape[:2]), covariance


class GroupedMoments:
    """For polynomial draws at fixed settings, whose polynomials are evaluated once.

    Terms that share their parameter part are summed. That leaves G functions of the parameters,
    `terms`, weighted by `centre` (G, S) in the mean and `root` (G, S * r) in the covariance's root.
    """

    def __init__(self, ensemble: Ensemble, z: Floats, varying: Bools, compress: bool) -> None:
        self.basis = ensemble.basis
        self.terms, group = np.unique(ensemble.terms * varying, axis=0, return_inverse=True)
        group = group.ravel()
        fixed = ensemble.basis.columns(z, ensemble.terms * ~varying)
        groups, (draws, terms), settings = len(self.terms), ensemble.matrix.shape, len(z)
        centres = sparse.csr_array((ensemble.centre, (group, np.arange(terms))), (groups, terms))
        self.centre = centres @ fixed
        entries = ensemble.matrix.tocoo()
        rows = entries.row.astype(np.int64) * groups + group[entries.col]
        sums = (
            sparse.csr_array((entries.data, (rows, entries.col)), (draws * groups, terms)) @ fixed
        )
        root = (sums.reshape(draws, -1) - self.centre.ravel()) / np.sqrt(draws)
        if compress:
            root = _leading_rows(root, _NEGLIGIBLE * ensemble.nugget * settings)
        self.root = np.ascontiguousarray(root.T).reshape(groups, -1)
        flops = 2 * settings * len(root) * (groups + settings)
        self.point_cost = flops / FLOPS_PER_MICROSECOND + self.terms.size / 1000
        self.call_cost = 25 + self.root.size / 3000
        self.numbers = settings * (len(root) + settings) + groups

    def mean(self, z: Floats) -> Floats:
        return self.basis.columns(z[:, 0], self.terms).T @ self.centre

    def moments(self, z: Floats) -> tuple[Floats, Floats]:
        columns = self.basis.columns(z[:, 0], self.terms).T
        return columns @ self.centre, _gram((columns @ self.root).reshape(*z.shape[:2], -1))


MemberMoments = ProcessMoments | EnsembleMoments | GroupedMoments


def member_moments(
    member: Member, z: Floats, varying: Bools | None, compress: bool
) -> MemberMoments:
    """The cheapest form of a member at settings `z` (S, inputs).

    Only the `varying` inputs will change, and alike for all settings; None promises nothing.
    `compress` pays off when there will be many thousands of evaluations.
    """
    if isinstance(member, Process):
        return ProcessMoments(member, len(z))
    assert isinstance(member, Ensemble)
    if varying is not None and can_group(member, varying, len(z)):
        return GroupedMoments(member, z, varying, compress)
    return EnsembleMoments(member, len(z))


def can_group(ensemble: Ensemble, varying: Bools, settings: int) -> bool:
    """Whether `GroupedMoments` fits in memory, and beats the sparse product."""
    dense = len(np.unique(ensemble.terms * varying, axis=0)) * len(ensemble.nuggets)
    return dense * settings <= _MOST_GROUPED_NUMBERS and dense <= 8 * len(ensemble.values)


def _leading_rows(root: Floats, negligible: float) -> Floats:
    """A root with fewer rows, whose Gram matrix has lost a trace of at most `negligible`."""
    wide = root.shape[0] <= root.shape[1]
    variances, axes = np.linalg.eigh(root @ root.T if wide else root.T @ root)
    kept = np.cumsum(np.maximum(variances, 0.0)) > negligible
    return axes[:, kept].T @ root if wide else (axes[:, kept] * np.sqrt(variances[kept])).T


def _flat(z: Floats) -> Floats:
    return z.reshape(-1, z.shape[2])


def _gram(roots: Floats) -> Floats:
    return roots @ roots.mT
