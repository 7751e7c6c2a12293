"""The probability of `score(u) <= cutoff` for standard normal `u`, and draws given it.

A rare set is reached through nested ones, each holding a fixed share of the last: subset simulation
(Au and Beck). The probability is the product of those shares.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Floats

Score = Callable[[Floats], Floats]

_FIRST_POINTS, _POINTS, _ENOUGH = 2**14, 2_000, 500
_KEPT_SHARE = 0.2
_MOVES, _LAST_MOVES = 8, 24
_WANTED_ACCEPTANCE = 0.3
_JUMP_SHARE = 0.1  # of moves, by the whole difference of two points: between parts of the set
# The set is empty if, with this little left, the scores differ little beside the way still to go.
_LEAST_SEARCHED, _STALLED, _LEAST_SHARE = 1e-8, 0.1, 1e-60


@dataclass(frozen=True, eq=False)
class Subsets:
    """The `share` of the set, even `points` within it, and some of all the points that were `seen`.

    `scores` belong to those. If the set is empty, the best of them is its nearest miss.
    """

    share: float
    points: Floats
    seen: Floats
    scores: Floats


def find_subset(score: Score, size: int, cutoff: float, rng: np.random.Generator) -> Subsets:
    """Measure and sample the points in `size` dimensions whose `score` is within the `cutoff`.

    `score` is inf where a point is impossible.
    """
    from scipy.stats import qmc

    points = special.ndtri(
        np.clip(qmc.Sobol(size, rng=rng).random(_FIRST_POINTS), 1e-12, 1 - 1e-12)
    )
    scores, share, step = score(points), 1.0, 0.5
    seen = [(points, scores)]
    done = bool(np.sum(scores <= cutoff) >= _ENOUGH)
    if done:
        share, points = float(np.mean(scores <= cutoff)), points[scores <= cutoff]
    while not done:
        finite = scores[np.isfinite(scores)]
        rank = min(int(_KEPT_SHARE * _POINTS) * (1 + (len(seen) == 1)), len(finite) - 1)
        level = max(np.partition(finite, rank)[rank], cutoff) if len(finite) else np.inf
        if level > cutoff and np.all(scores <= level):  # a plateau
            level = max(np.max(scores, where=scores < level, initial=-np.inf), cutoff)
        kept = np.flatnonzero((scores <= level) & np.isfinite(scores))
        stalled = level - scores.min() < _STALLED * (scores.min() - cutoff) if len(kept) else True
        if len(kept) == 0 or (stalled and share < _LEAST_SEARCHED) or share < _LEAST_SHARE:
            share, points = 0.0, points[:0]
            break
        share, done = share * len(kept) / len(scores), level == cutoff
        rows = np.resize(rng.permutation(kept), _POINTS)
        points, scores = points[rows], scores[rows]
        step = move_within(score, level, points, scores, _LAST_MOVES if done else _MOVES, step, rng)
        seen.append((points, scores))
    return Subsets(share, points, *map(np.concatenate, zip(*seen, strict=True)))


def more_points(
    score: Score, cutoff: float, points: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """`count` even draws from the set, given some."""
    drawn = points[np.resize(rng.permutation(len(points)), count)]
    if count > len(points):
        move_within(score, cutoff, drawn, np.zeros(count), _LAST_MOVES, 0.5, rng)
    return drawn


def move_within(
    score: Score,
    level: float,
    points: Floats,
    scores: Floats,
    moves: int,
    step: float,
    rng: np.random.Generator,
) -> float:
    """Move the points in place, and give the next step size.

    A proposal adds a multiple of the difference of two other points, which is symmetric and takes
    on the set's own shape (ter Braak). So only the prior's ratio and the level decide.
    """
    count = len(points)
    for _ in range(moves):
        factors = step * np.exp(rng.normal(0.0, 1.0, (count, 1)))
        factors[rng.random(count) < _JUMP_SHARE] = 1.0
        differences = points[rng.permutation(count)] - points[rng.permutation(count)]
        trials = points + factors * differences
        ratios = np.sum(points**2 - trials**2, axis=1) / 2
        rows = np.flatnonzero(np.log(rng.random(count)) < ratios)
        tried = score(trials[rows]) if len(rows) else np.empty(0)
        taken = rows[tried <= level]
        points[taken], scores[taken] = trials[taken], tried[tried <= level]
        step = min(step * np.exp(3 * (len(taken) / count - _WANTED_ACCEPTANCE)), 1.0)
    return step
