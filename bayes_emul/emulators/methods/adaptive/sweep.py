"""One round of the sampler: jumps, then the coefficients, then every hyperparameter."""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arithmetic import dot
from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import in_place, inner
from bayes_emul.emulators.methods.adaptive.jumps import Chain, Model, jump
from bayes_emul.emulators.methods.adaptive.odds import update_odds
from bayes_emul.emulators.methods.adaptive.regression import (
    draw_coefficients,
    fill_residuals,
    refactor,
    reload,
)
from bayes_emul.emulators.methods.adaptive.scales import update_scales
from bayes_emul.emulators.methods.adaptive.state import Rows


class Draws(NamedTuple):
    """What is kept of each sweep. `means` are the coefficients' means given all else."""

    sizes: Ints
    terms: Ints
    coefficients: Floats
    means: Floats
    noise_variance: Floats
    acceptance_rate: Floats


@in_place
def update_priors(
    model: Model, chain: Chain, coefficients: Floats, rng: np.random.Generator
) -> None:
    """Update the odds and the coefficients' variances, given the terms and `coefficients`."""
    active, size = chain.active, chain.active.size[0]
    terms, variances = active.terms[1:size], active.variances[1:size]
    update_scales(model.pool, model.scales, chain.scales, terms, coefficients[1:], variances, rng)
    if model.odds.learned:
        update_odds(model.pool, model.odds, chain.odds, terms, rng)


@inner
def _update_noise(
    model: Model, rows: Rows, chain: Chain, residuals: Floats, rng: np.random.Generator
) -> None:
    """Gibbs steps for the noise variance and, with Student-t noise, each run's precision."""
    noise_variance, root_weights = chain.active.noise_variance, chain.linear.root_weights
    if not model.noise_fixed:
        rate = model.noise_rate + 0.5 * dot(residuals, residuals, len(residuals))
        drawn = rate / rng.standard_gamma(model.noise_shape + 0.5 * len(residuals))
        if drawn < model.noise_top:
            noise_variance[0] = drawn
    if not np.isinf(model.noise_dof):
        for i in range(len(residuals)):
            known = rows.root_precisions[i]
            square = (residuals[i] / root_weights[i] * known) ** 2 / noise_variance[0]
            gamma = rng.standard_gamma(0.5 * (model.noise_dof + 1))
            root_weights[i] = known * np.sqrt(2 * gamma / (model.noise_dof + square))
        reload(rows, chain.active, chain.linear)


@in_place
def run_sweeps(
    model: Model,
    rows: Rows,
    chain: Chain,
    rounds: int,
    moves: int,
    residuals: Floats,
    draws: Draws,
    rng: np.random.Generator,
) -> None:
    """Fill each row of `draws` after `rounds` rounds of `moves` jumps."""
    active, linear = chain.active, chain.linear
    for sweep in range(len(draws.sizes)):
        means, coefficients, accepted = draws.means[sweep], draws.coefficients[sweep], 0
        for _ in range(rounds):
            refactor(active, linear, chain.solved)
            accepted += jump(model, rows, chain, moves, rng)
            draw_coefficients(active, linear, rng, means, coefficients)
            fill_residuals(linear, active.size[0], coefficients, residuals)
            _update_noise(model, rows, chain, residuals, rng)
            update_priors(model, chain, coefficients, rng)
        draws.sizes[sweep], draws.noise_variance[sweep] = active.size[0], active.noise_variance[0]
        draws.acceptance_rate[sweep] = accepted / (rounds * moves)
        for position in range(active.size[0]):
            for slot in range(active.terms.shape[1]):
                draws.terms[sweep, position, slot] = active.terms[position, slot]
