"""Where the simulator fails: a Gaussian process classifier of the runs, with a probit link."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul._numerics.propagation import given_signs
from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.methods.protocol import Runs
from bayes_emul.emulators.methods.treatments.pilot import Pilot, some_rows
from bayes_emul.kernels.kernel import Kernel
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

_MOST_OF_A_KIND = 150  # failed runs, and finished ones; a prediction costs the square of their sum
_LEVEL_VARIANCE = 4.0  # of the latent function's constant
_STRETCHES = (1.0, 4.0, 16.0)  # a regression on two values needs far shorter lengths than this
_STEEPNESSES = (3.0, 30.0)  # the latent function's sd over a length, from soft to sharp
_LEAST_GAIN = 1.0  # in held-out log likelihood, over failures that strike at random
_BLOCK_POINTS = 2_000


@dataclass(frozen=True, eq=False)
class FailureModel:
    """A run fails where a latent function plus a standard normal error is positive.

    The function's prior covariance is a constant plus `variance` times the `kernel`. The runs at
    `points` (m, inputs) stand as measurements of it, with `values` and `variances` (m,).
    `log_odds` corrects for having used unequal shares of the failed and the finished runs.
    """

    kernel: Kernel
    variance: float
    points: Floats
    values: Floats
    variances: Floats
    log_odds: float = 0.0

    def covariance(self, z: Floats) -> Floats:
        """The prior covariance (len(z), m) between the points `z` and the runs."""
        return _LEVEL_VARIANCE + self.variance * self.kernel.matrix(z, self.points)

    def probability(self, z: Floats) -> Floats:
        """The probability (points,) that a run fails at each standardised point."""
        scores = []
        for block in np.array_split(z, 1 + len(z) // _BLOCK_POINTS):
            whitened = self.covariance(block) @ self._whitening.T
            variance = _LEVEL_VARIANCE + self.variance - np.sum(whitened**2, axis=1)
            scores.append(whitened @ self._whitened / np.sqrt(1 + np.maximum(variance, 0.0)))
        score = np.concatenate(scores)
        return special.expit(special.log_ndtr(score) - special.log_ndtr(-score) + self.log_odds)

    @cached_property
    def _whitening(self) -> Floats:
        covariance = self.covariance(self.points) + np.diag(self.variances)
        return np.linalg.inv(np.linalg.cholesky(covariance))

    @cached_property
    def _whitened(self) -> Floats:
        return self._whitening @ self.values


def fit_failures(
    inputs: InputSpace, finished: Floats, failed: Floats, execution: Execution
) -> FailureModel | None:
    """Fit the classifier to the inputs of the finished and the failed runs, in the user's units.

    The result is None if no run failed at known inputs.
    """
    both = (inputs.standardise(x) for x in (failed, finished))
    kinds = [z[np.isfinite(z).all(axis=1)] for z in both]
    if len(kinds[0]) == 0:
        return None
    kept = [z[some_rows(len(z), _MOST_OF_A_KIND, execution)] for z in kinds]
    z, signs = np.vstack(kept), np.repeat([1.0, -1.0], list(map(len, kept)))
    odds = float(np.log(len(kinds[0]) * len(kept[1]) / (len(kinds[1]) * len(kept[0]))))
    with single_threaded_blas():
        runs = Runs(inputs, z, signs, 1.0, np.arange(len(z)), True)
        lengths = Pilot().fit(runs, execution).members[0].local.kernel.lengths  # type: ignore[attr-defined]
        at_random, least = _classifier(z, signs, lengths, inputs.categorical, 0.0)
        shapes = [stretch * lengths for stretch in _STRETCHES]
        rivals = (
            _classifier(z, signs, shape, inputs.categorical, (steep * stretch) ** 2)
            for (shape, stretch), steep in product(
                zip(shapes, _STRETCHES, strict=True), _STEEPNESSES
            )
        )
        best, score = max(rivals, key=lambda pair: pair[1])
    return replace(best if score > least + _LEAST_GAIN else at_random, log_odds=odds)


def _classifier(
    z: Floats, signs: Floats, lengths: Floats, categorical: Bools, variance: float
) -> tuple[FailureModel, float]:
    """The posterior under one prior, and the log probability of each run given the others."""
    kernel = Kernel.stationary("matern52", lengths, categorical, radial=True)
    prior = FailureModel(kernel, variance, z, signs, signs)
    told = given_signs(np.zeros(len(z)), prior.covariance(z), np.ones(len(z)), signs)
    score = special.log_ndtr(signs * told.held_out_mean / np.sqrt(told.held_out_variance)).sum()
    return replace(prior, values=told.values, variances=told.variances), float(score)
