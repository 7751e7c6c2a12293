"""Predictions from a calibrated model: a Gaussian given each posterior draw, mixed over draws."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.mixture import Mixture
from bayes_emul._numerics.triangular import pivoted_root
from bayes_emul.calibration.algebra import diagonal, factorise, whiten
from bayes_emul.calibration.field import Points
from bayes_emul.calibration.likelihood import Likelihood, Signal
from bayes_emul.calibration.new_points import NewPoints
from bayes_emul.calibration.pointwise import student_weights
from bayes_emul.calibration.unknowns import Values, batches, count_of, take, thinned
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit
from bayes_emul.emulators.results.prediction import MixtureSource, Prediction

KINDS = ("reality", "observation", "simulator", "discrepancy")

_MIXTURE_NUMBERS = 20_000_000
_LEAST_CELLS_AT_ONCE = 64


class Forecast:
    """One `kind` of quantity at `new` points, given posterior draws `values` of one experiment.

    `known` (points, outputs) is a new observation's known error.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        values: Values,
        new: NewPoints,
        kind: str,
        known: Floats | None,
        seed: int,
    ) -> None:
        if kind not in KINDS:
            raise DataError(f"There is no kind {kind!r}. {suggest(str(kind), KINDS)}")
        self.likelihood, self.new, self.kind, self.seed = likelihood, new, kind, seed
        self.shape = (len(new.design), new.grid.size)
        self.linked = likelihood.emulator is not None or likelihood.bias is not None
        self.known = known
        wanted = np.clip(4e4 / likelihood.point_cost, 100, 1000) if self.linked else 4000
        affordable = max(_MIXTURE_NUMBERS // (self.shape[0] * self.shape[1]), 50)
        self.values = thinned(values, int(min(wanted, affordable)))
        self.count = count_of(self.values)

    def prediction(self) -> Prediction:
        """The marginal laws now, and joint draws when they are asked for."""
        rng = np.random.default_rng(self.seed)
        means, variances = np.zeros((2, self.count, *self.shape))
        for settings, outputs in self._pieces():
            for draws, mean, covariance in self._laws(self.values, settings, outputs, rng, False):
                shape = means[draws, settings, outputs].shape
                means[draws, settings, outputs] = mean.reshape(shape)
                if covariance is not None:
                    variances[draws, settings, outputs] = covariance.reshape(shape)
        _check_finite(means)
        if self.kind == "observation":
            variances += self._noise(self.values, means) * self._spread_weights(rng)[:, None, None]
        flat = (self.count, -1)
        mixture = Mixture(
            np.full(self.count, 1 / self.count),
            means.reshape(flat),
            np.sqrt(np.maximum(variances, 0.0)).reshape(flat),
            np.full(self.count, np.inf),
        )
        log = self.likelihood.log and self.kind != "discrepancy"
        return Prediction(MixtureSource(mixture, self.shape, self.draw), self.new.grid.names, log)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws (count, points, outputs)."""
        cells = self.shape[0] * self.shape[1]
        if self.linked:
            check_limit(cells, MAX_CORRELATED_VALUES, "values to draw jointly", "Use fewer points.")
        used = rng.permutation(self.count)[:count]
        values, owner = take(self.values, used), rng.permutation(count) % len(used)
        draws = np.empty((count, cells))
        for batch, means, covariances in self._laws(values, slice(None), slice(None), rng, True):
            for b, mean in enumerate(means):
                rows = np.flatnonzero(owner == batch.start + b)
                draws[rows] = mean
                if covariances is not None:
                    root, _ = pivoted_root(covariances[b], 0.0)
                    draws[rows] += rng.standard_normal((len(rows), root.shape[1])) @ root.T
        shaped = draws.reshape(count, *self.shape)
        if self.kind == "observation":
            variances = self._noise(take(values, owner), shaped)
            variances = variances * student_weights(self.likelihood, shaped.shape, rng)
            shaped += np.sqrt(variances) * rng.standard_normal(shaped.shape)
        return shaped

    def _pieces(self) -> Iterator[tuple[slice, slice]]:
        """Blocks of settings and outputs, about as large as the data, which is cheapest."""
        count, width = self.shape
        cells = (
            max(self.likelihood.field.cells, _LEAST_CELLS_AT_ONCE) if self.linked else count * width
        )
        rows = max(cells // width, 1)
        for first in range(0, count, rows):
            for column in range(0, width, cells):
                yield slice(first, first + rows), slice(column, column + cells)

    def _laws(
        self, values: Values, settings: slice, outputs: slice, rng: np.random.Generator, joint: bool
    ) -> Iterator[tuple[slice, Floats, Floats | None]]:
        """For batches of draws, the mean (B, cells) and the variances, or `joint` covariance."""
        likelihood, added = self.likelihood, self.new.grid.take(outputs)
        grid = likelihood.grid.joined(added)
        points = Points.product(
            self.new.design[settings], likelihood.grid.size + np.arange(added.size)
        )
        layout = likelihood.field.points.joined(points) if self.linked else points
        steady = not (likelihood.inputs or self.new.missing)
        response = likelihood.respond(grid, layout, steady)
        start = 0
        for batch in batches(values, response.numbers + self.linked * 3 * len(layout.setting) ** 2):
            count = count_of(batch)
            points = points._replace(design=self.new.completed(settings, count, rng))
            with np.errstate(all="ignore"):
                if self.linked:
                    both = likelihood.points(batch).joined(points)
                    law = self._condition(
                        batch, likelihood.signal(batch, both, response, grid), joint
                    )
                else:
                    law = response.mean(batch, points) * (self.kind != "discrepancy"), None
            yield slice(start, start + count), *law
            start += count

    def _condition(
        self, values: Values, signal: Signal, joint: bool
    ) -> tuple[Floats, Floats | None]:
        """The new cells, which follow the measured ones in `signal`, given the measurements."""
        likelihood, cells = self.likelihood, self.likelihood.field.cells
        mean = signal.mean[:, cells:] * (self.kind != "discrepancy")
        sources = {"simulator": signal.emulator, "discrepancy": signal.discrepancy}
        present = {
            name: covariance for name, covariance in sources.items() if covariance is not None
        }
        wanted = [c[:, :, cells:] for name, c in present.items() if self.kind in (name, *KINDS[:2])]
        if not wanted:
            return mean, None
        collapsed = likelihood.collapse(values)
        measured = np.add.reduce([c[:, :cells, :cells] for c in present.values()])
        factors = factorise(likelihood.with_noise(measured, collapsed))
        columns = np.add.reduce(wanted)
        across = whiten(factors, columns[:, :cells])
        surprises = whiten(factors, collapsed.mean - signal.mean[:, :cells])
        mean = mean + np.einsum("bmn,bm->bn", across, surprises)
        if joint:
            return mean, columns[:, cells:] - across.mT @ across
        return mean, diagonal(columns[:, cells:]) - np.einsum("bmn,bmn->bn", across, across)

    def _noise(self, values: Values, levels: Floats) -> Floats:
        """(draws, points, outputs) the squared scale of a new measurement's error at `levels`."""
        assert self.known is not None
        likelihood = self.likelihood
        squares = (self.known / np.exp(levels) if likelihood.log else self.known[None]) ** 2
        if likelihood.noise is None:
            return squares
        learned = values[likelihood.noise.name].reshape(len(levels), 1, -1)
        return squares + learned[:, :, self.new.grid.groups] ** 2

    def _spread_weights(self, rng: np.random.Generator) -> Floats:
        """Student-t weights at evenly spaced quantiles, so that few draws still give the tails."""
        dof = self.likelihood.experiment.observations.dof
        if dof is None:
            return np.ones(self.count)
        return dof / chdtri(dof, (rng.permutation(self.count) + 0.5) / self.count)


def _check_finite(means: Floats) -> None:
    failed = ~np.isfinite(means.sum(axis=2))
    if failed.any():
        raise DataError(
            f"The simulator failed at row {failed.any(axis=0).argmax()} of the new inputs, for "
            f"{failed.any(axis=1).mean():.0%} of the posterior draws. Predict where it works."
        )
