"""The two priors, on the standardised scale."""

import numpy as np

from bayes_emul.basis.pool import Pool
from bayes_emul.emulators.members.surrogate import LEAST_NUGGET
from bayes_emul.emulators.methods.adaptive.jumps import Model
from bayes_emul.emulators.methods.adaptive.odds import OddsPrior
from bayes_emul.emulators.methods.adaptive.scales import SHARED_FEATURES, ScalePrior, slope_count

STUDENT_DOF = 4.0

_LEARNED_MEAN_TERMS = 2.0
"""So small a prior mean charges each term log(1.5). That is nothing to a term that the runs
support, and it keeps out the many that are too small to matter."""

_SHARED_MEANS = (-3.0, -1.5, -2.0, 0.0, 0.0, 0.0)
_SHARED_SDS = (3.0, 1.5, 2.0, 2.0, 1.0, 0.5)
_PRESENCE_SD, _DECAY_SD, _INDEX_SD = 2.5, 1.0, 1.0


def make_model(
    pool: Pool, runs: int, learned: bool, mean_terms: float, student: bool, noise_fixed: bool
) -> Model:
    """The learned prior, or the flat one with a Poisson mean of `mean_terms`."""
    odds = OddsPrior(
        learned=learned,
        mean_terms=_LEARNED_MEAN_TERMS if learned else float(mean_terms),
        eta_centre=-float(np.log(len(pool.top))),
        eta_sd=1.5,
        rho_centre=0.0,
        rho_sd=1.0,
    )
    return Model(
        pool=pool,
        odds=odds,
        scales=_learned_scales(pool) if learned else _one_scale(pool),
        constant_variance=10.0,
        noise_shape=0.0,
        noise_rate=0.5 * runs * LEAST_NUGGET,
        noise_top=4.0,
        noise_fixed=noise_fixed,
        noise_dof=STUDENT_DOF if student else np.inf,
    )


def with_noise_floor(model: Model, runs: int, variance: float) -> Model:
    """The prior that acts as if each run had a further squared residual of `variance`."""
    return model._replace(noise_rate=max(model.noise_rate, 0.5 * runs * variance))


def _one_scale(pool: Pool) -> ScalePrior:
    means, sds = np.zeros((2, slope_count(pool)))
    means[0], sds[0] = _SHARED_MEANS[0], _SHARED_SDS[0]
    return ScalePrior(means, sds, np.inf)


def _learned_scales(pool: Pool) -> ScalePrior:
    means, sds = np.zeros((2, slope_count(pool)))
    means[:SHARED_FEATURES], sds[:SHARED_FEATURES] = _SHARED_MEANS, _SHARED_SDS
    own = sds[SHARED_FEATURES:].reshape(len(pool.top), -1)
    own[:, 0], own[:, 1] = _PRESENCE_SD, _DECAY_SD
    own[:, 2:] = _INDEX_SD * (np.arange(1, pool.degrees.shape[1]) <= pool.top[:, None])
    return ScalePrior(means, sds, dof=3.0)
