"""Runs at a floor or a ceiling, which say only on which side of it the latent function lies.

The method is fitted to the other runs, and then told of these. Fitting it to guesses of their
values is as accurate, but the guesses leak into its folds, and 90% intervals then hold under half.
"""

from dataclasses import replace

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.propagation import given_signs
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.members.wrapped import Censored
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.emulators.methods.treatments.pilot import SCREENED_RUNS, held_out, with_held_out

_FORESEEN = 2.0  # a run that a member puts this many sds beyond the limit tells it nothing
_ROUNDING = 1e-8  # share of a variance that is added as noise, to keep the factor sound


def given_censored(surrogate: Surrogate, runs: Runs, sides: Floats) -> Surrogate:
    """A fit whose held-out errors cover `runs`, given the rows whose `sides` are not 0."""
    rows = np.flatnonzero(sides)
    errors, sds = map(np.array, held_out(surrogate, runs))
    rows = rows[np.argsort(-sides[rows] * errors[rows] / sds[rows])[:SCREENED_RUNS]]
    z, limits = runs.z[rows], runs.y[rows]
    members, means, variances = [], [], []
    for member in surrogate.members:
        mean, variance = member.mean(z) - limits, member.variance(z) + member.noise(z)
        if (news := sides[rows] * mean < _FORESEEN * np.sqrt(variance)).any():
            noise = member.noise(z[news]) + _ROUNDING * variance[news]
            told = given_signs(mean[news], member.covariance(z[news]), noise, sides[rows][news])
            mean[news], variance[news] = told.held_out_mean, told.held_out_variance
            member = Censored(member, z[news], limits[news] + told.values, told.variances)
        members.append(member)
        means.append(mean)
        variances.append(variance)
    errors[rows] = -surrogate.weights @ means
    scatter = surrogate.weights @ (variances + (means + errors[rows]) ** 2)
    sds[rows] = surrogate.spread * np.sqrt(scatter)
    return with_held_out(replace(surrogate, members=tuple(members)), errors, sds)
