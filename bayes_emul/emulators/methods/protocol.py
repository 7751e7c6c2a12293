"""What every emulation method takes and gives, on standardised inputs and one output."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.mcmc.running.execution import Execution


@dataclass(frozen=True, eq=False)
class Runs:
    """Simulator runs of one output.

    `scale` is the output's unit in the user's units, for settings such as a fixed nugget.
    Rows with the same `groups` label come from one run, and stay together in a fold.
    `relative_noise` (rows,) is each row's noise variance over the nugget, which is then that of a
    row with the value 1. None means 1 for every row.
    """

    inputs: InputSpace
    z: Floats
    y: Floats
    scale: float
    groups: Ints
    stochastic: bool
    relative_noise: Floats | None = None

    @property
    def root_precisions(self) -> Floats:
        """The factors (rows,) that make the rows' noise equal."""
        return np.ones(len(self.y)) if self.relative_noise is None else self.relative_noise**-0.5

    def subset(self, rows: Ints | Bools) -> Runs:
        """Some of the rows, on the same scales."""
        noise = None if self.relative_noise is None else self.relative_noise[rows]
        z, y, groups = self.z[rows], self.y[rows], self.groups[rows]
        return replace(self, z=z, y=y, groups=groups, relative_noise=noise)


@runtime_checkable
class Method(Protocol):
    """Frozen settings that know how to fit.

    A method may also have `stack_settings()`, which returns its `StackSettings`. Without that, a
    stack fits it as it is. If it has a positive `nugget`, a stack does not rescale the intervals.
    """

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """Return the posterior given `runs`."""


@dataclass(frozen=True)
class StackSettings:
    """The cheaper variants of a method that a stack uses where the full one is not worth its cost.

    Attributes:
        fold: This is fitted to each fold, to find the method's weight.
        minor: This is fitted to all the runs if the weight is small.
        unweighted: This is fitted if the weight is zero, only for the draws that it reports.
        most_runs: The method is left out of a stack that has more rows than this.
        screen: If given, this comes first, and returns errors at all the runs that may flatter the
            method. The method is left out unless they are clearly the least, or if they are None.
    """

    fold: Method
    minor: Method
    unweighted: Method | None = None
    most_runs: float = math.inf
    screen: Callable[[Runs, Execution], Floats | None] | None = None


def stack_settings(method: Method) -> StackSettings:
    """Return the method's own settings for a stack, or the plain ones if it states none."""
    stated = getattr(method, "stack_settings", None)
    return stated() if stated else StackSettings(fold=method, minor=method)
