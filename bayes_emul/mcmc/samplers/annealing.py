"""Warm-up: a population is annealed from the prior to the posterior, finding its modes.

This is sequential Monte Carlo. Its draws are never reported: they only shape the proposal and
start the chains, which are exact whatever the population's faults.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.running.progress import progress_bar
from bayes_emul.mcmc.samplers.modes import MOST_MODES
from bayes_emul.mcmc.samplers.moves import Moves, Walkers
from bayes_emul.mcmc.samplers.proposal import Proposal, fit_proposal
from bayes_emul.mcmc.samplers.refining import refine, resample
from bayes_emul.mcmc.samplers.schedule import (
    FIRST_STEPS,
    allocate,
    escape_rate,
    plan_sweep,
    team_size,
    try_moves,
)
from bayes_emul.mcmc.samplers.scouting import find_lost_modes
from bayes_emul.mcmc.samplers.spreading import MOST_PIECES, SpreadTarget
from bayes_emul.mcmc.samplers.target import Target

SWEEPS_PER_BATCH = 50
PASS_COST = 20_000.0
"""Rough microseconds for one pass over the population, which is larger when it is cheaper."""

_SURVIVING_SHARE = 0.45
_MOST_WALKERS = 1200
_DEAR = 10_000.0
"""Past so many microseconds for a point, warm-up makes do with the least that works."""
_MOST_STARTS = 256
_WORTH_REFINING = 0.1
_MOST_REFINED_SCORES = 30
_MOST_STAGES = 400
_PRIOR_BATCHES = 40
_MOST_REMEMBERED = 4000
_SCOUTS, _EARLY_STAGES, _MOST_SEARCHES = 32, 4, 3


@dataclass(frozen=True, eq=False)
class Tuning:
    """What warm-up learned: the moves' settings, their `repeats` per sweep, and `starts`.

    `sweep_cost` is in rough microseconds, `stages` counts the temperatures, and each chain has
    so many `walkers`, which share the repeats.
    """

    proposal: Proposal
    steps: dict[str, float]
    repeats: dict[str, float]
    starts: Floats
    sweep_cost: float
    stages: int
    walkers: int = 1


def anneal(target: Target, execution: Execution, label: str = "Warming up") -> Tuning:
    """Explore `target`, and tune a sampler for it."""
    with (
        replace(execution, executor=None).pool(MOST_PIECES) as threads,
        progress_bar(100, label, execution.progress) as bar,
    ):
        population = _Population(SpreadTarget(target, threads), execution.rng())
        stages = 0
        while population.power < 1:
            execution.check_stop()
            stages += 1
            population.cool(last=stages == _MOST_STAGES)
            population.stir()
            bar.update(int(80 * (1 - 0.85**stages)) - bar.n)
        population.settle(execution.check_stop)
        bar.update(90 - bar.n)
        for _ in range(_MOST_SEARCHES if target.size <= _MOST_REFINED_SCORES else 0):
            if not population.recover_modes(execution.check_stop):
                break
            population.settle(execution.check_stop)
        return population.tuning(stages, execution)


class _Population:
    """Walkers in two halves, each moved by a proposal fitted to the other.

    A proposal fitted to the very walkers that it moves would flatter itself, and drag them in.
    """

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng, self.dear = target, rng, target.point_cost > _DEAR
        least = 16 * target.shared + 32 if self.dear else 30 * target.shared + 100
        self.half = int(max(min(PASS_COST / target.point_cost, _MOST_WALKERS), least)) // 2
        self.walkers = _draw_possible(target, 2 * self.half, rng)
        self.power, self.steps, self.jump_rate = 0.0, FIRST_STEPS, 0.0
        self.memory: list[list[Floats]] = [[], []]
        self.early: list[Floats] = []

    def cool(self, last: bool) -> None:
        """Raise the likelihood's power as far as leaves enough walkers, and resample them."""
        self.early = [*self.early, self.walkers.u][:_EARLY_STAGES]
        values = self.walkers.log_likelihood - self.walkers.log_likelihood.max()
        room = 1.0 - self.power
        rise = room if last else _largest_rise(values, room)
        self.power = 1.0 if rise == room else self.power + rise
        # Resampling keeps the order, so relatives stay in the same half.
        self._restart(self.walkers.take(resample(np.exp(rise * values), 2 * self.half, self.rng)))

    def stir(self) -> None:
        """Move every walker until it has mostly forgotten where it was."""
        sides: list[Walkers] = []
        repeats: dict[str, float] = {}
        for side in (0, 1):
            moves = Moves(self.target, self._fit(self.memory[1 - side]), self.steps, self.power)
            walkers, self.jump_rate = moves.jump(self._side(side), self.rng)
            if side == 0:
                moves, repeats = self._plan(moves, walkers)
            for turn in range(int(max(repeats.values()))):
                for name in (name for name in repeats if repeats[name] > turn):
                    walkers, _ = getattr(moves, name)(walkers, self.rng)
                if turn & (turn + 1) == 0:
                    self.memory[side].append(walkers.u)
            sides.append(walkers)
        self.walkers = Walkers.joined(sides)

    def settle(self, check_stop: Callable[[], None]) -> None:
        """Stir at the posterior itself, while that still improves the proposal."""
        slow = self.target.point_cost > 300
        for done in range(2 if self.dear else 4 if slow else 6):
            check_stop()
            self.stir()
            if (done > 0 and self.jump_rate > 0.6) or (
                self.refinable and self.jump_rate < 0.05 and slow
            ):
                break

    def recover_modes(self, check_stop: Callable[[], None]) -> bool:
        """Give any lost mode an equal share of the walkers, which jumps will then correct."""
        moves = Moves(self.target, self._fit(*self.memory), self.steps)
        count = _SCOUTS // (4 if self.dear else 2 if self.target.point_cost > 1000 else 1)
        starts = self.rng.choice(np.concatenate(self.early), count, replace=False)
        modes = find_lost_modes(moves, self.walkers, starts, check_stop)[: MOST_MODES - 1]
        if not modes:
            return False
        owners, u = np.arange(2 * self.half) % (len(modes) + 1), self.walkers.u.copy()
        for owner, (peak, root) in enumerate(modes, 1):
            noise = self.rng.standard_normal((np.sum(owners == owner), len(peak)))
            u[owners == owner] = peak + 0.8 * noise @ np.linalg.inv(root)
        placed = moves.evaluate(u)
        possible = np.isfinite(placed.log_likelihood)
        rows = np.arange(len(u)) + len(u) * possible
        self._restart(Walkers.joined([self.walkers, placed]).take(rows))
        return True

    @property
    def refinable(self) -> bool:
        """Whether importance sampling is affordable, and has a chance in so many dimensions."""
        return not self.dear and self.target.size <= _MOST_REFINED_SCORES

    def tuning(self, stages: int, execution: Execution) -> Tuning:
        """Settings for the chains."""
        moves, trial = Moves(self.target, self._fit(self.memory[0]), self.steps), self._side(1)
        rate, starts = escape_rate(moves, trial, self.rng), self.walkers.u
        proposal = self._fit(self.memory[0], self.memory[1])
        if rate < _WORTH_REFINING and self.refinable:
            refined = refine(
                self.target, proposal, 400 + 150 * self.target.size, self.rng, execution
            )
            if refined is not None:
                proposal, trial = refined[0], refined[1].take(slice(None, None, 15))
                moves = Moves(self.target, proposal, self.steps)
                # Some chains still start where the population was, in case it knew better.
                rate, starts = (
                    escape_rate(moves, trial, self.rng),
                    np.vstack([starts[::4], trial.u]),
                )
        moves, gains = try_moves(moves, trial, rate, 3 * self._effort, self.rng)
        walkers = team_size(self.target, rate)
        costs = {name: moves.cost(name, walkers) for name in gains}
        if walkers == 1:
            costs["jump"] = moves.cost("jump", SWEEPS_PER_BATCH)
        repeats = plan_sweep(gains, costs, self.target)
        cost = sum(repeats[name] * costs[name] for name in repeats)
        starts = self.rng.permutation(starts)[:_MOST_STARTS]
        return Tuning(proposal, moves.steps, repeats, starts, float(cost), stages, walkers)

    @property
    def _effort(self) -> int:
        return min(max(self.half // 3, 16), 48)

    def _plan(self, moves: Moves, walkers: Walkers) -> tuple[Moves, dict[str, float]]:
        if self.dear and self.jump_rate > 0.3:
            return moves, {"jump": 1.0}
        moves, gains = try_moves(moves, walkers, self.jump_rate, self._effort, self.rng)
        self.steps = moves.steps
        costs = {name: moves.cost(name, self.half) for name in gains}
        budget = (10 + self.target.size if self.refinable else 70) * costs["jump"]
        repeats = allocate(gains, costs, self.target.shared, goal=1.5, budget=budget)
        # One jump has been made already, and only a local move can leave the proposal's reach.
        return moves, {**repeats, "jump": repeats["jump"] - 1, "drift": max(repeats["drift"], 1)}

    def _restart(self, walkers: Walkers) -> None:
        self.walkers = walkers
        self.memory = [[self._side(side).u] for side in (0, 1)]

    def _side(self, side: int) -> Walkers:
        return self.walkers.take(slice(side * self.half, (side + 1) * self.half))

    def _fit(self, *memories: list[Floats]) -> Proposal:
        recent = [np.concatenate(memory)[-_MOST_REMEMBERED:] for memory in memories]
        return fit_proposal(np.concatenate(recent), self.target.blocks, self.rng)


def _draw_possible(target: Target, count: int, rng: np.random.Generator) -> Walkers:
    """At least `count` draws from the prior where the likelihood is positive, if there are any."""
    found = Walkers(np.empty((0, target.size)), np.empty(0))
    for _ in range(_PRIOR_BATCHES):
        u = rng.standard_normal((count, target.size))
        values = target.log_likelihood(u)
        batch = Walkers(u, values).take(np.isfinite(values))
        found = Walkers.joined([found, batch])
        if len(found.u) >= count:
            break
    if len(found.u) < 2 * target.shared + 4:
        raise DataError(target.describe_failure())
    return found


def _largest_rise(values: Floats, room: float) -> float:
    """The rise in power, up to `room`, at which the weights keep their effective share."""

    def keeps_enough(rise: float) -> bool:
        weights = np.exp(rise * values)
        return bool(weights.sum() ** 2 >= _SURVIVING_SHARE * len(values) * (weights @ weights))

    if keeps_enough(room):
        return room
    low, high = -300.0, np.log10(room)
    for _ in range(18):
        middle = (low + high) / 2
        low, high = (middle, high) if keeps_enough(10**middle) else (low, middle)
    return float(10**low)
