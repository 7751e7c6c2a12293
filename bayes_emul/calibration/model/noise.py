"""Gaussian errors that are independent, or that each lean on the one before in their series."""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place
from bayes_emul.calibration.model.algebra import diagonal, side_by_side


class Noise(NamedTuple):
    """`error = (1 - fall) * error[previous] + innovation`, for m cells in a batch.

    Attributes:
        variance: (B or 1, m) of each innovation.
        fall: (B or 1, m) one less the correlation with the error before; None if that is 0.
        previous: (m,) the cell before each; itself for the first of a series, whose fall is 1.
    """

    variance: Floats
    fall: Floats | None
    previous: Ints

    @classmethod
    def in_series(cls, variance: Floats, gaps: Floats, previous: Ints) -> Noise:
        """Errors of this `variance`, correlated as `exp(-gaps)` with the one before."""
        fall = -np.expm1(-gaps)
        return cls(variance * fall * (2 - fall), fall, previous)

    @classmethod
    def joined(cls, parts: list[Noise]) -> Noise:
        """Of several experiments, end to end."""
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.previous) for part in parts)])
        falls = [np.ones(part.variance.shape) if part.fall is None else part.fall for part in parts]
        return cls(
            side_by_side([part.variance for part in parts]),
            None if all(part.fall is None for part in parts) else side_by_side(falls),
            np.concatenate(
                [part.previous + start for part, start in zip(parts, starts, strict=False)]
            ),
        )

    def whiten(self, errors: Floats) -> Floats:
        """The standardised innovations of errors (B or 1, m), or of (B or 1, any, m)."""
        return self._weighted(errors, 1 / np.sqrt(self.variance), False)

    def solve(self, errors: Floats) -> Floats:
        """The errors, shaped as for `whiten`, times their precision matrix."""
        return self._weighted(errors, 1 / self.variance, True)

    def colour(self, scores: Floats) -> Floats:
        """The inverse of `whiten`, for (B, m)."""
        errors = np.sqrt(self.variance) * scores
        if self.fall is not None:
            _accumulate(
                errors,
                np.array(np.broadcast_to(1 - self.fall, errors.shape)),
                self._following,
                self.previous,
            )
        return errors

    def precision_blocks(self, cells: Ints) -> Floats:
        """(B or 1, U, s, s) the precision matrix among each row of `cells` (U, s)."""
        own, link = 1 / self.variance, np.zeros((1, len(self.previous)))
        if self.fall is not None:
            link, later = (1 - self.fall) * own, self._later
            own = own + 0 * link
            own[:, self.previous[later]] += ((1 - self.fall) * link)[:, later]
        lower = -link[:, cells, None] * (self.previous[cells][:, :, None] == cells[:, None, :])
        return lower + lower.mT + own[:, cells, None] * np.eye(cells.shape[1])

    def add_to(self, covariances: Floats) -> None:
        """Add the errors' covariance to (B, m, m)."""
        if self.fall is None:
            diagonal(covariances)[:] += self.variance
        else:
            shape = covariances.shape[:2]
            links, variances = (
                np.array(np.broadcast_to(a, shape)) for a in (1 - self.fall, self.variance)
            )
            _add_series(covariances, links, variances, self._following, self.previous)

    @property
    def _later(self) -> Ints:
        return np.flatnonzero(self.previous != np.arange(len(self.previous)))

    @property
    def _following(self) -> Ints:
        following = np.full(len(self.previous), -1)
        following[self.previous[self._later]] = self._later
        return following

    def _weighted(self, errors: Floats, weights: Floats, carried_back: bool) -> Floats:
        """The innovations times `weights`, and if `carried_back` times their map's transpose."""
        rows = errors[:, None] if errors.ndim == 2 else errors
        if self.fall is None:
            out = rows * weights[:, None]
        else:
            out = np.empty((max(len(rows), len(weights), len(self.fall)), *rows.shape[1:]))
            rows, weights, falls = (
                np.require(each, float, ["C", "W"]) for each in (rows, weights, self.fall)
            )
            _fill_innovations(out, rows, weights, falls, self.previous, carried_back)
        return out[:, 0] if errors.ndim == 2 else out


@in_place
def _fill_innovations(
    out: Floats, errors: Floats, weights: Floats, falls: Floats, previous: Ints, carried_back: bool
) -> None:
    for b in range(len(out)):
        weight, fall = weights[b % len(weights)], falls[b % len(falls)]
        for k in range(out.shape[1]):
            error, row = errors[b % len(errors), k], out[b, k]
            for i in range(len(row)):
                before = error[np.uint64(previous[i])]
                row[i] = ((error[i] - before) + fall[i] * before) * weight[i]
            for i in range(len(row) if carried_back else 0):
                j = np.uint64(previous[i])
                innovation = (error[i] - error[j]) + fall[i] * error[j]
                row[j] -= (1 - fall[i]) * innovation * weight[i]


@in_place
def _accumulate(errors: Floats, links: Floats, following: Ints, previous: Ints) -> None:
    for b in range(len(errors)):
        for first in range(len(previous)):
            i = following[first] if previous[first] == first else -1
            while i >= 0:
                errors[b, i] += links[b, i] * errors[b, previous[i]]
                i = following[i]


@in_place
def _add_series(
    out: Floats, links: Floats, variances: Floats, following: Ints, previous: Ints
) -> None:
    for b in range(len(out)):
        for first in range(len(previous)):
            i, variance = first if previous[first] == first else -1, 0.0
            while i >= 0:
                variance = variances[b, i] + links[b, i] ** 2 * variance
                out[b, i, i] += variance
                j, shared = following[i], variance
                while j >= 0 and shared > 1e-17 * variance:
                    shared *= links[b, j]
                    out[b, i, j] += shared
                    out[b, j, i] += shared
                    j = following[j]
                i = following[i]
