"""Warm-up: find the modes, fit a proposal to the posterior, and settle what a sweep does.

Its draws are never reported. The chains are exact whatever its faults, but they would not reach a
mode that it had lost. So two warm-ups run independently, and each serves half of the chains.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.running.progress import progress_bar
from bayes_emul.mcmc.samplers.climbing import find_modes, modes_near
from bayes_emul.mcmc.samplers.exploring import escape_rate, explore
from bayes_emul.mcmc.samplers.fitting import refit
from bayes_emul.mcmc.samplers.importance import adapt
from bayes_emul.mcmc.samplers.moves import Moves, Walkers
from bayes_emul.mcmc.samplers.proposal import Components, Proposal
from bayes_emul.mcmc.samplers.scouting import SCOUTS, scout
from bayes_emul.mcmc.samplers.target import Target

WARM_UPS = 2
_JUMPS_SUFFICE = 0.04
"""Above this escape rate, no local move could go further for its evaluations."""
_MOST_STAGES = 5
_MOST_SEARCHES = 3
_LOST_SHARE, _LOST_LOG_WEIGHT = 0.015, 6.0
"""A warm-up has lost a mode if this share of the other's draws weigh so much more than its own."""
_RESCUES, _STUCK = 8, 6.0
"""The drifts per sweep of a chain whose weight is so many times the median, per jump."""
_SWEEP_GAIN, _SWEEP_EVALUATIONS = 0.9, 60
"""A sweep aims to renew this share of a draw, within so many evaluations of each kind of move."""


@dataclass(frozen=True, eq=False)
class Tuning:
    """A warm-up's `proposal`, its moves' `steps` and `repeats` per sweep, and `starts`."""

    proposal: Proposal
    steps: dict[str, float]
    repeats: dict[str, int]
    starts: Walkers

    def evaluations(self, target: Target) -> int:
        """How many points a sweep evaluates."""
        moves = Moves(target, self.proposal, self.steps)
        return sum(count * moves.evaluations(name) for name, count in self.repeats.items())


class _Start(NamedTuple):
    """What a warm-up is given: the `modes` of a similar target, and `known` components."""

    modes: Floats | None = None
    known: tuple[Components, ...] = ()


def search_modes(target: Target, execution: Execution) -> list[Components]:
    """An independent search for each warm-up."""
    return execution.map(_search, [target] * WARM_UPS, "Finding modes")


@np.errstate(all="ignore")
def _search(target: Target, execution: Execution) -> Components:
    return find_modes(target, execution.rng(), 1, execution.check_stop)


def warm_up(
    target: Target, execution: Execution, searches: Sequence[Components] = ()
) -> tuple[Tuning, ...]:
    """Independent tunings. If one finds a mode that the other lost, both search harder.

    They begin from the `searches` of a cheaper form of the target, if there are any.
    """
    starts = [_Start(each.centres) for each in searches] or [_Start()] * WARM_UPS
    for search in range(_MOST_SEARCHES):
        tunings = _tune_all(target, 2**search, starts, execution.child(search))
        if not any(_has_lost(target, one, other) for one in tunings for other in tunings):
            break
        starts = [_Start(known=tuple(tuning.proposal.fitted for tuning in tunings))] * WARM_UPS
    return tunings


def retuned(
    target: Target, earlier: Sequence[Tuning], execution: Execution, visited: Floats | None = None
) -> tuple[Tuning, ...]:
    """Tunings that build on `earlier` ones, with no new search for modes.

    The points that chains have `visited` show where those were too thin: a chain stays long there.
    """
    known = [[each.proposal.fitted] for each in earlier]
    if visited is not None:
        points, stays = np.unique(visited.reshape(-1, target.size), axis=0, return_counts=True)
        with np.errstate(all="ignore"):
            patches = [scout(target, own[0], points[np.argsort(-stays)[:SCOUTS]]) for own in known]
        known = [
            [*own, patch._replace(weights=patch.weights / 4)]
            for own, patch in zip(known, patches, strict=True)
        ]
    return _tune_all(target, 0, [_Start(known=tuple(own)) for own in known], execution)


def _tune_all(
    target: Target, effort: int, starts: list[_Start], execution: Execution
) -> tuple[Tuning, ...]:
    with progress_bar(len(starts) * 100, "Warming up", execution.progress) as bar:
        work = partial(_tune_in_stages, target, effort, None if execution.executor else bar)
        return tuple(replace(execution, progress=False).map(work, starts))


def _tune_in_stages(
    target: Target, effort: int, bar: Any, start: _Start, execution: Execution
) -> Tuning:
    done = 0.0

    def advance(stage_end: float) -> None:
        """A stage's length is not known beforehand, so each step covers a share of the rest."""
        nonlocal done
        execution.check_stop()
        step, done = (stage_end - done) / 8, done + (stage_end - done) / 8
        if bar is not None:
            bar.update(step)

    with np.errstate(all="ignore"):
        rng = execution.rng()
        parts, climbing = list(start.known), partial(advance, 40.0)
        if start.modes is not None:
            parts = [modes_near(target, start.modes, climbing), *parts]
        elif effort:
            parts = [find_modes(target, rng, effort, climbing), *parts]
        proposal = Proposal(Components.joined(parts))
        return tune(target, proposal, rng, partial(advance, 99.0))


def tune(
    target: Target, proposal: Proposal, rng: np.random.Generator, advance: Callable[[], None]
) -> Tuning:
    """Fit the proposal by importance sampling, and by local moves too if that is not enough."""
    steps = {"drift": 0.5, "leap": 0.5}
    proposal, rate, starts = adapt(target, proposal, rng, advance)
    if rate > _JUMPS_SUFFICE and not target.blocks:
        return _planned(Moves(target, proposal, steps), {"jump": rate}, starts)
    walkers = starts.take(np.arange(min(24 + 4 * target.shared, 96)) % len(starts.u))
    for _ in range(_MOST_STAGES):
        found = explore(Moves(target, proposal, steps), walkers, rng, advance)
        steps, walkers, even = found.moves.steps, found.walkers, np.ones(len(found.visited))
        rate = escape_rate(found.moves, walkers, rng)
        tested = Tuning(proposal, steps, {}, walkers)
        proposal = Proposal(
            refit(proposal.fitted, found.visited, even, target.blocks, rng, found.worth)
        )
        if rate > _JUMPS_SUFFICE:
            break
    moves = Moves(target, tested.proposal, steps)
    gains = {"jump": rate} | ({} if rate > _JUMPS_SUFFICE else {found.move: found.gain})
    return _planned(moves, gains, walkers)


def _planned(moves: Moves, gains: dict[str, float], starts: Walkers) -> Tuning:
    """With how often a sweep makes each move. Jumps reach every mode, so some are always made."""
    repeats = {
        name: int(
            np.clip(_SWEEP_GAIN / gain + 0.5, 1, 1 + _SWEEP_EVALUATIONS / moves.evaluations(name))
        )
        for name, gain in gains.items()
    }
    if len(gains) > 1:
        repeats["jump"] = int(np.clip(1000 * gains["jump"], 2, 20))
    else:
        repeats["rescue"] = _RESCUES
    if moves.target.blocks or (moves.target.thresholds and len(gains) > 1):
        repeats["hop"] = 1
    stuck = np.median(moves.log_weight(starts)) + np.log(_STUCK * repeats["jump"])
    return Tuning(moves.proposal, moves.steps | {"rescue": float(stuck)}, repeats, starts)


def _has_lost(target: Target, one: Tuning, other: Tuning) -> bool:
    """Whether `one` all but never proposes where `other` found the posterior to be."""
    moves = Moves(target, one.proposal, one.steps)
    own: Floats = moves.log_weight(one.starts)
    limit = np.median(own) + max(_LOST_LOG_WEIGHT, 5 * own.std())
    judged = "rescue" in one.repeats  # otherwise its proposal is known to be poor
    return judged and bool(np.mean(moves.log_weight(other.starts) > limit) > _LOST_SHARE)
