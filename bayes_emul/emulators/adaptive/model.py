"""The two priors, on the standardised scale."""

import numpy as np

from bayes_emul.basis.pool import Pool
from bayes_emul.emulators.adaptive.jumps import Model
from bayes_emul.emulators.adaptive.odds import OddsPrior
from bayes_emul.emulators.adaptive.scales import SHARED_FEATURES, ScalePrior, slope_count

NOISE_FLOOR = 1e-14
"""About the least noise variance that an exact fit reports, as a share of the output's."""
STUDENT_DOF = 4.0

TUNE = dict(
    m=[-3.0, -1.5, -2.0, 0, 0, 0],
    s=[3.0, 1.5, 2.0, 2.0, 1.0, 0.5],
    u=2.5,
    v=1.0,
    e=1.0,
    dof=3.0,
    eta=1.5,
    rho=(0.0, 1.0),
    rate=(1.0, 10.0),
)


def make_model(
    pool: Pool, runs: int, learned: bool, mean_terms: float, student: bool, noise_fixed: bool
) -> Model:
    """The learned prior, or the flat one with a Poisson mean of `mean_terms`."""
    odds = OddsPrior(
        learned=learned,
        rate_shape=TUNE["rate"][0],
        rate_scale=TUNE["rate"][1] if learned else mean_terms,
        eta_centre=-np.log(len(pool.top)),
        eta_sd=TUNE["eta"],
        rho_centre=TUNE["rho"][0],
        rho_sd=TUNE["rho"][1],
    )
    return Model(
        pool=pool,
        odds=odds,
        scales=_learned_scales(pool) if learned else _one_scale(pool),
        constant_variance=10.0,
        noise_shape=0.0,
        noise_rate=0.5 * runs * NOISE_FLOOR,
        noise_top=4.0,
        noise_fixed=noise_fixed,
        noise_dof=STUDENT_DOF if student else np.inf,
    )


def _one_scale(pool: Pool) -> ScalePrior:
    means, sds = np.zeros((2, slope_count(pool)))
    means[0], sds[0] = -3.0, 3.0
    return ScalePrior(means, sds, np.inf)


def _learned_scales(pool: Pool) -> ScalePrior:
    means, sds = np.zeros((2, slope_count(pool)))
    means[:SHARED_FEATURES], sds[:SHARED_FEATURES] = TUNE["m"], TUNE["s"]
    own = sds[SHARED_FEATURES:].reshape(len(pool.top), -1)
    own[:, 0], own[:, 1] = TUNE["u"], TUNE["v"]
    own[:, 2:] = TUNE["e"] * (np.arange(1, pool.degrees.shape[1]) <= pool.top[:, None])
    return ScalePrior(means, sds, TUNE["dof"])
