"""`Calibration`: the statement of an inverse problem, as users hold it."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import fields
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.api.campaign import sample_with_budget
from bayes_emul.api.posterior import Posterior
from bayes_emul.calibration.inference.joint import check_joint
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.results.assembling import draw_posterior
from bayes_emul.calibration.results.pointwise import prior_replicates
from bayes_emul.calibration.results.posterior import experiment_named
from bayes_emul.calibration.statement.discrepancy import GPDiscrepancy
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.statement import Statement, read_experiments, read_statement
from bayes_emul.campaigns.focus.stating import Deferred, runs_program
from bayes_emul.data.checks import check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import assign
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running.driver import check_lengths
from bayes_emul.mcmc.running.execution import Execution


class Calibration(Statement):
    """The model `y = simulator(x, parameters) + discrepancy(x) + error`.

    Args:
        simulator: A fitted emulator; or a cheap function that takes the design variables as
            arrays and the parameters as numbers, by name; or an expensive one, or a `Command`, to
            be sampled with a `budget`; or a dict of named `Experiment`s.
        observations: The measurements, unless the experiments hold their own.
        parameters: Each parameter's prior, by name. None, or a plain list of names, takes the
            emulator's law for that input. A `Population` gives each experiment its own value.
        discrepancy: None or a `GPDiscrepancy`. Left out, it is a `GPDiscrepancy()` if there are
            design variables or a coordinate.
        fixed: Inputs that are held at a value, by name.
        constraints: Inequalities among the parameters, as text or as functions of them.
        coupling: "modular" keeps the emulator as it was fitted. "joint" lets an `AdaptiveChaos`
            emulator choose its terms in the light of the field data too.
        others: For an emulator's inputs that have no other role: "median" holds them there, and
            "uncertain" makes each an unknown under the emulator's law.
        vectorized: Whether the function takes a batch, with each parameter as (batch, 1).

    Example:
        >>> field = Observations({"x": [1, 2, 3]}, [2.1, 3.9, 6.3], sd=0.1)
        >>> model = Calibration(lambda x, a: a * x, field, {"a": (0, 5)}, discrepancy=None)
        >>> round(float(model.sample(seed=1).summary().loc["a", "mean"]), 1)
        2.1
    """

    def __init__(
        self,
        simulator: FittedEmulator
        | Callable[..., Any]
        | Mapping[str, Experiment]
        | Iterable[Experiment],
        observations: Observations | None = None,
        parameters: Mapping[str, Any] | Iterable[str] | None = None,
        *,
        discrepancy: GPDiscrepancy | str | None = "auto",
        fixed: Mapping[str, Any] | None = None,
        constraints: Any = (),
        coupling: str = "modular",
        others: str | None = None,
        vectorized: bool = False,
    ) -> None:
        experiments = read_experiments(simulator, observations, discrepancy, fixed, vectorized)
        rest = {"constraints": constraints, "coupling": coupling, "others": others}
        deferred = Deferred(experiments, partial(read_statement, parameters=parameters, **rest))
        if provisional := deferred.provisional():
            assign(self, _deferred=deferred, **_fields(provisional))
        else:
            assign(self, **_fields(deferred.read(experiments)))
            self._check()

    @classmethod
    def of(cls, statement: Statement) -> Calibration:
        """The same problem, with all that users can ask of it."""
        calibration = object.__new__(cls)
        assign(calibration, **_fields(statement))
        return calibration

    @cached_property
    def model(self) -> Model:
        """The posterior density, in the form that the sampler takes."""
        if runs_program(self.experiments):
            raise DataError("A Command is expensive. Say how many runs it may take with budget=.")
        if deferred := vars(self).get("_deferred"):
            assign(self, _deferred=None, **_fields(deferred.read(deferred.experiments)))
            if self.coupling == "joint":
                check_joint(Model.of(self))
        return Model.of(self)

    def sample(
        self,
        seed: int | np.random.Generator | None = None,
        *,
        chains: int = 4,
        draws: int | None = None,
        budget: int | None = None,
        batch: int | None = None,
        stochastic: bool = False,
        progress: bool | None = None,
        executor: Executor | None = None,
        workers: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Posterior:
        """Draw from the posterior, and warn of whatever the result should be read with.

        Args:
            seed: Makes the run repeatable. Without it one is drawn, and kept as `posterior.seed`.
            chains: The number of Markov chains.
            draws: Per chain. Left out, sampling goes on until R-hat is at most 1.01 and there are
                400 effective draws, or the chains prove too slow.
            budget: For an expensive function or a `Command`, the most runs to make. They are
                chosen in waves until the posterior is settled; `posterior.campaign` says if it was.
                `executor`, `workers` and `checkpoint` then serve those runs, as in `run`.
            batch: The runs in each wave. By default a few, and at least `workers`.
            stochastic: Whether that simulator is noisy.
            progress: Whether to show a bar; by default only on a terminal or in a notebook.
            executor: Runs the chains elsewhere. The result is the same.
            workers: The number of threads. A function of yours is called from one unless you
                ask for more.
            checkpoint: A folder from which an interrupted run resumes.
        """
        check_lengths(chains=chains, draws=draws)
        execution = Execution.create(seed, executor, workers, progress, checkpoint)
        for each in self.experiments.values():
            each.check_realisations(bool(stochastic or each.emulator))
        if budget is None:
            if batch is not None or stochastic:
                raise DataError("batch and stochastic describe runs that are chosen. Give budget=.")
            return Posterior.of(draw_posterior(self.model, execution, chains, draws)).warned()
        problem = vars(self).get("_deferred") or Deferred.of(self)
        settings = budget, batch, bool(stochastic)
        sampled = sample_with_budget(problem, Calibration.of, execution, (chains, draws), *settings)
        return Posterior.of(sampled).warned()

    def prior_predictive(
        self,
        draws: int = 500,
        seed: int | np.random.Generator | None = None,
        *,
        experiment: str | None = None,
    ) -> Floats:
        """Data sets that the model could give before it sees any: (draws, rows[, outputs]).

        Draws at which the simulator fails are left out.
        """
        check_whole("draws", draws, 1)
        number = experiment_named(self.model, experiment).number
        tables = prior_replicates(self.model, draws, np.random.default_rng(seed))[number]
        return tables[:, :, 0] if tables.shape[2] == 1 else tables

    def with_discrepancy(self, discrepancy: GPDiscrepancy | None) -> Self:
        """The same problem, with this discrepancy in every experiment."""
        self._check()
        other = super().with_discrepancy(discrepancy)
        other._check()
        return other

    def to_pymc(self) -> Any:
        """The same model, with modular coupling, as a `pymc.Model` to sample or to build on."""
        from bayes_emul.interop.pymc_model import to_pymc

        return to_pymc(self.model)

    def _check(self) -> None:
        """Building the model refuses whatever cannot be sampled, before any time is spent."""
        model = self.model
        if self.coupling == "joint":
            check_joint(model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __repr__(self) -> str:
        return "\n  ".join(["Calibration", *self.describe()])


def _fields(statement: Statement) -> dict[str, Any]:
    return {field.name: getattr(statement, field.name) for field in fields(statement)}
