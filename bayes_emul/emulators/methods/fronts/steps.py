"""Fronts that are true steps, which may lie anywhere that leaves each run on its side."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.compiling import compiled
from bayes_emul.emulators.methods.fronts.likelihood import FrontFit, Placement, Problem
from bayes_emul.emulators.methods.gaussian_process.descent import descend

_STEP_LOG_SHARPNESS = 30.0
_TOLERANCE = 3.0
"""The fall in the process's log posterior that another place for a step may cost."""
_PLACEMENTS, _TRAJECTORIES, _HALVINGS, _REFITTING_STEPS = 6, 20, 5, 10
_MOST_BOUNCES = 20_000


def hardened(fit: FrontFit, check_stop: Callable[[], None]) -> FrontFit:
    """Make a step of each front that has too few runs within its width, if they allow it.

    The process would spike within that width. The descent often leaves runs just on the wrong side,
    so the step is also tried where the nearest runs' values put it.
    """
    for front in _unresolved(fit):
        log_sharpness = fit.placement.log_sharpness.copy()
        log_sharpness[front] = _STEP_LOG_SHARPNESS
        step = replace(fit.placement, log_sharpness=log_sharpness)
        trials = (_refitted(fit, each, check_stop) for each in (step, _resorted(fit, step, front)))
        best = min(filter(None, trials), key=lambda trial: trial.process.cost, default=fit)
        if best.process.cost < fit.process.cost + fit.problem.least_gain:
            fit = best
    return fit


def placements(fit: FrontFit, rng: np.random.Generator) -> list[FrontFit]:
    """Return `fit` with its steps at their mean place, and then at several drawn places."""
    if not (fronts := _unresolved(fit)):
        return [fit]
    draws = np.tile(fit.placement.coefficients, (_TRAJECTORIES, 1, 1))
    for front in fronts:
        draws[:, front, fit.placement.free[front]] = _same_sides(fit, front, rng)
    centre = _towards(fit, draws.mean(axis=0))
    return [centre, *(_towards(centre, each) for each in draws[::-2][: _PLACEMENTS - 1])]


def _unresolved(fit: FrontFit) -> list[int]:
    """Return the fronts that have too few runs within their width to fix where they lie."""
    return [f for f in fit.dividing if fit.within[f] < fit.placement.free[f].sum()]


def _placed(fit: FrontFit, placement: Placement, problem: Problem | None = None) -> FrontFit | None:
    return FrontFit.of(problem or fit.problem, placement, fit.process.structure, fit.process.vector)


def _refitted(
    fit: FrontFit, placement: Placement, check_stop: Callable[[], None]
) -> FrontFit | None:
    """Return `fit` with other fronts, and the kernel's hyperparameters that suit those."""
    if (placed := _placed(fit, placement)) is None:
        return None
    process = descend(placed.process, _REFITTING_STEPS, _TOLERANCE / 3, check_stop)
    return _placed(replace(placed, process=process), placement)


def _resorted(fit: FrontFit, step: Placement, front: int) -> Placement:
    """Put each run near a step on the side that foresees it better, by the widest margin."""
    problem, near, sides = fit.problem, fit.nearest(front), fit.levels[front]
    far = problem.subset(np.delete(np.arange(len(sides)), near))
    if (others := _placed(fit, step, far)) is None:
        return step
    coordinates, errors = fit.process.data.z[near], []
    for side in (-1.0, 1.0):
        coordinates[:, fit.level_coordinate(front) + 1] = side
        errors.append(np.abs(others.mean(coordinates) - problem.data.y[near]))
    sides[near] = errors[0] - errors[1]
    walls, sds = _walls(fit, front, sides)
    # The shortest x with walls @ x >= 1, by Lawson and Hanson's least distance programming.
    system, target = np.vstack([walls.T, np.ones(len(walls))]), np.eye(len(sds) + 1)[-1]
    widest = walls.T @ nnls(system, target, maxiter=50 * len(walls))[0]
    if np.any(walls @ widest <= 0) or not widest[1:].any():
        return step
    coefficients = step.coefficients.copy()
    coefficients[front, step.free[front]] = sds * widest / np.linalg.norm((sds * widest)[1:])
    return replace(step, coefficients=coefficients)


def _towards(fit: FrontFit, coefficients: Floats) -> FrontFit:
    """Move the fronts as far towards these as the process allows; it may use their polynomials."""
    own = fit.placement.coefficients
    for share in 0.5 ** np.arange(_HALVINGS):
        trial = _placed(
            fit, replace(fit.placement, coefficients=own + share * (coefficients - own))
        )
        if trial is not None and trial.process.cost < fit.process.cost + _TOLERANCE:
            return trial
    return fit


def _walls(fit: FrontFit, front: int, sides: Floats) -> tuple[Floats, Floats]:
    """Return the rows (n, K) that keep each run on its side, and the sds (K,) that are their units.

    Those are of the Gaussian prior that matches the Cauchy one at the fitted coefficients.
    """
    free = fit.placement.free[front]
    sds = np.hypot(fit.problem.scales[free], fit.placement.coefficients[front, free])
    walls = fit.problem.columns[free].T * sds
    return walls * (np.where(sides < 0, -1, 1) / np.linalg.norm(walls, axis=1))[:, None], sds


def _same_sides(fit: FrontFit, front: int, rng: np.random.Generator) -> Floats:
    """Draw a front's free coefficients from their prior, given the side of each run."""
    walls, sds = _walls(fit, front, fit.levels[front])
    own = fit.placement.coefficients[front, fit.placement.free[front]]
    velocities = rng.standard_normal((_TRAJECTORIES, len(own)))
    draws = sds * normals_in_cone(walls, own / sds, velocities)
    return draws / np.linalg.norm(draws[:, 1:], axis=1, keepdims=True)


def normals_in_cone(walls: Floats, start: Floats, velocities: Floats) -> Floats:
    """Return a chain of standard normals `x` (T, K) with `walls @ x > 0`, for walls of length 1.

    This is Pakman and Paninski's exact Hamiltonian Monte Carlo: from each of the standard normal
    `velocities` (T, K), a quarter of an orbit that bounces off the walls.
    """
    extended, chain = np.hstack([walls @ walls.T, walls]), [start]
    for velocity in velocities:
        position = np.append(walls @ chain[-1], chain[-1])
        done = _orbit(extended, position, np.append(walls @ velocity, velocity))
        chain.append(position[len(walls) :] if done else chain[-1])
    return np.array(chain[1:])


@compiled
def _orbit(walls: Floats, position: Floats, velocity: Floats) -> bool:
    """Move in place, and say if it ended. Each vector starts with its part along every wall."""
    left = np.pi / 2
    for _ in range(_MOST_BOUNCES):
        hit, soonest = -1, 1 / np.tan(left)
        for wall in range(len(walls)):
            cotangent = -velocity[wall] / max(position[wall], 1e-300)
            if cotangent > soonest:
                hit, soonest = wall, cotangent
        time = left if hit < 0 else np.arctan2(1.0, soonest)
        cos, sin = np.cos(time), np.sin(time)
        for k in range(len(position)):
            here = position[k]
            position[k] = cos * here + sin * velocity[k]
            velocity[k] = cos * velocity[k] - sin * here
        if hit < 0:
            return True
        velocity -= 2 * velocity[hit] * walls[hit]
        left -= time
    return False
