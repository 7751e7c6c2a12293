"""Damped Newton descent to a mode of the hyperparameters' posterior."""

from collections.abc import Callable
from typing import Protocol, Self

import numpy as np

from bayes_emul._numerics.arrays import Floats

_SHORTEST_REACH = 0.01
_LONGEST_REACH = 2.0
_AT_LIMIT = 1e-12


class Descending(Protocol):
    """A fit at one value of its p free hyperparameters, where `cost` is minus the log posterior."""

    @property
    def cost(self) -> float: ...

    @property
    def curvature(self) -> tuple[Floats, Floats]:
        """The cost's gradient (p,) and a positive definite Hessian."""

    @property
    def room(self) -> Floats:
        """The farthest that each may move down and up, and a long step for it, as (3, p)."""

    def moved(self, step: Floats) -> Self | None:
        """Return the fit a `step` away, or None if there is none."""


def descend[Fit: Descending](
    fit: Fit, steps: int, tolerance: float, check_stop: Callable[[], None]
) -> Fit:
    """Step until the log posterior gains less than ``tolerance``, at most ``steps`` times."""
    reach, slow = 1.0, 0
    for _ in range(steps if fit.room.size else 0):
        check_stop()
        better, reach = _improve(fit, reach, tolerance)
        if better is None:
            break
        slow = slow + 1 if fit.cost - better.cost < tolerance else 0
        fit = better
        if slow == 2:
            break
    return fit


def _improve[Fit: Descending](fit: Fit, reach: float, tolerance: float) -> tuple[Fit | None, float]:
    """One step within a trust region of size ``reach``, and the region's next size."""
    gradient, hessian = fit.curvature
    down, up, strides = fit.room
    moving = np.where(gradient > 0, -down, up) > _AT_LIMIT
    scales = strides * moving
    curvatures, axes = np.linalg.eigh(hessian * np.outer(scales, scales) + np.diag(1.0 * ~moving))
    while reach >= _SHORTEST_REACH:
        scaled = _damped_step(gradient * scales, curvatures, axes, reach)
        step = np.clip(scaled * scales, down, up)
        expected = -float(gradient @ step + step @ hessian @ step / 2)
        if 0 <= expected < tolerance / 4:
            break
        trial = fit.moved(step)
        length = float(np.abs(scaled).max())
        if trial is None or trial.cost >= fit.cost:
            reach = length / 3
            continue
        gained = (fit.cost - trial.cost) / expected
        if gained > 0.6:
            reach = min(2 * reach, _LONGEST_REACH)
        elif gained < 0.25:
            reach = max(length / 2, _SHORTEST_REACH)
        return trial, reach
    return None, reach


def _damped_step(gradient: Floats, curvatures: Floats, axes: Floats, reach: float) -> Floats:
    """The least damped Newton step that moves no coordinate by more than ``reach``."""
    along = axes.T @ gradient
    dampings = np.linalg.norm(gradient) / reach * 0.6 ** np.arange(40.0)
    steps = -axes @ (along[:, None] / (np.maximum(curvatures, 1e-6)[:, None] + dampings))
    return steps[:, np.flatnonzero(np.abs(steps).max(axis=0) <= reach * (1 + 1e-9))[-1]]
