"""What `predict` returns: a predictive law at each point, worked out only when asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_emul._numerics.arrays import Floats, read_only
from bayes_emul._numerics.chunking import chunks
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.data.checks import check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.results.transformed import TransformedMixture


class Source(Protocol):
    """A predictive law at n points, for p outputs, on the modelled scale."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of points and of outputs, (n, p)."""

    @property
    def width(self) -> int:
        """About how many numbers `mixtures` holds per point; it sets the size of a chunk."""

    def mean(self, rows: slice) -> Floats:
        """The mean (m, p) at the m points in `rows`."""

    def variance(self, rows: slice) -> Floats:
        """The variance (m, p) at the m points in `rows`."""

    def mixtures(self, rows: slice) -> Sequence[Mixture]:
        """The marginal laws. Each covers the next k outputs, as (m, k) flattened by rows."""

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws, (count, n, p)."""


@dataclass(frozen=True, eq=False)
class MixtureSource:
    """A law that is already worked out, as one mixture over (n, p) flattened by rows.

    `draw(count, rng)` gives joint draws, in any shape that flattens in the same way.
    """

    mixture: Mixture
    shape: tuple[int, int]
    draw: Callable[[int, np.random.Generator], Floats]

    @property
    def width(self) -> int:
        """How many numbers the mixture holds per point."""
        return len(self.mixture.weights) * self.shape[1]

    def mean(self, rows: slice) -> Floats:
        """The mean (m, p) at the m points in `rows`."""
        return self.mixture.mean.reshape(self.shape)[rows]

    def variance(self, rows: slice) -> Floats:
        """The variance (m, p) at the m points in `rows`."""
        return self.mixture.variance.reshape(self.shape)[rows]

    def mixtures(self, rows: slice) -> Sequence[Mixture]:
        """The part of the mixture that lies in `rows`."""
        flat, whole = slice(rows.start * self.shape[1], rows.stop * self.shape[1]), self.mixture
        return [replace(whole, means=whole.means[:, flat], scales=whole.scales[:, flat])]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws, (count, n, p)."""
        return self.draw(count, rng).reshape(count, *self.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """A prediction at n points. Arrays are (n,) for one output and (n, outputs) for several.

    Every result is in the user's units. So is the source, unless a `transform` leads from it.
    """

    source: Source
    names: tuple[str, ...]
    transform: Transform | None = None

    @cached_property
    def mean(self) -> Floats:
        """The predictive mean."""
        if self._transform:
            return self._transformed_moments[0]
        return self._gather(self.source.mean, self.source.shape[1])

    @cached_property
    def sd(self) -> Floats:
        """The predictive standard deviation."""
        if self._transform:
            return self._transformed_moments[1]
        return self._gather(lambda rows: np.sqrt(self.source.variance(rows)), self.source.width)

    @property
    def variance(self) -> Floats:
        """The predictive variance."""
        return read_only(self.sd**2)

    @cached_property
    def median(self) -> Floats:
        """The predictive median."""
        return self.quantile(0.5)

    def quantile(self, probability: ArrayLike) -> Floats:
        """Quantiles; several probabilities add a first axis."""
        levels = np.asarray(probability, dtype=float)
        if levels.ndim > 1 or not np.all((levels > 0) & (levels < 1)):
            raise DataError(f"The probability is {probability!r}. Give numbers between 0 and 1.")
        values = self._each_mixture(lambda law: law.quantiles(levels))
        return values if levels.ndim else values[0]

    def interval(self, probability: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends of the equal-tailed interval."""
        lower, upper = self.quantile(interval_levels(probability))
        return lower, upper

    def sample(self, count: int, seed: int | np.random.Generator | None = None) -> Floats:
        """Draws that are correlated across points and outputs, with `count` as the first axis."""
        check_whole("The number of draws", count, 1)
        draws = self.source.sample(int(count), np.random.default_rng(seed))
        return self._squeeze(self._transform.backward(draws) if self._transform else draws)

    def cdf(self, y: ArrayLike) -> Floats:
        """The probability of a value at or below `y`, which broadcasts against `mean`."""
        return self._each_mixture(lambda law, values: law.cdf(values), y)

    def log_density(self, y: ArrayLike) -> Floats:
        """Each point's own log density at `y`; at a floor or a ceiling, its log probability."""
        return self._each_mixture(lambda law, values: law.log_density(values), y)

    def crps(self, y: ArrayLike) -> Floats:
        """Each point's continuous ranked probability score at `y`; lower is better."""
        return self._each_mixture(lambda law, values: law.crps(values), y)

    def to_frame(self, probability: float = 0.9) -> pd.DataFrame:
        """Columns mean, sd, lower and upper; a row per point, or per point and output."""
        lower, upper = self.interval(probability)
        columns = {"mean": self.mean, "sd": self.sd, "lower": lower, "upper": upper}
        index = pd.RangeIndex(len(self), name="point")
        both = pd.MultiIndex.from_product([index, self.names], names=["point", "output"])
        rows = index if len(self.names) == 1 else both
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index=rows)

    def __len__(self) -> int:
        return self.source.shape[0]

    def __repr__(self) -> str:
        what = self.names[0] if len(self.names) == 1 else f"{len(self.names):,} outputs"
        return f"<Prediction of {what} at {len(self):,} points: .mean, .sd, .interval(), .sample()>"

    @cached_property
    def _transform(self) -> Transform | None:
        """The transform, or None if it would change nothing."""
        transform = self.transform
        return None if transform is None or transform.linear.all() else transform

    @cached_property
    def _transformed_moments(self) -> Floats:
        return self._each_mixture(lambda law: np.stack([law.mean, np.sqrt(law.variance)]))

    def _in_own_units(self, mixture: Mixture, columns: range) -> Mixture | TransformedMixture:
        if self._transform is None or self._transform.linear[columns].all():
            return mixture
        return TransformedMixture(mixture, self._transform.select(columns))

    def _each_mixture(self, function: Callable[..., Floats], y: ArrayLike | None = None) -> Floats:
        """Apply `function(mixture[, values of y])`, whose last axis is the mixture's points."""
        values = None if y is None else self._like_mean(y)

        def apply(rows: slice) -> Floats:
            points, first, blocks = rows.stop - rows.start, 0, []
            for mixture in self.source.mixtures(rows):
                last = first + mixture.means.shape[1] // points
                given = () if values is None else (values[rows, first:last].ravel(),)
                result = function(self._in_own_units(mixture, range(first, last)), *given)
                blocks.append(result.reshape(*result.shape[:-1], points, last - first))
                first = last
            return np.concatenate(blocks, axis=-1)

        return self._gather(apply, self.source.width)

    def _like_mean(self, y: ArrayLike) -> Floats:
        values = np.asarray(y, dtype=float)
        if values.ndim == 1 and self.source.shape[1] == 1:
            values = values[:, None]
        try:
            return np.broadcast_to(values, self.source.shape)
        except ValueError:
            raise DataError(
                f"The values have shape {np.shape(y)}. Give a number, or one for each of the "
                f"{len(self)} points and {len(self.names)} outputs."
            ) from None

    def _gather(self, function: Callable[[slice], Floats], width: int) -> Floats:
        """Join the (..., m, p) results of chunks of points, which bounds the memory in use."""
        first, *rest = chunks(len(self), width)
        block = function(first)
        result = np.empty((*block.shape[:-2], *self.source.shape))
        result[..., first, :] = block
        for rows in rest:
            result[..., rows, :] = function(rows)
        return read_only(self._squeeze(result))

    def _squeeze(self, values: Floats) -> Floats:
        return values[..., 0] if self.source.shape[1] == 1 else values


def interval_levels(probability: float) -> Floats:
    """The two probabilities that bound an equal-tailed interval."""
    if not 0 < probability < 1:
        raise DataError(f"The probability is {probability}. Give one between 0 and 1, as in 0.9.")
    return np.array([1 - probability, 1 + probability]) / 2
