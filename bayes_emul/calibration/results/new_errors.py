"""The errors of new measurements, about a predicted signal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtri, logsumexp

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.calibration.model.error_laws import count_law, draw_counts
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.field import Cells
from bayes_emul.calibration.model.noise import Noise
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.calibration.statement.error_model import COUNTS, read_sd, read_trials
from bayes_emul.calibration.statement.series import Series
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import changed
from bayes_emul.emulators.results.prediction import MixtureSource

_COUNT_DRAWS, _COUNT_NUMBERS = 8000, 6_000_000

Draw = Callable[[int, np.random.Generator], Floats]


def read_known_errors(model: ExperimentModel, cells: Cells, sd: Any, trials: Any) -> Floats:
    """(points, outputs) a new measurement's known sd or trials, as given or as in the data."""
    shape, observations = (len(cells.design), cells.outputs.size), model.observations
    is_binomial = observations.error == "binomial"
    if trials is not None and not is_binomial:
        raise DataError("trials is for measurements with error='binomial'. Leave it out.")
    if sd is not None and observations.error in ("binomial", "poisson"):
        raise DataError(f"error={observations.error!r} takes no sd. Leave it out.")
    name, given, read = ("trials", trials, read_trials) if is_binomial else ("sd", sd, read_sd)
    if given is not None:
        return read(given, np.zeros(shape), pd.RangeIndex(shape[0]), cells.outputs.names)
    table = getattr(observations, name)
    if observations.cov is not None:
        table = np.sqrt(np.diag(observations.cov)).reshape(observations.y.shape)
    if table is None:
        return np.zeros(shape)
    present = np.ma.masked_array(table, np.isnan(observations.y))
    same_outputs = np.array_equal(cells.outputs.positions, model.outputs.positions)
    for axis in (None, 0) if same_outputs else (None,):
        lowest, highest = (np.ma.filled(end(present, axis), np.nan) for end in (np.min, np.max))
        if np.allclose(lowest, highest, rtol=1e-9, atol=0.0):
            return np.broadcast_to(lowest, shape)
    raise DataError(
        f"The measurements' {name} varies, so a new one's is not known. Give it as {name}=, "
        "or predict kind='reality'."
    )


class NewErrors:
    """The errors of measurements at new `cells`.

    `known` (points, outputs) is their known sd, or their number of trials.
    """

    def __init__(self, model: ExperimentModel, cells: Cells, known: Floats) -> None:
        self.model, self.cells, self.observations = model, cells, model.observations
        self.are_counts, self.shape = self.observations.error in COUNTS, known.shape
        self.trials = known.ravel() if self.observations.error == "binomial" else None
        self.sd = known.ravel() * (self.trials is None)

    def source(
        self, values: Values, means: Floats, variances: Floats, draw: Draw, rng: np.random.Generator
    ) -> MixtureSource:
        """The measurements' law, from the signal's (draws, points, outputs) given each draw."""
        count, dof = len(means), self.observations.dof
        means, variances = means.reshape(count, -1), variances.reshape(count, -1)
        squares = self._squared_scales(values, means)
        if not self.are_counts:
            # Student-t weights at evenly spaced quantiles, so that few draws still give the tails.
            weights = (
                dof / chdtri(dof, (rng.permutation(count) + 0.5) / count) if dof else np.ones(count)
            )
            return MixtureSource(
                Mixture.even(means, np.sqrt(variances + squares * weights[:, None])),
                self.shape,
                draw,
            )
        again = np.tile(
            np.arange(count), max(min(_COUNT_DRAWS, _COUNT_NUMBERS // means.shape[1]) // count, 1)
        )
        signals = rng.normal(means[again], np.sqrt(variances[again]))
        squares = np.broadcast_to(squares, means.shape)[again]
        counts = draw_counts(self.observations.error, signals, squares, self.trials, rng)
        return _CountSource(
            Mixture.even(counts, 0 * counts), self.shape, draw, self, signals, squares
        )

    def added(self, values: Values, signals: Floats, rng: np.random.Generator) -> Floats:
        """Measurements (draws, cells) of these `signals`."""
        model, observations, squares = (
            self.model,
            self.observations,
            self._squared_scales(values, signals),
        )
        if self.are_counts:
            return draw_counts(observations.error, signals, squares, self.trials, rng)
        if observations.dof:
            squares = squares * observations.dof / rng.chisquare(observations.dof, signals.shape)
        noise = Noise(squares, None, np.arange(len(self.cells)))
        if model.noise_length and model.series:
            new = changed(observations, y=np.zeros(self.shape), groups=None)
            series = Series.of(
                new, self.cells.outputs, model.space, self.cells.design, model.series.axis
            )
            assert series is not None
            previous, gaps = series.neighbours(self.cells.setting, self.cells.output)
            noise = Noise.in_series(
                squares, gaps / values[model.noise_length.name][:, None], previous
            )
        return signals + noise.colour(rng.standard_normal(signals.shape))

    def _squared_scales(self, values: Values, signals: Floats) -> Floats:
        sd = self.sd / np.exp(signals) if self.observations.absolute_sd else self.sd
        return sd**2 + self.model.learned_variances(values)[:, self.cells.group]


@dataclass(frozen=True, eq=False)
class _CountSource(MixtureSource):
    """Drawn counts, with the `signals` and the errors' `squares` that they were drawn from."""

    errors: NewErrors
    signals: Floats
    squares: Floats

    def mixtures(self, rows: slice) -> Sequence[Mixture]:
        (own,), cells = (
            super().mixtures(rows),
            slice(rows.start * self.shape[1], rows.stop * self.shape[1]),
        )
        return [_Counts(own.weights, own.means, own.scales, own.dof, self, cells)]


@dataclass(frozen=True, eq=False)
class _Counts(Mixture):
    """Some `cells` of a `source`. Its quantiles are counts, and its density a probability."""

    source: _CountSource
    cells: slice

    def quantiles(self, probabilities: ArrayLike) -> Floats:
        return np.quantile(
            self.means,
            np.atleast_1d(np.asarray(probabilities, dtype=float)),
            axis=0,
            method="inverted_cdf",
        )

    def log_density(self, values: Floats) -> Floats:
        source, errors = self.source, self.source.errors
        trials = None if errors.trials is None else errors.trials[self.cells]
        law = count_law(errors.observations.error, values, values, trials)
        with np.errstate(all="ignore"):
            logs = law.log_density(source.signals[:, self.cells], source.squares[:, self.cells])
        is_count = (
            (values >= 0) & (values % 1 == 0) & (values <= (np.inf if trials is None else trials))
        )
        return np.where(is_count, logsumexp(logs, axis=0) - np.log(len(logs)), -np.inf)
