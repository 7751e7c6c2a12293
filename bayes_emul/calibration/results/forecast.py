"""Predictions from a calibrated model: a Gaussian given each posterior draw, mixed over draws."""

from collections.abc import Iterator

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.mixture import Mixture
from bayes_emul._numerics.triangular import pivoted_root
from bayes_emul.calibration.model.algebra import diagonal
from bayes_emul.calibration.model.experiment import ExperimentModel, Site
from bayes_emul.calibration.model.field import Cells
from bayes_emul.calibration.model.fits import SignalFit
from bayes_emul.calibration.model.function_response import FunctionResponse
from bayes_emul.calibration.model.likelihood import Likelihood
from bayes_emul.calibration.model.signal import DISCREPANCY, REALITY, ROW_NOISE, Signal, SignalLaw
from bayes_emul.calibration.model.unknowns import (
    Values,
    batch_size,
    batches,
    count_of,
    take,
    thinned,
)
from bayes_emul.calibration.results.many_points import interpolated
from bayes_emul.calibration.results.new_errors import NewErrors
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.statement.error_model import LINKS
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_CORRELATED_VALUES, check_limit
from bayes_emul.data.transforms import Transform
from bayes_emul.emulators.results.prediction import MixtureSource, Prediction
from bayes_emul.mcmc.running.execution import single_threaded_blas
from bayes_emul.mcmc.running.progress import progress_bar

KINDS = ("reality", "observation", "simulator", "discrepancy")

_MIXTURE_NUMBERS, _WORK_NUMBERS = 6_000_000, 50_000_000
"""What the mixture may hold, and about how many numbers may pass through its making."""
_FEWEST_DRAWS = 60
_CHUNK_SETTINGS, _CHUNK_CELLS = 256, 4000


class Forecast:
    """One `kind` of quantity at new `cells` of an experiment, given posterior draws `values`.

    `known` (points, outputs) is a new observation's known error.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        model: ExperimentModel,
        values: Values,
        cells: Cells,
        kind: str,
        known: Floats | None,
        seed: int,
    ) -> None:
        if kind not in KINDS:
            raise DataError(f"There is no kind {kind!r}. {suggest(str(kind), KINDS)}")
        self.model, self.cells, self.kind, self.seed = model, cells, kind, seed
        self.shape = (len(cells.design), cells.outputs.size)
        self.errors = None if known is None else NewErrors(model, cells, known)
        self.parts = (kind,) if kind in REALITY else REALITY
        # What only the emulator is unsure of stays on its scale, and so within its bounds.
        alone = kind == "simulator" or (kind == "reality" and not model.discrepancy)
        self.is_modelled = bool(model.emulator and alone and not model.experiment.is_noisy)
        self.is_latent = bool(model.emulator or model.discrepancy)
        self.likelihood, wanted = likelihood, 4000
        if self.is_latent:
            self.likelihood = likelihood.for_prediction()
            work = self.likelihood.numbers + len(cells.design) * self._signal(np.arange(1)).numbers
            wanted = min(_WORK_NUMBERS // work, 1000)
        self.values = thinned(
            values, max(min(wanted, _MIXTURE_NUMBERS // len(cells)), _FEWEST_DRAWS)
        )
        self.count = count_of(self.values)
        rng, size = np.random.default_rng([seed, 1]), (self.count, len(cells.design))
        uncertain = model.observations.uncertain
        self.drawn = {model.inputs[n].name: uncertain[n].sample(size, rng) for n in cells.sampled}

    @classmethod
    def of(
        cls,
        posterior: SampledPosterior,
        model: ExperimentModel,
        cells: Cells,
        kind: str,
        known: Floats | None = None,
    ) -> Forecast:
        """From all of a posterior's draws."""
        likelihood = posterior.model.likelihood_of(model)
        return cls(likelihood, model, posterior.values, cells, kind, known, posterior.seed)

    @np.errstate(all="ignore")
    def prediction(self) -> Prediction:
        """The marginal laws now, and joint draws when they are asked for."""
        cells, rng = self.cells, np.random.default_rng(self.seed)
        with single_threaded_blas():
            means, variances = np.zeros((2, self.count, *self.shape))
            if self.is_latent:
                is_smooth = not (cells.given or cells.sampled or self.model.space.categorical.any())
                means, variances = interpolated(self._marginals, cells.design, is_smooth)
            means = means + self._function(np.arange(self.count)).reshape(means.shape)
        _check_finite(means)
        flat = (self.count, -1)
        if self.errors is None:
            mixture = Mixture.even(means.reshape(flat), np.sqrt(variances).reshape(flat))
            source = MixtureSource(mixture, self.shape, self.draw)
        else:
            source = self.errors.source(self.values, means, variances, self.draw, rng)
        return Prediction(source, cells.outputs.names, transform=self._transform())

    @np.errstate(all="ignore")
    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws (count, points, outputs), before any transform."""
        size = len(self.cells)
        if self.is_latent:
            check_limit(size, MAX_CORRELATED_VALUES, "values to draw jointly", "Use fewer points.")
        used = rng.permutation(self.count)[:count]
        owner = rng.permutation(count) % len(used)
        draws = self._function(used)[owner]
        signal = self._signal(np.arange(self.shape[0])) if self.is_latent else None
        for rows, fit in self._fits(used, signal.numbers + 3 * size**2) if signal else ():
            assert signal is not None
            law, mean, explained = self._conditional(fit, signal, used[rows])
            covariances = law.covariance((*self.parts, ROW_NOISE) if self.errors else self.parts)
            covariances -= explained.mT @ explained
            if self.errors and law.white is not None:
                diagonal(covariances)[:] += law.white
            for b, covariance in enumerate(covariances):
                own, root = owner == rows.start + b, pivoted_root(covariance, 0.0)[0]
                draws[own] += mean[b] + rng.standard_normal((own.sum(), root.shape[1])) @ root.T
        if self.errors is not None:
            draws = self.errors.added(take(self.values, used[owner]), draws, rng)
        return draws.reshape(count, *self.shape)

    def _marginals(self, settings: Ints) -> tuple[Floats, Floats]:
        """The means and variances (draws, settings, outputs), less any function's part."""
        width = self.shape[1]
        means, variances = np.empty((2, self.count, len(settings) * width))
        size = int(np.clip(_CHUNK_CELLS // width, 1, _CHUNK_SETTINGS))
        starts = range(0, len(settings), size)
        signals = [self._signal(settings[start : start + size]) for start in starts]
        numbers = signals[0].numbers + 2 * signals[0].size * self.likelihood.signal.size
        show = None if len(settings) * self.count > 200_000 else False
        with progress_bar(self.count, "Predicting", show) as bar:
            for rows, fit in self._fits(np.arange(self.count), numbers):
                for start, signal in zip(starts, signals, strict=True):
                    law, mean, explained = self._conditional(
                        fit, signal, np.arange(self.count)[rows]
                    )
                    variance = law.variance(self.parts) - np.einsum(
                        "bnk,bnk->bk", explained, explained
                    )
                    if self.errors and law.emulator and law.emulator.noise is not None:
                        variance += law.emulator.noise_variance
                    place = slice(start * width, start * width + signal.size)
                    means[rows, place], variances[rows, place] = mean, np.maximum(variance, 0.0)
                bar.update(rows.stop - rows.start)
        return means.reshape(self.count, -1, width), variances.reshape(self.count, -1, width)

    def _fits(self, draws: Ints, numbers: int) -> Iterator[tuple[slice, SignalFit]]:
        size = batch_size(self.likelihood.numbers + numbers)
        for start in range(0, len(draws), size):
            rows = slice(start, min(start + size, len(draws)))
            fit = self.likelihood.fit(take(self.values, draws[rows]))
            assert isinstance(fit, SignalFit)
            yield rows, fit

    def _conditional(
        self, fit: SignalFit, signal: Signal, draws: Ints
    ) -> tuple[SignalLaw, Floats, Floats]:
        """The law at new cells, their mean given the data, and a root of what the data explain."""
        law = SignalLaw(signal, fit.law.values | take(self.drawn, draws), fit.law)
        shift, explained = fit.conditional(fit.law.covariance(self.parts, law))
        emulated = law.emulator is not None and self.kind != DISCREPANCY
        return law, shift + law.mean if emulated else shift, explained

    def _signal(self, settings: Ints) -> Signal:
        cells = self.cells.take(
            (settings[:, None] * self.shape[1] + np.arange(self.shape[1])).ravel()
        )
        return Signal(
            [Site(self.model, cells)], self.likelihood.processes, modelled=self.is_modelled
        )

    def _function(self, draws: Ints) -> Floats:
        """(draws, cells) a function simulator's part."""
        if self.model.emulator or self.kind == DISCREPANCY:
            return np.zeros((len(draws), len(self.cells)))
        response = FunctionResponse(Site(self.model, self.cells))
        pieces = batches(take(self.values | self.drawn, draws), len(self.cells))
        return np.vstack([response(each) for each in pieces])

    def _transform(self) -> Transform | None:
        emulator, error = self.model.emulator, self.model.observations.error
        if emulator and self.is_modelled:
            return emulator.outputs.mapping.select(self.cells.outputs.columns)
        is_plain = self.kind == DISCREPANCY or (self.errors and self.errors.are_counts)
        return None if is_plain else Transform.named(LINKS[error], self.shape[1])


def _check_finite(means: Floats) -> None:
    failed = ~np.isfinite(means.sum(axis=2))
    if failed.any():
        raise DataError(
            f"The simulator failed at row {failed.any(axis=0).argmax()} of the new inputs, for "
            f"{failed.any(axis=1).mean():.0%} of the posterior draws. Predict where it works."
        )
