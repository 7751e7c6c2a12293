"""A batch of runs that most lowers a weighted sum of variances (Cohn's criterion).

A run at candidate c lowers the variance at target t by cov(t, c)^2 / (var(c) + noise(c)), whatever
its result. So each choice can allow for the earlier ones before any of them has been run. Of
several fidelities, a candidate is a setting and a level, and its gain is divided by its cost.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.triangular import pivoted_root, whiten_rows
from bayes_emul.data.errors import DataError
from bayes_emul.data.fidelity import TOP_LEVEL
from bayes_emul.emulators.members.across_levels import LevelMoments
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
    costs: Floats = TOP_LEVEL,
    planned: Floats | None = None,
) -> tuple[Ints, Ints]:
    """Rows of `candidates`, best first, and the position of each one's level among the `costs`.

    Those are of every level, the cheapest first, or of the top alone. `targets` and `candidates`
    are arrays like `emulator.x`. `weights` (latent outputs, targets) multiply the variances.
    Settings that would probably fail are a last resort, and only for a noisy simulator is a setting
    chosen that has been run, or is already `planned`.
    """
    successes = success_chances(emulator, candidates)
    allowed = np.ones((len(costs), len(candidates)), dtype=bool)
    if not emulator.stochastic:
        taken = [emulator.x, emulator.failed, *([] if planned is None else [planned])]
        allowed[-1] = is_new(candidates, np.vstack(taken))
        if (cheaper := emulator.cheaper) is not None:
            for level in range(len(costs) - 1):
                allowed[level] = is_new(candidates, cheaper.x[cheaper.levels == level])
        if allowed.sum() < count:
            raise TooFewSettings(int(allowed.sum()), count)
    if np.sum(likely := allowed & (successes > _LIKELY_FAILURE)) >= count:
        allowed = likely
    rows = np.flatnonzero(allowed.any(axis=0))
    z, points = map(emulator.inputs.standardise, (targets, candidates[rows]))
    latents, allowed = _variances(emulator, z, weights, points, len(costs)), allowed[:, rows]
    chosen = np.empty((2, count), dtype=np.int64)
    for k in range(count):
        gains = np.zeros(allowed.shape)
        for each in latents:
            gains[-each.levels :] += each.gains()
        worth = np.where(allowed, successes[rows] * gains * (costs.min() / costs[:, None]), -1.0)
        level, row = divmod(int(np.argmax(worth)), len(rows))
        chosen[:, k], allowed[level, row] = (rows[row], level), emulator.stochastic
        for each in latents:
            each.add_run(row, len(costs) - 1 - level)
    return chosen[0], chosen[1]


def batch_table(emulator: FittedEmulator, x: Floats, levels: Ints, costs: Floats) -> pd.DataFrame:
    """Chosen runs in the user's terms, with their levels if there were several to choose from."""
    table, cheaper = emulator.inputs.decode(x), emulator.cheaper
    return cheaper.with_levels(table, levels) if cheaper and len(costs) > 1 else table


def success_chances(emulator: FittedEmulator, x: Floats) -> Floats:
    """The chance that a run gives a result, at each row of an array like `emulator.x`."""
    return 1 - emulator.failure_coded(x)


@dataclass(eq=False)
class _Variances:
    """One latent output's covariances, given the runs that have been chosen so far.

    `cross` is (targets, levels * candidates), with each row multiplied by the root of its weight.
    `explained` has a row for each chosen run, of what it takes from the candidates' covariance.
    """

    at: Callable[[Floats], LevelMoments]
    levels: int
    moments: LevelMoments
    cross: Floats
    variances: Floats
    noise: Floats
    explained: Floats

    @classmethod
    def of(
        cls, at: Callable[[Floats], LevelMoments], z: Floats, weights: Floats, points: Floats
    ) -> _Variances:
        moments, targets = at(points), at(z)
        variances, levels = moments.variances, len(moments.variances) // len(points)
        blocks = [targets.covariance(moments, steps)[-len(z) :] for steps in range(levels)]
        cross = np.sqrt(weights)[:, None] * np.hstack(blocks[::-1])
        noise = moments.noise + _ROUNDING * variances + np.finfo(float).tiny
        return cls(at, levels, moments, cross, variances, noise, np.empty((0, len(variances))))

    def gains(self) -> Floats:
        """(levels, candidates) the fall in the weighted sum that each run would bring."""
        gains = np.einsum("tc,tc->c", self.cross, self.cross) / (self.variances + self.noise)
        return gains.reshape(self.levels, -1)

    def add_run(self, candidate: int, steps: int) -> None:
        """Allow for a run that is `steps` below the top level."""
        if steps >= self.levels:
            return
        points = self.moments.top.z[0]
        row = (self.levels - 1 - steps) * len(points) + candidate
        sd = np.sqrt(self.variances[row] + self.noise[row])
        column = self.moments.covariance(self.at(points[[candidate]]), steps)[:, 0]
        column -= self.explained[:, row] @ self.explained
        column[row] = self.variances[row]
        self.cross -= np.outer(self.cross[:, row] / sd, column / sd)
        self.variances = np.maximum(self.variances - (column / sd) ** 2, 0.0)
        self.explained = np.vstack([self.explained, column / sd])


def _variances(
    emulator: FittedEmulator, z: Floats, weights: Floats, points: Floats, levels: int
) -> list[_Variances]:
    """Those of the latent outputs with most at stake, as many as memory allows."""
    surrogates = emulator.surrogates
    stakes = np.array([w @ each.variance(z) for w, each in zip(weights, surrogates, strict=True)])
    leading = np.argsort(-stakes)[: max(int(_MOST_NUMBERS / len(z) / len(points) / levels), 1)]
    found = [
        _Variances.of(partial(LevelMoments.of, surrogates[k], levels=levels), z, weights[k], points)
        for k in leading
    ]
    if emulator.stochastic and found:
        return found
    # Without noise, a nugget is detail that the fit has missed, and which runs nearby would show.
    nuggets = np.array([each.nugget for each in surrogates]) @ weights if found else np.ones(len(z))
    return [*found, _Variances.of(_fine_detail(emulator, z), z, nuggets, points)]


def _fine_detail(emulator: FittedEmulator, z: Floats) -> Callable[[Floats], LevelMoments]:
    """A process of unit variance that is known at the runs, and little beyond their spacing."""
    space, spreads = emulator.inputs, z.std(axis=0) * (np.ptp(z, axis=0) > 0)
    runs = space.standardise(emulator.x[-_MOST_DETAILED_RUNS:])
    size = max(int(np.count_nonzero(spreads)), 1)
    spacing = np.sqrt(12 * size) * len(runs) ** (-1 / size)
    lengths = spacing * np.where(spreads > 0, spreads, 1.0)
    kernel = Kernel.stationary("matern32", lengths, space.categorical, radial=True)
    kernel = replace(kernel, periodic=space.periodic)
    root, kept = pivoted_root(kernel.matrix(runs, runs), _ROUNDING)

    def at(points: Floats) -> LevelMoments:
        known = whiten_rows(root[kept], kernel.matrix(points, runs[kept]))[None]
        zeros = np.zeros(len(points))
        moments = Moments(points[None], zeros[None], ((-1.0, known),), ((1.0, kernel),))
        return LevelMoments(moments, moments.variance[0], zeros)

    return at


def is_new(candidates: Floats, runs: Floats) -> Bools:
    """Which candidates repeat neither a run nor an earlier candidate."""
    return ~pd.DataFrame(np.vstack([runs, candidates])).duplicated().to_numpy()[len(runs) :]
