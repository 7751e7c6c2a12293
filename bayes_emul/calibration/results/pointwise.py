"""For some draws: the log likelihood of each fold, and replicates of the measurements."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.inference.refinement import first_guess
from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.fits import Fit, SignalFit, deviate
from bayes_emul.calibration.model.likelihood import ALL_PARTS, Likelihood
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.signal import REALITY, ROW_NOISE
from bayes_emul.calibration.model.unknowns import Values, batches, count_of, take
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.mcmc.running.execution import single_threaded_blas

_MOST_VALUES = 1_200_000
"""Draws are thinned until their replicates are about so many numbers."""
_PRIOR_DRAWS = 500


def replicates(posterior: SampledPosterior) -> dict[str, np.ndarray]:
    """The `draws` that are used in each chain, and for experiment k, in the user's units:

    - `log_likelihood_k` (chain, draw, folds), each given all the other folds, which is what
      cross-validation needs when a discrepancy or an emulator's error links them;
    - `posterior_k` (chain, draw, rows, outputs) and `prior_k` (1, draw, rows, outputs), new data.
    """
    if posterior.stored_replicates:
        return posterior.stored_replicates
    model, (chains, draws) = posterior.model, posterior.shape
    size = sum(each.observations.y.size for each in model.experiments)
    kept = np.arange(0, draws, int(np.ceil(chains * draws * size / _MOST_VALUES)))
    values = take(posterior.values, (draws * np.arange(chains)[:, None] + kept).ravel())
    rng, found = np.random.default_rng([posterior.seed, 3]), dict[str, np.ndarray](draws=kept)
    with single_threaded_blas(), np.errstate(all="ignore"):
        for likelihood in model.likelihoods:
            numbers = (
                likelihood.numbers
                + 3 * likelihood.size * likelihood.signal.size * likelihood.is_latent
            )
            parts = [pointwise(likelihood, each, rng) for each in batches(values, numbers)]
            for each, own in zip(likelihood.experiments, zip(*parts, strict=True), strict=True):
                logs, again = (
                    np.vstack(a).reshape(chains, len(kept), -1) for a in zip(*own, strict=True)
                )
                found[f"log_likelihood_{each.number}"] = logs
                found[f"posterior_{each.number}"] = each.field.as_table(again)
    count = int(np.clip(_MOST_VALUES // (4 * size), 4, _PRIOR_DRAWS))
    tables = prior_replicates(posterior.exact_model, count, rng)
    return found | {f"prior_{number}": table[None] for number, table in enumerate(tables)}


def pointwise(
    likelihood: Likelihood, values: Values, rng: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """For each experiment, log densities (B, folds) and replicated values (B, N)."""
    fit = likelihood.fit(values)
    signal = fit.draw(REALITY, rng)
    if isinstance(fit, SignalFit) and any(each.has_row_noise for each in likelihood.experiments):
        signal = signal + fit.spread(deviate(fit.law.covariance((ROW_NOISE,)), rng))
    return [
        (
            _fold_densities(each, fit, place, count_of(values)),
            _replicate(each, values, fit, signal, place, rng),
        )
        for each, place in zip(likelihood.experiments, likelihood.places, strict=True)
    ]


def prior_replicates(model: Model, count: int, rng: np.random.Generator) -> list[Floats]:
    """For each experiment, up to `count` tables of data from the prior."""
    tables = {}
    with single_threaded_blas(), np.errstate(all="ignore"):
        values = model.prior_values(count, rng)
        for likelihood in model.likelihoods:
            values = take(values, likelihood.possible(values))
        for likelihood in first_guess(model, rng).model.likelihoods:
            parts = [
                _from_prior(likelihood, each, rng) for each in batches(values, likelihood.numbers)
            ]
            for each, own in zip(likelihood.experiments, zip(*parts, strict=True), strict=True):
                tables[each] = np.vstack(own)
    works = np.all([~np.isnan(table).any(axis=1) for table in tables.values()], axis=0)
    return [each.field.as_table(tables[each][works]) for each in model.experiments]


def _from_prior(likelihood: Likelihood, values: Values, rng: np.random.Generator) -> list[Floats]:
    fit = likelihood.fit(values)
    signal = fit.mean
    if isinstance(fit, SignalFit):
        signal = signal + fit.spread(deviate(fit.law.covariance(ALL_PARTS), rng))
    pairs = zip(likelihood.experiments, likelihood.places, strict=True)
    return [_replicate(each, values, fit, signal, place, rng) for each, place in pairs]


def _replicate(
    model: ExperimentModel,
    values: Values,
    fit: Fit,
    signal: Floats,
    place: slice,
    rng: np.random.Generator,
) -> Floats:
    white = None if fit.white is None else fit.white[:, place]
    return model.replicate(values, signal[:, place], white, rng)


def _fold_densities(model: ExperimentModel, fit: Fit, place: slice, count: int) -> Floats:
    field, starts = model.field, model.field.fold_starts
    sizes, densities = np.diff(starts, append=len(field.cells)), np.empty((count, len(starts)))
    for size in np.unique(sizes):
        cells = place.start + starts[sizes == size, None] + np.arange(size)
        densities[:, sizes == size] = fit.left_out(cells)
    return densities + np.add.reduceat(field.per_cell(field.log_jacobian), starts)
