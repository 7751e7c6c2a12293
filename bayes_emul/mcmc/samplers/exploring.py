"""Warm-up by local moves, for posteriors that importance sampling cannot learn alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.samplers.moves import Moves, Walkers

_ACCEPTANCE = {"drift": 0.25, "leap": 0.7}
_TUNING_TRIES, _TRIAL_WALKERS = 8, 8
_WANTED_TRAVEL = 3.0
"""A stage lasts until each walker has made about this many independent draws,"""
_MOST_EVALUATIONS = 300
"""or until it has had this many evaluations, and at least three moves."""


class Explored(NamedTuple):
    """The tuned `moves`, the best local `move` with its `gain`, and where the `walkers` went.

    A gain is one minus the correlation of a slow score before and after the move. Each of the
    points `visited` is `worth` so many independent draws.
    """

    moves: Moves
    move: str
    gain: float
    walkers: Walkers
    visited: Floats
    worth: float


def explore(
    moves: Moves, walkers: Walkers, rng: np.random.Generator, advance: Callable[[], None]
) -> Explored:
    """Tune the local moves, and move the walkers with the one that goes furthest per evaluation."""
    gains, variance = {}, np.sum(moves.proposal.local_root**2, axis=1)
    for name in _ACCEPTANCE:
        trial = walkers if name == "drift" else walkers.take(slice(_TRIAL_WALKERS))
        for _ in range(_TUNING_TRIES):
            advance()
            moved, rate = getattr(moves, name)(trial, rng)
            gains[name] = _gain(trial, moved, variance)
            moves, trial, before = _steered(moves, name, rate), moved, moves.steps[name]
            if abs(rate - _ACCEPTANCE[name]) < 0.2 or moves.steps[name] == before:
                break
    move = max(gains, key=lambda name: gains[name] / moves.evaluations(name))
    affordable = max(_MOST_EVALUATIONS // moves.evaluations(move), 3)
    visited, travelled = list[Floats](), list[float]()
    while len(visited) < affordable and (sum(travelled) < _WANTED_TRAVEL or len(visited) < 3):
        advance()
        moved, rate = getattr(moves, move)(walkers, rng)
        travelled.append(_gain(walkers, moved, variance))
        moves = _steered(moves, move, _ACCEPTANCE[move] + (rate - _ACCEPTANCE[move]) / 3)
        walkers = moves.hop(moved, rng)[0] if moves.target.blocks else moved
        visited.append(walkers.u)
    gain = float(np.mean(travelled))
    worth = min(gain / (2 - gain) + 1 / len(visited), 1.0)
    return Explored(moves, move, gain, walkers, np.concatenate(visited), worth)


def escape_rate(moves: Moves, walkers: Walkers, rng: np.random.Generator) -> float:
    """One over the mean number of jumps that these walkers need before they move."""
    offers = moves.log_weight(Walkers.at(moves.target, moves.proposal.sample(200, rng)))
    ratios = np.minimum(offers - moves.log_weight(walkers)[:, None], 0.0)
    return float(1 / np.mean(1 / np.maximum(np.exp(ratios).mean(axis=1), 1e-12)))


def _gain(before: Walkers, after: Walkers, variance: Floats) -> float:
    """The lower quartile over the scores, as the very least is mostly chance."""
    squares = np.mean((after.u - before.u) ** 2, axis=0)
    return float(np.clip(np.quantile(squares / (2 * variance), 0.25), 1e-9, 0.9))


def _steered(moves: Moves, name: str, rate: float) -> Moves:
    """With the move's step nearer to one that has the wanted acceptance rate."""
    factor = np.exp((1.2 if name == "leap" else 3.0) * (rate - _ACCEPTANCE[name]))
    step = float(np.clip(moves.steps[name] * factor, 1e-4, 1.0))
    return replace(moves, steps=moves.steps | {name: step})
