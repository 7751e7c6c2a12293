"""The covariance between the fidelities of one fit, which says what a cheap run is worth.

A linked level is f = r g + u, where g is the level below and r the factor. Let C be the covariance
of the lower levels before the dear runs at X were seen, and h any value of those levels. Given
the runs, and averaged over the link's processes,

    cov(f(z), h) = mean(r) C(g(z), h) - run_weights(z) C(g(X), h)
    cov(h, h')   = C(h, h') - C(h, g(X)) cheap_precision C(g(X), h')

A member that ignores the cheaper runs adds nothing to either, so the terms in r are multiplied by
the link's weight.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.emulators.members.linked import Linked
from bayes_emul.emulators.members.moments import Moments
from bayes_emul.emulators.members.surrogate import Surrogate


@dataclass(frozen=True, eq=False)
class _Below:
    """The lower levels at S points, with the terms of the module's docstring.

    `run_weights` is (S, n). `seen` (levels * S, n) is C(h, g(X)), and `explained` is that times
    the precision.
    """

    moments: LevelMoments
    factor: float
    run_weights: Floats
    seen: Floats
    explained: Floats


@dataclass(frozen=True, eq=False)
class LevelMoments:
    """The top few levels of a fit, at the same S points. Rows go by level, the cheapest first.

    `variances` and `noise` are (levels * S,).
    """

    top: Moments
    variances: Floats
    noise: Floats
    below: _Below | None = None

    @classmethod
    def of(cls, surrogate: Surrogate, z: Floats, levels: int) -> LevelMoments:
        """At the points `z` (S, inputs). With one level, any surrogate will do."""
        top, noise = surrogate.at(z[None]), surrogate.noise(z)
        if levels == 1:
            return cls(top, top.variance[0], noise)
        link, weight = cast(Linked, surrogate.members[0]), surrogate.weights[0]
        cheap = cast(Surrogate, link.cheap)
        lower, runs = (cls.of(cheap, points, levels - 1) for points in (z, link.points))
        seen = lower.covariance(runs)
        explained = weight * seen @ link.cheap_precision
        run_weights = weight * link.run_weights(z[None])[0]
        variances = np.maximum(lower.variances - np.sum(explained * seen, axis=1), 0.0)
        below = _Below(lower, weight * link.factors.mean(), run_weights, seen, explained)
        return cls(top, np.append(variances, top.variance), np.append(lower.noise, noise), below)

    def covariance(self, other: LevelMoments, steps: int = 0) -> Floats:
        """(levels * S, S') with the level that is `steps` below the top, at the `other` points."""
        mine, theirs = self.below, other.below
        if mine is None or theirs is None:
            return self.top.covariance(other.top)[0]
        before = mine.moments.covariance(theirs.moments, max(steps - 1, 0))
        if steps == 0:
            lower = mine.factor * before - mine.seen @ theirs.run_weights.T
            return np.vstack([lower, self.top.covariance(other.top)[0]])
        seen = theirs.seen.reshape(-1, *theirs.run_weights.shape)[-steps]
        top = mine.factor * before[-len(mine.run_weights) :] - mine.run_weights @ seen.T
        return np.vstack([before - mine.explained @ seen.T, top])
