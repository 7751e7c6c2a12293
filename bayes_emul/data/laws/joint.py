"""Laws of several dependent inputs at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainccinv, betaincinv, ndtr

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.laws.kinds import Distribution, Finite, Named


class JointLaw(ABC):
    """A law of rows of values, one for each of its `margins`, which may add up to a `total`."""

    margins: tuple[Distribution, ...]
    total: float | None = None

    @property
    def dimension(self) -> int:
        """How many scores `from_normal` takes, which is fewer where the values are tied."""
        return len(self.margins)

    @abstractmethod
    def from_normal(self, scores: Floats) -> Floats:
        """Values (..., margins) from independent standard normal scores (..., dimension)."""

    @abstractmethod
    def redrawn(
        self, values: Floats, order: Ints, kept: Ints, scores: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draws (kept, points, margins) given some of each row of `values` (points, margins).

        For each count in `kept`, so many of the row's `order` are held, and the others are drawn
        from their conditional law. All counts share the standard normal `scores`, one for each
        value, so that draws differ only as far as what is held makes them.
        """

    @abstractmethod
    def describe(self) -> str:
        """A short statement of the law, for summaries."""


def held_mask(order: Ints, kept: Ints) -> np.ndarray:
    """(kept, points, margins): which values `JointLaw.redrawn` holds."""
    return np.argsort(order, axis=1) < kept[:, None, None]


def shared_out(values: Floats, held: np.ndarray, total: float) -> Floats:
    """The values that are not held, scaled so that each row adds up to `total`."""
    left = np.maximum(total - np.sum(values * held, axis=-1, keepdims=True), 0.0)
    shares = np.maximum(values, np.finfo(float).tiny) * ~held
    present = np.maximum(shares.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
    return np.where(held, values, shares / present * left)


@dataclass(frozen=True, eq=False)
class Dirichlet(JointLaw):
    """Positive parts that add up to `total`."""

    concentrations: Floats
    total: float = 1.0

    @cached_property
    def margins(self) -> tuple[Distribution, ...]:  # type: ignore[override]
        whole = float(self.concentrations.sum())
        shapes = self.concentrations.tolist()
        return tuple(Named("beta", (own, whole - own), 0.0, self.total) for own in shapes)

    @property
    def dimension(self) -> int:
        return len(self.concentrations) - 1

    def from_normal(self, scores: Floats) -> Floats:
        """Each part in turn takes a beta-distributed share of what the earlier ones left."""
        own, later = self.concentrations[:-1], np.cumsum(self.concentrations[::-1])[-2::-1]
        tails = ndtr(-np.abs(scores))
        shares = np.empty(tails.shape)
        for side, quantile in ((scores <= 0, betaincinv), (~(scores <= 0), betainccinv)):
            quantile(own, later, tails, out=shares, where=side)
        whole = np.ones((*shares.shape[:-1], 1))
        left = np.concatenate([whole, np.cumprod(1 - shares, axis=-1)], axis=-1)
        return self.total * left * np.concatenate([shares, whole], axis=-1)

    def redrawn(
        self, values: Floats, order: Ints, kept: Ints, scores: Floats, rng: np.random.Generator
    ) -> Floats:
        """The proportions among any of the parts are independent of all the others."""
        held = held_mask(order, kept)
        return shared_out(
            np.where(held, values, self.from_normal(scores[:, :-1])), held, self.total
        )

    def describe(self) -> str:
        whole = "" if self.total == 1 else f" adding up to {self.total:g}"
        return f"Dirichlet({', '.join(f'{each:.3g}' for each in self.concentrations)}){whole}"


@dataclass(frozen=True, eq=False)
class Combinations(JointLaw):
    """One of some `rows` (combinations, margins) of levels, with their `probabilities`."""

    rows: Floats
    probabilities: Floats

    @cached_property
    def margins(self) -> tuple[Distribution, ...]:  # type: ignore[override]
        found = (np.unique(column, return_inverse=True) for column in self.rows.T)
        shares = ((levels, np.bincount(of, self.probabilities)) for levels, of in found)
        return tuple(Finite(levels, own.astype(float)) for levels, own in shares)

    @property
    def dimension(self) -> int:
        return 1

    def from_normal(self, scores: Floats) -> Floats:
        return self.rows[np.searchsorted(np.cumsum(self.probabilities)[:-1], ndtr(scores[..., 0]))]

    def redrawn(
        self, values: Floats, order: Ints, kept: Ints, scores: Floats, rng: np.random.Generator
    ) -> Floats:
        quantiles, draws = ndtr(scores[:, :1]), np.empty((len(kept), *values.shape))
        possible = np.ones((len(values), len(self.rows)), bool)
        for count in range(kept.max() + 1):
            if count:
                latest = order[:, count - 1]
                possible &= self.rows.T[latest] == np.take_along_axis(values, latest[:, None], 1)
            totals = np.cumsum(possible * self.probabilities, axis=1)
            draws[kept == count] = self.rows[np.sum(totals < quantiles * totals[:, -1:], axis=1)]
        return draws

    def describe(self) -> str:
        if self.rows.shape[1] > 1:
            return f"the {len(self.rows)} combinations that occur"
        equal = "equally likely" if np.ptp(self.probabilities) == 0 else "as often as they occur"
        return f"its {len(self.rows)} levels, {equal}"
