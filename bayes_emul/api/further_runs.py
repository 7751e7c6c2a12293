"""An emulator's methods for choosing further runs, and for taking their results."""

from concurrent.futures import Executor
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_emul.campaigns.choosing.for_emulator import propose_for_emulator
from bayes_emul.campaigns.updating import updated
from bayes_emul.data.errors import ConvergenceWarning, ModelWarning, warn
from bayes_emul.emulators.results import summaries
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas

Seed = int | np.random.Generator | None


class GrowingEmulator(FittedEmulator):
    """The part of `Emulator` that concerns further runs."""

    def propose(
        self, count: int, seed: Seed = None, *, constraints: Any = (), costs: Any = None
    ) -> pd.DataFrame:
        """The inputs of the runs that most improve it over the inputs' laws, best first.

        Args:
            count: How many runs. Each allows for those before it, so they can run side by side.
            seed: Makes the choice repeatable.
            constraints: Inequalities that every run must meet, as for `design`.
            costs: With several fidelities, what a run costs at each level, as in `{1: 1, 2: 20}`.
                The levels are then chosen too, for the most gain per cost, and given in a column.
        """
        with single_threaded_blas():
            return propose_for_emulator(
                self, count, constraints, costs, Execution.create(seed).rng()
            )

    def update(
        self,
        x: Any,
        y: Any = None,
        *,
        failed: Any = None,
        seed: Seed = None,
        progress: bool | None = None,
        executor: Executor | None = None,
        workers: int | None = None,
    ) -> Self:
        """A new emulator with these runs too, and with the same laws and settings.

        Args:
            x, y: As for `emulate`. Without `y`, the outputs are columns of `x`, as `run` gives
                them. A run with missing outputs has failed, and teaches where runs fail.
                Of several fidelities, runs are the top level's unless `x` has that column.
            failed: A placeholder that marks a failed run, or a list of those. By default, those
                that this emulator was given.
            seed: By default this emulator's own.
        """
        execution = Execution.create(
            self.seed if seed is None else seed, executor, workers, progress
        )
        fitted = updated(self, x, y, failed, execution)
        for note in summaries.model_warnings(fitted):
            warn(note, ModelWarning)
        for note in summaries.convergence_warnings(fitted):
            warn(note, ConvergenceWarning)
        return type(self)(**{field.name: getattr(fitted, field.name) for field in fields(fitted)})
