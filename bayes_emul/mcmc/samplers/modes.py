"""Tells apart the modes in a set of draws, however few draws one of them has."""

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints

MOST_MODES = 8


def separate_modes(points: Floats) -> list[Ints]:
    """The rows of `points` (n, D) in groups with clear gaps between them, the largest first."""
    waiting = [np.arange(len(points))]
    modes: list[Ints] = []
    while waiting:
        rows = waiting.pop(0)
        room = len(modes) + len(waiting) + 1 < MOST_MODES
        if room and (parts := _split_at_gap(points[rows])):
            waiting += [rows[part] for part in parts]
        else:
            modes.append(rows)
    return sorted(modes, key=len, reverse=True)


def _split_at_gap(points: Floats) -> list[Ints]:
    """The two sides of a gap that is wider than their sds together, or nothing if there is none.

    Gaps are sought along each coordinate and each principal axis.
    """
    count, size = points.shape
    if count < 4 * size + 8:
        return []
    scaled = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    along = np.hstack([scaled, scaled @ np.linalg.eigh(scaled.T @ scaled)[1]])
    ordered, sizes = np.sort(along, axis=0), np.arange(1.0, count)[:, None]
    left, right = _running_sds(ordered), _running_sds(ordered[::-1])[::-1]
    # A side with few points says little of its own spread, so it borrows the other's.
    spread = left * (1 + 2 / sizes[::-1]) + right * (1 + 2 / sizes)
    scores = np.diff(ordered, axis=0) / (spread + 1e-12)
    cut, axis = np.unravel_index(np.argmax(scores), scores.shape)
    return np.split(np.argsort(along[:, axis]), [cut + 1]) if scores[cut, axis] > 1 else []


def _running_sds(ordered: Floats) -> Floats:
    """Row i is the sd of the first i + 1 rows; the last row is left out."""
    shifted, sizes = ordered[:-1] - ordered[0], np.arange(1.0, len(ordered))[:, None]
    means = np.cumsum(shifted, axis=0) / sizes
    return np.sqrt(np.maximum(np.cumsum(shifted**2, axis=0) / sizes - means**2, 0.0))
