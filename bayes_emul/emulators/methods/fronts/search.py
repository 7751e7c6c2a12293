"""The search for fronts, which adds one at a time while the evidence grows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from bayes_emul._numerics.arrays import Bools, Floats, Ints, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.emulators.methods.fronts.likelihood import FrontFit, Problem
from bayes_emul.emulators.methods.gaussian_process.descent import descend
from bayes_emul.emulators.methods.gaussian_process.hyperparameters import KINDS, LENGTH, table

_THRESHOLDS = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)
"""A new front is tried through each of these quantiles of its polynomial."""
_FIRST_LOG_RATIO = -6.0
"""A new front starts with no larger a nugget, so that what it should explain is not noise."""
_ROUGH_STEPS, _FINE_STEPS = 10, 30
_RIDGE = 0.01
"""How far the prior shrinks a proposed polynomial's curved terms."""
_NUDGE = 1e-3
_SHORTENINGS = (0.0, 0.7, 1.4)
"""For the same function, a smoother kernel has shorter log lengths, by about one of these."""
_BLUNT_LOG_SHARPNESS, _SAFE_LOG_RATIO = 3.0, -14.0
"""Further runs may lie on the wrong side of a front, and could not move it if it were sharper."""


@dataclass(frozen=True, eq=False)
class FrontSearch:
    """The fronts are sums of `terms` (K, d) of `basis`."""

    basis: Basis
    terms: Terms
    check_stop: Callable[[], None]

    def run(self, fit: FrontFit, most: int) -> FrontFit:
        """Add up to `most` fronts to `fit`."""
        least_gain = fit.problem.least_gain
        for _ in range(most):
            starts = [self._placed(fit, *each) for each in self._directions(fit)]
            rough = [self._descend(start, _ROUGH_STEPS) for start in starts if start is not None]
            best = max(rough, key=FrontFit.evidence, default=fit)
            if best.evidence() < fit.evidence() + least_gain / 2:
                break
            best = self._finished(best)
            if best.evidence() < fit.evidence() + least_gain:
                break
            fit = best
        return fit

    def polished(self, fit: FrontFit, problem: Problem) -> FrontFit:
        """Carry the fronts over to other runs."""
        blunt = np.minimum(fit.placement.log_sharpness, _BLUNT_LOG_SHARPNESS)
        placement, vector = replace(fit.placement, log_sharpness=blunt), fit.process.vector.copy()
        vector[-1] = max(vector[-1], _SAFE_LOG_RATIO)
        start = FrontFit.of(problem, placement, fit.process.structure, vector)
        return fit if start is None else self._descend(start, _FINE_STEPS)

    def smoothed(self, fit: FrontFit) -> FrontFit:
        """Try a smoother kernel, which the fronts may have made possible."""
        structure = replace(fit.process.structure, family="squared_exponential")
        starts = []
        for shortening in _SHORTENINGS:
            vector = fit.process.vector.copy()
            table(vector)[LENGTH] -= shortening
            starts.append(FrontFit.of(fit.problem, fit.placement, structure, vector))
        start = min(filter(None, starts), key=lambda each: each.cost, default=fit)
        return max(fit, self._descend(start, _FINE_STEPS), key=FrontFit.evidence)

    def _finished(self, fit: FrontFit) -> FrontFit:
        """Descend with the newest front's own terms, and then try all the terms."""
        fit, free = self._descend(fit, _FINE_STEPS), fit.placement.free.copy()
        free[-1] = True
        curved = replace(fit, placement=replace(fit.placement, free=free))
        return max(fit, self._descend(curved, _FINE_STEPS), key=FrontFit.evidence)

    def _directions(self, fit: FrontFit) -> Iterator[tuple[Floats, Bools]]:
        """Propose polynomials, each with its free terms, whose level sets may be fronts.

        Near a front the output's gradient is large and normal to it. So the polynomials are those
        whose gradients best line up with the fit's, of either sign, which is an eigenproblem.
        """
        problem, degrees = fit.problem, self.basis.degrees(self.terms).sum(axis=1)
        used = np.flatnonzero(self.terms.any(axis=0) & ~self.basis.categorical)
        gradients = _gradients(fit, used)
        sizes = np.linalg.norm(gradients, axis=0)
        if not sizes.any():
            return
        rises = np.array([self.basis.slopes(problem.data.z, self.terms, j) for j in used.tolist()])
        aligned, whole = np.einsum("jkn,jn->kn", rises, gradients), np.hstack([*rises * sizes])
        for degree, count in ((1, 2), (2, 1)):
            free = degrees <= degree
            ridge = np.diag(np.mean(sizes**2) * _RIDGE / problem.scales[free] ** 2)
            pencil = aligned[free] @ aligned[free].T, whole[free] @ whole[free].T + ridge
            for vector in eigh(*pencil)[1].T[::-1][: min(count, free.sum() - 1)]:
                yield _padded(vector, free), free
        if not fit.placement:
            # Across a closed front, such as a sphere, the output itself is nearly quadratic.
            columns = problem.columns[free]
            gram = columns @ columns.T + np.diag(10 * _RIDGE / problem.scales[free] ** 2)
            yield _padded(np.linalg.solve(gram, columns @ problem.data.y), free), free

    def _placed(self, fit: FrontFit, direction: Floats, free: Bools) -> FrontFit | None:
        """Return `fit` with a front on the best level set of the polynomial `direction`."""
        process, problem = fit.process, fit.problem
        structure = process.structure.with_coordinates(2)
        values = np.hstack([table(process.vector), np.zeros((KINDS, 2))])
        # The lengths that were found without the front are too short, having had to follow it.
        values[LENGTH] += 1.0
        vector = np.append(values, min(process.vector[-1], _FIRST_LOG_RATIO))
        trials = []
        for threshold in np.quantile(direction @ problem.columns, _THRESHOLDS):
            placement = fit.placement.added(np.append(-threshold, direction[1:]), free)
            trials.append(FrontFit.of(problem, placement, structure, vector))
        return min(filter(None, trials), key=lambda trial: trial.cost, default=None)

    def _descend(self, fit: FrontFit, steps: int) -> FrontFit:
        return descend(fit, steps, 0.1 + len(fit.problem.data.y) / 500, self.check_stop)


def _gradients(fit: FrontFit, inputs: Ints) -> Floats:
    """Return the mean's slopes (inputs, n) at the runs, with its fronts' coordinates held still."""
    process, z = fit.process, fit.process.data.z
    nudges = np.vstack([np.zeros(z.shape[1]), _NUDGE * np.eye(z.shape[1])[inputs]])
    means = np.array([process.kernel.matrix(z + nudge, z) @ process.weights for nudge in nudges])
    return (means[1:] - means[0]) / _NUDGE


def _padded(values: Floats, free: Bools) -> Floats:
    """Return the polynomial with `values` for its `free` terms, with mean 0 and variance 1."""
    direction = np.zeros(len(free))
    direction[free] = values
    direction[0] = 0.0
    return direction / max(float(np.linalg.norm(direction)), 1e-300)
