"""The measurements given a batch of unknowns: their density, and what they leave of the signal."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.algebra import invert, log_volumes, roots, times, whiten
from bayes_emul.calibration.model.experiment import ExperimentModel, Measured
from bayes_emul.calibration.model.field import LOG_TWO_PI
from bayes_emul.calibration.model.signal import SignalLaw


@dataclass(frozen=True, eq=False)
class Fit(ABC):
    """Of m cells, whose signal has the `mean` (B, m) and the simulator's `white` noise."""

    mean: Floats
    white: Floats | None

    @property
    @abstractmethod
    def log_likelihood(self) -> Floats:
        """(B,) on the link's scale; NaN where the simulator failed."""

    @property
    @abstractmethod
    def residuals(self) -> Floats:
        """(B, any) standardised, so that their slopes give the likelihood's curvature."""

    @abstractmethod
    def left_out(self, cells: Ints) -> Floats:
        """(B, U) the log density of each row of `cells` (U, s), given all other cells."""

    def draw(self, parts: tuple[str, ...], rng: np.random.Generator) -> Floats:
        """(B, m) a draw of the simulator plus these latent `parts`, given the measurements."""
        return self.mean

    def spread(self, deviations: Floats) -> Floats:
        """(B, m) from deviations at the cells that the latent parts were worked out for."""
        return deviations


@dataclass(frozen=True, eq=False)
class IndependentFit(Fit):
    """Values that have nothing in common but the unknowns, under their own law."""

    model: ExperimentModel
    variance: Floats

    @cached_property
    def by_value(self) -> Floats:
        """(B, N) the log densities."""
        return self.model.law.log_density(self.model.field.per_value(self.mean), self.variance)

    @property
    def log_likelihood(self) -> Floats:
        return self.by_value.sum(axis=1)

    @property
    def residuals(self) -> Floats:
        return self.model.law.residuals(self.model.field.per_value(self.mean), self.variance)

    def left_out(self, cells: Ints) -> Floats:
        return self.model.field.per_cell(self.by_value)[:, cells].sum(axis=2)


@dataclass(frozen=True, eq=False)
class SeriesFit(Fit):
    """Gaussian values whose only covariance C is that of their noise. Subclasses add to C."""

    measured: Measured

    @property
    def errors(self) -> Floats:
        """(B, m) the measurements less the mean."""
        return self.measured.y - self.mean

    @property
    def log_volume(self) -> Floats:
        """(B or 1,) half the log determinant of C."""
        return 0.5 * np.log(self.measured.noise.variance).sum(axis=1)

    @cached_property
    def pulls(self) -> Floats:
        """(B, m) the inverse of C times the errors."""
        return self.measured.noise.solve(self.errors)

    def precision_blocks(self, cells: Ints) -> Floats:
        """(B or 1, U, s, s) the inverse of C among each row of `cells` (U, s)."""
        return self.measured.noise.precision_blocks(cells)

    @property
    def residuals(self) -> Floats:
        return self.measured.noise.whiten(self.errors)

    @property
    def squares(self) -> Floats:
        """(B,) the errors' squared length under C."""
        residuals = self.residuals
        return np.einsum("bm,bm->b", residuals, residuals)

    @property
    def log_likelihood(self) -> Floats:
        scatter, size = self.measured.scatter.sum(axis=1), self.mean.shape[1]
        return scatter - self.log_volume - 0.5 * (self.squares + size * LOG_TWO_PI)

    def left_out(self, cells: Ints) -> Floats:
        """Given the rest, a block's error is N(0, P^-1) at P^-1 a, with P its block of C^-1."""
        blocks, own = self.precision_blocks(cells), self.pulls[:, cells]
        squares = np.sum(own * np.linalg.solve(blocks, own[..., None])[..., 0], axis=-1)
        gaussian = 0.5 * (np.linalg.slogdet(blocks)[1] - squares - cells.shape[1] * LOG_TWO_PI)
        return gaussian + self.measured.scatter[:, cells].sum(axis=2)


@dataclass(frozen=True, eq=False)
class SignalFit(SeriesFit):
    """C also holds the covariance of the signal, whose `law` is at the cells themselves.

    `factor` is that of C, and `surprises` are the errors whitened by it.
    """

    law: SignalLaw
    factor: Floats
    surprises: Floats

    @property
    def log_volume(self) -> Floats:
        return log_volumes(self.factor)

    @property
    def residuals(self) -> Floats:
        return self.surprises

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the matrix that `factor` is of."""
        return invert(self.factor)

    @cached_property
    def pulls(self) -> Floats:
        return times(self.precision, self.errors)

    def precision_blocks(self, cells: Ints) -> Floats:
        return self.precision[:, cells[:, :, None], cells[:, None, :]]

    def conditional(self, across: Floats) -> tuple[Floats, Floats]:
        """For others whose covariance with `law` is `across` (B, n, k): their mean's shift, and
        a root (B, n, k) of the covariance that the measurements take from them."""
        explained = whiten(self.factor, across)
        return np.einsum("bnk,bn->bk", explained, self.surprises), explained

    def draw(self, parts: tuple[str, ...], rng: np.random.Generator) -> Floats:
        covariance = self.law.covariance(parts)
        shift, explained = self.conditional(covariance)
        return self.mean + self.spread(shift + deviate(covariance - explained.mT @ explained, rng))


def deviate(covariances: Floats, rng: np.random.Generator) -> Floats:
    """A centred Gaussian draw (B, m) for each covariance."""
    root = roots(covariances)
    return times(root, rng.standard_normal((len(root), root.shape[2])))
