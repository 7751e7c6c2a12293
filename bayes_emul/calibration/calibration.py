"""`Calibration`: the statement of an inverse problem."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_emul.calibration.function_response import count_outputs
from bayes_emul.calibration.model import Model, typical_law
from bayes_emul.calibration.statement.constraints import Constraint
from bayes_emul.calibration.statement.discrepancy import GPDiscrepancy
from bayes_emul.calibration.statement.experiment import (
    Experiment,
    FunctionSimulator,
    checked_discrepancy,
)
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.priors import Population, as_prior, is_number
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import assign, changed
from bayes_emul.data.laws import Distribution
from bayes_emul.data.limits import MAX_PARAMETERS, check_limit
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running.driver import check_lengths
from bayes_emul.mcmc.running.execution import Execution

if TYPE_CHECKING:
    from bayes_emul.calibration.posterior import Posterior

COUPLINGS = ("modular", "joint")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Calibration:
    """The model `y = simulator(x, parameters) + discrepancy(x) + error`.

    Args:
        simulator: A fitted emulator; or a cheap function that takes the design variables as
            arrays and the parameters as numbers, by name; or a dict of named `Experiment`s.
        observations: The measurements, unless the experiments hold their own.
        parameters: Each parameter's prior, by name. None, or a plain list of names, takes the
            emulator's law for that input. A `Population` gives each experiment its own value.
        discrepancy: None or a `GPDiscrepancy`. Left out, it is a `GPDiscrepancy()` if there are
            design variables.
        fixed: Inputs that are held at a value, by name.
        constraints: Inequalities among the parameters, as text or as functions of them.
        coupling: "modular" keeps the emulator as it was fitted. "joint" lets an `AdaptiveChaos`
            emulator choose its terms in the light of the field data too.

    Example:
        >>> field = Observations({"x": [1, 2, 3]}, [2.1, 3.9, 6.3], sd=0.1)
        >>> model = Calibration(lambda x, a: a * x, field, {"a": (0, 5)}, discrepancy=None)
        >>> round(float(model.sample(seed=1).summary().loc["a", "mean"]), 1)
        2.1
    """

    experiments: dict[str, Experiment]
    """By name; a lone experiment's name is empty."""
    parameters: dict[str, Distribution | Population]
    constraints: tuple[Constraint, ...]
    coupling: str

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
    ) -> None:
        if coupling not in COUPLINGS:
            raise DataError(
                f"There is no coupling {coupling!r}. {suggest(str(coupling), COUPLINGS)}"
            )
        given = _read_experiments(simulator, observations, discrepancy, fixed)
        priors = _read_priors(parameters, given)
        laws = {name: typical_law(prior) for name, prior in priors.items()}
        matched = {name: _match(name, experiment, laws) for name, experiment in given.items()}
        _check_all_used(priors, matched)
        listed = (
            [constraints] if isinstance(constraints, str) or callable(constraints) else constraints
        )
        read = tuple(Constraint.read(spec, tuple(priors)) for spec in listed or ())
        assign(self, experiments=matched, parameters=priors, constraints=read, coupling=coupling)
        self._check()

    @cached_property
    def model(self) -> Model:
        """The posterior density, in the form that the sampler takes."""
        return Model(self.experiments, self.parameters, self.constraints)

    @property
    def calls_functions(self) -> bool:
        """Whether the likelihood runs any of the user's own code."""
        simulators = (experiment.simulator for experiment in self.experiments.values())
        in_constraints = any(constraint.function is not None for constraint in self.constraints)
        return in_constraints or any(isinstance(each, FunctionSimulator) for each in simulators)

    def sample(
        self,
        seed: int | np.random.Generator | None = None,
        *,
        chains: int = 4,
        draws: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
        workers: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> "Posterior":
        """Draw from the posterior, and warn of whatever the result should be read with.

        Args:
            seed: Makes the run repeatable. Without it one is drawn, and kept as `posterior.seed`.
            chains: The number of Markov chains.
            draws: Per chain. Left out, sampling goes on until R-hat is at most 1.01 and there are
                400 effective draws, for some minutes at most.
            progress: Whether to show a bar; by default only on a terminal or in a notebook.
            executor: Runs the chains elsewhere. The result is the same.
            workers: The number of threads. A function of yours is called from one unless you
                ask for more.
            checkpoint: A folder from which an interrupted run resumes.
        """
        from bayes_emul.calibration.posterior import draw_posterior

        check_lengths(chains=chains, draws=draws)
        execution = Execution.create(seed, executor, workers, progress, checkpoint)
        return draw_posterior(self, execution, chains, draws).warned()

    def with_discrepancy(self, discrepancy: GPDiscrepancy | None) -> "Calibration":
        """The same problem, with this discrepancy in every experiment."""
        checked = checked_discrepancy(discrepancy)
        experiments = {
            name: changed(e, discrepancy=checked) for name, e in self.experiments.items()
        }
        other = changed(self, experiments=experiments)
        other._check()
        return other

    def to_pymc(self) -> Any:
        """The same model, with modular coupling, as a `pymc.Model` to sample or to build on."""
        from bayes_emul.interop.pymc_model import to_pymc

        return to_pymc(self)

    def _check(self) -> None:
        """Building the model refuses whatever cannot be sampled, before any time is spent."""
        model = self.model
        if self.coupling == "joint":
            from bayes_emul.calibration.joint import check_joint

            check_joint(model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __repr__(self) -> str:
        return "\n  ".join(["Calibration", *self.describe()])

    def describe(self) -> list[str]:
        """The problem, a line per fact."""
        lines = [f"{name or 'Data'}: {e.describe()}" for name, e in self.experiments.items()]
        lines += [f"Prior of {name}: {prior.describe()}" for name, prior in self.parameters.items()]
        lines += [f"Constraint: {constraint.text}" for constraint in self.constraints]
        return lines + ["Coupling: joint"] * (self.coupling == "joint")


def _read_experiments(
    simulator: Any, observations: Any, discrepancy: Any, fixed: Mapping[str, Any] | None
) -> dict[str, Experiment]:
    if isinstance(simulator, Experiment):
        simulator = {"": simulator}
    elif isinstance(simulator, list | tuple):
        simulator = {f"experiment{k + 1}": each for k, each in enumerate(simulator)}
    if not isinstance(simulator, Mapping):
        return {"": Experiment(simulator, observations, discrepancy=discrepancy, fixed=fixed)}
    if not simulator or not all(isinstance(each, Experiment) for each in simulator.values()):
        raise DataError("Give each experiment as Experiment(simulator, observations).")
    if observations is not None:
        raise DataError("Each experiment holds its observations. Give the priors as parameters=.")
    shared = checked_discrepancy(discrepancy)
    return {
        str(name): changed(
            each,
            discrepancy=shared if each.discrepancy == "auto" else each.discrepancy,
            fixed={key: v for key, v in (fixed or {}).items() if each.takes(key)} | each.fixed,
        )
        for name, each in simulator.items()
    }


def _read_priors(
    parameters: Any, experiments: dict[str, Experiment]
) -> dict[str, Distribution | Population]:
    if isinstance(parameters, str):
        parameters = [parameters]
    if parameters is None or len(parameters) == 0:
        raise DataError("Name the parameters and their priors, as in parameters={'rate': (0, 1)}.")
    check_limit(len(parameters), MAX_PARAMETERS, "parameters", "Fix those that have little effect.")
    stated = parameters if isinstance(parameters, Mapping) else dict.fromkeys(parameters)
    return {str(name): _read_prior(str(name), spec, experiments) for name, spec in stated.items()}


def _read_prior(
    name: str, spec: Any, experiments: dict[str, Experiment]
) -> Distribution | Population:
    if isinstance(spec, Population):
        return spec
    if is_number(spec):
        raise DataError(f"The prior of {name!r} is a number. To hold it there, name it in fixed=.")
    if spec is not None:
        return as_prior(spec, name)
    for experiment in experiments.values():
        if isinstance(experiment.simulator, FittedEmulator) and name in experiment.inputs:
            return as_prior(experiment.simulator.inputs.laws[experiment.inputs.index(name)], name)
    _check_is_input(name, experiments)
    raise DataError(f"The parameter {name!r} has no prior. Give one: {{{name!r}: (low, high)}}.")


def _match(name: str, experiment: Experiment, laws: dict[str, Distribution]) -> Experiment:
    try:
        matched = experiment.matched(tuple(laws))
        return matched.oriented(count_outputs(matched, laws))
    except DataError as error:
        if name:
            raise DataError(f"In experiment {name!r}: {error}") from None
        raise


def _check_all_used(priors: Mapping[str, Any], experiments: dict[str, Experiment]) -> None:
    for name in priors:
        if not any(name in experiment.parameters for experiment in experiments.values()):
            _check_is_input(name, experiments)
            raise DataError(
                f"{name!r} is a parameter, but it is also fixed or a column of the field data. "
                "Keep one of the two."
            )


def _check_is_input(name: str, experiments: dict[str, Experiment]) -> None:
    if not any(experiment.takes(name) for experiment in experiments.values()):
        inputs = dict.fromkeys(each for e in experiments.values() for each in e.inputs)
        hint = suggest(name, inputs)
        raise DataError(f"The parameter {name!r} is not an input of the simulator. {hint}")
