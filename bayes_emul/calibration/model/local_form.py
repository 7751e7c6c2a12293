"""An emulator's law at fixed cells as a polynomial in the parameters, near the posterior.

A posterior is mostly far narrower than the runs, so the mean and the covariance change little
and smoothly over it. Beyond the points that the polynomial was fitted to, the emulator itself is
asked. `inference.refinement` chooses the degree and the reach, and checks them.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.unknowns import Values, batches, take
from bayes_emul.mcmc.samplers.proposal import covariance_root

_LEAST_NUMBERS = 2000
"""An emulator whose law holds fewer numbers than this is as quick as the polynomial."""
_DEGREES, _MOST_TERMS, _MOST_COEFFICIENTS = (1, 2, 3, 4, 6, 9), 130, 2e6
_POINTS_PER_TERM = 3
WIDE_REACH, NARROW_REACH = 12.0, 3.5
"""A polynomial serves within so many sds of the centre, plus the root of the dimension."""


def degrees_for(response: object) -> list[int]:
    """Those that are worth trying, if the `response` can have a local form at all."""
    if not isinstance(response, EmulatorResponse):
        return []
    models = [site.experiment for site in response.sites]
    names = list(response.inputs[0].recodings)
    smooth = not any(models[0].laws[name].discrete or name in models[0].places for name in names)
    plain = response.moves_together and not any(
        each.has_row_noise or each.weights for each in models
    )
    if not (names and smooth and plain) or response.numbers < _LEAST_NUMBERS:
        return []
    most = min(_MOST_TERMS, _MOST_COEFFICIENTS / len(response.centre) ** 2)
    return [degree for degree in _DEGREES if comb(len(names) + degree, degree) <= most]


@dataclass(frozen=True, eq=False)
class LocalLaw:
    """What a likelihood needs of an `EmulatorLaw`."""

    mean: Floats
    white: Floats | None
    covariance: Floats

    def add_covariance(self, out: Floats, other: None = None) -> None:
        """Add that of the emulator's error to (B, m, m)."""
        out += self.covariance

    def add_row_noise(self, out: Floats, other: None = None) -> None:
        """There is none."""


class LocalForm:
    """Of this `degree`, fitted to the exact `response` over a ball about some `draws`."""

    def __init__(
        self, response: EmulatorResponse, draws: Values, degree: int, reach: float
    ) -> None:
        self.response, self.names = response, list(response.inputs[0].recodings)
        table, size = self._table(draws), len(self.names)
        self.draws, self.centre, radius = draws, table.mean(axis=0), reach + np.sqrt(size)
        self.root = radius * covariance_root(np.atleast_2d(np.cov(table.T)))
        self.whitener, self.has_white = np.linalg.inv(self.root).T, bool(response.noise_share.any())
        self.factors = np.array(list(combinations_with_replacement(range(size + 1), degree))).T
        values = self.spread_out(_POINTS_PER_TERM * self.factors.shape[1] + 8, seed=0)
        exact = np.nan_to_num(self._exact(values))
        columns, radii = self._columns(self._table(values))
        # The edge is fitted too, but the centre is where the draws are.
        weights = 1 / (1 + 20 * (radii[:, None] * radius / (NARROW_REACH + np.sqrt(size))) ** 2)
        self.coefficients = np.linalg.pinv(weights * columns) @ (weights * exact)

    def spread_out(self, count: int, seed: int) -> Values:
        """Points at evenly spaced distances from the ball's centre, within the priors."""
        rng = np.random.default_rng(seed)
        ball = rng.standard_normal((count, len(self.names)))
        radii = rng.permutation(np.linspace(0, 1, count)) / np.linalg.norm(ball, axis=1)
        laws = self.response.sites[0].experiment.laws
        ends = np.array([laws[name].support for name in self.names])
        points = np.clip(self.centre + radii[:, None] * ball @ self.root.T, *ends.T)
        others = take(self.draws, np.zeros(count, dtype=np.int64))
        return others | dict(zip(self.names, points.T, strict=True))

    def __call__(self, values: Values) -> LocalLaw:
        table = self._table(values)
        columns, radii = self._columns(table)
        found, size = columns @ self.coefficients, len(self.response.centre)
        if len(far := np.flatnonzero(radii > 1)):
            # Points that differ only in their errors' scales have one law.
            _, first, again = np.unique(table[far], axis=0, return_index=True, return_inverse=True)
            found[far] = self._exact(take(values, far[first]))[again.ravel()]
        white = np.maximum(found[:, size : 2 * size], 0.0) if self.has_white else None
        return LocalLaw(found[:, :size], white, found[:, 2 * size :].reshape(-1, size, size))

    def covers(self, values: Values) -> Bools:
        """(B,) whether the polynomial serves there."""
        return self._columns(self._table(values))[1] <= 1

    def _table(self, values: Values) -> Floats:
        return np.column_stack([values[name] for name in self.names])

    def _columns(self, points: Floats) -> tuple[Floats, Floats]:
        """The monomials (B, terms), and each point's distance in radii of the ball."""
        whitened = (points - self.centre) @ self.whitener
        with_one = np.column_stack([np.ones(len(points)), np.clip(whitened, -2, 2)])
        return with_one[:, self.factors].prod(axis=1), np.linalg.norm(whitened, axis=1)

    def _exact(self, values: Values) -> Floats:
        """(B, any) the mean, the white noise and the covariance, side by side."""
        rows, size = [], len(self.response.centre)
        for law in map(self.response, batches(values, self.response.numbers)):
            covariance = np.zeros((len(law.z), size, size))
            law.add_covariance(covariance)
            white = 0 * law.mean if law.white is None else law.white
            rows.append(np.hstack([law.mean, white, covariance.reshape(len(covariance), -1)]))
        return np.vstack(rows)
