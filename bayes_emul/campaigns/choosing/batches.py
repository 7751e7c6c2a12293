"""A batch of runs that most lowers a weighted sum of variances (Cohn's criterion).

A run at candidate c lowers the variance at target t by cov(t, c)^2 / (var(c) + noise(c)), whatever
its result. So each choice can allow for the earlier ones before any of them has been run.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.triangular import pivoted_root, whiten_rows
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.members.moments import Moments
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.kernels.kernel import Kernel

MOST_PROPOSED = 1_000
_MOST_NUMBERS = 3e7
_MOST_DETAILED_RUNS = 2_000
# Rounding leaves a candidate this share of the variance that it had before the batch.
_ROUNDING = 1e-8
_LIKELY_FAILURE = 0.5


class TooFewSettings(DataError):
    """Discrete inputs leave only `left` settings that are worth running and have not been run."""

    def __init__(self, left: int, count: int) -> None:
        super().__init__(
            f"Only {left:,} useful settings of the inputs have not been run, so {count:,} cannot "
            "be proposed. Ask for fewer."
        )
        self.left = left


def choose_batch(
    emulator: FittedEmulator,
    targets: Floats,
    weights: Floats,
    candidates: Floats,
    count: int,
    planned: Floats | None = None,
) -> Ints:
    """Rows of `candidates`, best first. Like `targets`, they are arrays like `emulator.x`.

    `weights` (latent outputs, targets) multiply the variances. Settings that would probably fail
    are a last resort, and only for a noisy simulator is a setting chosen that has been run, or is
    already `planned`.
    """
    successes = success_chances(emulator, candidates)
    allowed = np.ones(len(candidates), dtype=bool)
    if not emulator.stochastic:
        taken = [emulator.x, emulator.failed, *([] if planned is None else [planned])]
        allowed = is_new(candidates, np.vstack(taken))
        if allowed.sum() < count:
            raise TooFewSettings(int(allowed.sum()), count)
    if np.sum(likely := allowed & (successes > _LIKELY_FAILURE)) >= count:
        allowed = likely
    rows = np.flatnonzero(allowed)
    z, points = map(emulator.inputs.standardise, (targets, candidates[rows]))
    latents = _variances(emulator, z, weights, points)
    chosen: list[int] = []
    for _ in range(count):
        gains = successes[rows] * sum(each.gains() for each in latents)
        gains[[] if emulator.stochastic else chosen] = -1.0
        chosen.append(int(np.argmax(gains)))
        for each in latents:
            each.add_run(chosen[-1])
    return rows[chosen]


def success_chances(emulator: FittedEmulator, x: Floats) -> Floats:
    """The chance that a run gives a result, at each row of an array like `emulator.x`."""
    return 1 - emulator.failure_coded(x)


@dataclass(eq=False)
class _Variances:
    """One latent output's covariances, given the runs that have been chosen so far.

    `cross` is (targets, candidates), with each row multiplied by the root of its weight.
    `explained` has a row for each chosen run, of what it takes from the candidates' covariance.
    """

    at: Callable[[Floats], Moments]
    moments: Moments
    cross: Floats
    variances: Floats
    noise: Floats
    explained: Floats

    @classmethod
    def of(
        cls, at: Callable[[Floats], Moments], z: Floats, weights: Floats, points: Floats, noise: Any
    ) -> "_Variances":
        moments = at(points[None])
        cross = np.sqrt(weights)[:, None] * at(z[None]).covariance(moments)[0]
        variances = moments.variance[0].copy()
        noise = noise + _ROUNDING * variances + np.finfo(float).tiny
        return cls(at, moments, cross, variances, noise, np.empty((0, len(points))))

    def gains(self) -> Floats:
        return np.einsum("tc,tc->c", self.cross, self.cross) / (self.variances + self.noise)

    def add_run(self, row: int) -> None:
        sd = np.sqrt(self.variances[row] + self.noise[row])
        column = self.moments.covariance(self.at(self.moments.z[:, [row]]))[0, :, 0]
        column -= self.explained[:, row] @ self.explained
        column[row] = self.variances[row]
        self.cross -= np.outer(self.cross[:, row] / sd, column / sd)
        self.variances = np.maximum(self.variances - (column / sd) ** 2, 0.0)
        self.explained = np.vstack([self.explained, column / sd])


def _variances(
    emulator: FittedEmulator, z: Floats, weights: Floats, points: Floats
) -> list[_Variances]:
    """Those of the latent outputs with most at stake, as many as memory allows."""
    surrogates = emulator.surrogates
    stakes = np.array([w @ each.variance(z) for w, each in zip(weights, surrogates, strict=True)])
    leading = np.argsort(-stakes)[: max(int(_MOST_NUMBERS / len(z) / len(points)), 1)]
    found = [
        _Variances.of(surrogates[k].at, z, weights[k], points, surrogates[k].noise(points))
        for k in leading
    ]
    if emulator.stochastic and found:
        return found
    # Without noise, a nugget is detail that the fit has missed, and which runs nearby would show.
    nuggets = np.array([each.nugget for each in surrogates]) @ weights if found else np.ones(len(z))
    return [*found, _Variances.of(_fine_detail(emulator, z), z, nuggets, points, 0.0)]


def _fine_detail(emulator: FittedEmulator, z: Floats) -> Callable[[Floats], Moments]:
    """A process of unit variance that is known at the runs, and little beyond their spacing."""
    space, spreads = emulator.inputs, z.std(axis=0) * (np.ptp(z, axis=0) > 0)
    runs = space.standardise(emulator.x[-_MOST_DETAILED_RUNS:])
    size = max(int(np.count_nonzero(spreads)), 1)
    spacing = np.sqrt(12 * size) * len(runs) ** (-1 / size)
    lengths = spacing * np.where(spreads > 0, spreads, 1.0)
    kernel = Kernel.stationary("matern32", lengths, space.categorical, radial=True)
    kernel = replace(kernel, periodic=space.periodic)
    root, kept = pivoted_root(kernel.matrix(runs, runs), _ROUNDING)

    def at(batch: Floats) -> Moments:
        known = whiten_rows(root[kept], kernel.matrix(batch[0], runs[kept]))[None]
        return Moments(batch, np.zeros(batch.shape[:2]), ((-1.0, known),), ((1.0, kernel),))

    return at


def is_new(candidates: Floats, runs: Floats) -> Bools:
    """Which candidates repeat neither a run nor an earlier candidate."""
    return ~pd.DataFrame(np.vstack([runs, candidates])).duplicated().to_numpy()[len(runs) :]
