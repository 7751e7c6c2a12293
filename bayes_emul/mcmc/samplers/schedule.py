"""Tunes the moves' step sizes, and decides how often each move is worth making."""

from dataclasses import replace

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.samplers.moves import LOCAL_MOVES, MOVE_OVERHEAD, Moves, Walkers
from bayes_emul.mcmc.samplers.target import Target

FIRST_STEPS = {"drift": 0.5, "shift": 0.7, "leap": 0.5}

_ACCEPTANCE = {"drift": 0.3, "shift": 0.3, "leap": 0.7}
_LARGEST_STEPS = {"drift": 0.8, "shift": 3.0, "leap": 1.0}
_LARGEST_TEAM = 16
"""Walkers that never mixed would give an R-hat near 1 + 1 / (2 * team), which must still show."""
_JUMPS_SUFFICE = 0.15
"""Above this acceptance rate no costlier move can compete, so none is tried."""


def escape_rate(moves: Moves, walkers: Walkers, rng: np.random.Generator) -> float:
    """One over the mean number of jumps that a walker needs before it moves.

    The plain acceptance rate would hide the places where the proposal is too thin, and where a
    chain therefore sticks.
    """
    offers = moves.log_weight(moves.evaluate(moves.proposal.sample(len(walkers.u), rng)))
    ratios = np.minimum(offers - moves.log_weight(walkers)[:, None], 0.0)
    return float(1 / np.mean(1 / np.maximum(np.exp(ratios).mean(axis=1), 1e-12)))


def try_moves(
    moves: Moves, walkers: Walkers, jump_rate: float, effort: int, rng: np.random.Generator
) -> tuple[Moves, dict[str, Floats]]:
    """Tune the moves on about `effort` walkers, and measure each one's gain.

    A gain (D,) is one minus the correlation of each score before and after the move.
    """
    gains = {"jump": np.full(moves.target.size, 0.8 * jump_rate)}
    variance = walkers.u.var(axis=0) + 1e-300
    for name in _candidates(moves, jump_rate):
        count = effort if name in ("drift", "shift") else max(effort // 3, 8)
        trial = walkers.take(rng.integers(len(walkers.u), size=count))
        for _ in range(6):
            moved, rate = getattr(moves, name)(trial, rng)
            squares = np.mean((moved.u - trial.u) ** 2, axis=0)
            moves, settled = _adjust_step(moves, name, rate)
            if settled:
                break
        gains[name] = np.minimum(squares / (2 * variance), 0.9)
    return moves, gains


def _candidates(moves: Moves, jump_rate: float) -> list[str]:
    if jump_rate > _JUMPS_SUFFICE:
        return ["drift"]
    target = moves.target
    usable = {"shift": target.shared > 0, "hop": bool(target.blocks)}
    return [name for name in LOCAL_MOVES if usable.get(name, True)]


def _adjust_step(moves: Moves, name: str, rate: float) -> tuple[Moves, bool]:
    """Steer a step towards its acceptance rate, and say whether it was near enough already."""
    if name not in _ACCEPTANCE:
        return moves, True
    miss = rate - _ACCEPTANCE[name]
    factor = np.exp((1.2 if name == "leap" else 2.5) * miss)
    step = float(np.clip(moves.steps[name] * factor, 1e-4, _LARGEST_STEPS[name]))
    settled = abs(miss) < 0.2 or step == moves.steps[name]
    return replace(moves, steps={**moves.steps, name: step}), settled


def team_size(target: Target, jump_rate: float) -> int:
    """How many walkers a chain should have, so that its local moves come in batches too."""
    if jump_rate > 2 * _JUMPS_SUFFICE:
        return 1
    return int(
        np.clip(3 * (target.call_cost + MOVE_OVERHEAD) / target.point_cost, 1, _LARGEST_TEAM)
    )


def plan_sweep(
    gains: dict[str, Floats], costs: dict[str, float], target: Target
) -> dict[str, float]:
    """How often a chain makes each move in a sweep.

    Jumps reach every mode and local moves cannot stick, so each kind always keeps a share of the
    time. The worse the jumps are, the less their measured gain is trusted.
    """
    budget = max(4000.0, min(40 * target.point_cost, 40_000.0), 12 * target.point_cost)
    # Where most jumps succeed, a second one in a sweep adds less than a second sweep would.
    goal, fewest_drifts = (0.5, 0.02) if gains["jump"][0] > 0.4 else (1.2, 0.04)
    repeats = allocate(gains, costs, target.shared, goal, budget)
    spent = {name: repeats[name] * costs[name] for name in repeats}
    jumping = max(spent.pop("jump"), 0.05 * sum(spent.values()), costs["jump"])
    owed = jumping * np.clip(0.07 / (gains["jump"][0] + 1e-12), 0.15, 1.5)
    if sum(spent.values()) < owed:
        local = {name: gains[name] for name in spent}
        repeats = allocate(local, costs, target.shared, goal=np.inf, budget=owed)
        share = owed / sum(repeats[name] * costs[name] for name in repeats)
        repeats = {name: float(share * count) for name, count in repeats.items()}
    drifts = max(repeats["drift"], fewest_drifts)
    return {**repeats, "drift": float(drifts), "jump": float(round(jumping / costs["jump"]))}


def allocate(
    gains: dict[str, Floats], costs: dict[str, float], shared: int, goal: float, budget: float
) -> dict[str, float]:
    """How often to make each move so that correlations fall to exp(-goal), within a `budget`.

    Greedy: each round buys the move that lowers the remaining correlation most for its cost.
    The shared scores count one by one, and all the blocks' together as much as those.
    """
    rates = {name: -np.log1p(-gain) for name, gain in gains.items()}
    size = len(rates["drift"])
    weights = np.where(np.arange(size) < shared, 1 / max(shared, 1), 1 / max(size - shared, 1))
    repeats, left, spent = dict.fromkeys(gains, 0.0), np.ones(size), 0.0
    while spent < budget and _worst(left, shared) > np.exp(-goal):
        # Cheap moves are bought in lots, so that this loop stays short.
        lots = {name: max(1.0, spent / 10 // costs[name]) for name in gains}
        after = {name: left * np.exp(-lots[name] * rates[name]) for name in gains}
        worth = {
            name: weights @ (left**2 - after[name] ** 2) / (lots[name] * costs[name])
            for name in gains
        }
        best = max(worth, key=worth.__getitem__)
        repeats[best] += lots[best]
        left, spent = after[best], spent + lots[best] * costs[best]
    return repeats


def _worst(correlations: Floats, shared: int) -> float:
    """A block's gain is measured roughly, so the worst few of them are passed over."""
    blocks = correlations[shared:]
    return max(correlations[:shared].max(initial=0), np.quantile(blocks, 0.7) if len(blocks) else 0)
