"""An inverse problem, read from the user's arguments and with every default resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayes_emul.calibration.statement.constraints import Constraint
from bayes_emul.calibration.statement.defaults import resolved
from bayes_emul.calibration.statement.design import count_outputs
from bayes_emul.calibration.statement.discrepancy import GPDiscrepancy
from bayes_emul.calibration.statement.experiment import Experiment, checked_discrepancy
from bayes_emul.calibration.statement.priors import Population, as_prior, is_number, typical_law
from bayes_emul.data.columns import shortened, suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import changed
from bayes_emul.data.laws import Distribution, split_joints
from bayes_emul.data.laws.joint import JointLaw
from bayes_emul.data.limits import MAX_PARAMETERS, check_limit
from bayes_emul.emulators.results.fitted import FittedEmulator

COUPLINGS = ("modular", "joint")
OTHERS = ("median", "uncertain")


@dataclass(frozen=True, eq=False, repr=False)
class Statement:
    """What a posterior is the posterior of.

    Attributes:
        experiments: By name; a lone experiment's name is empty.
        others: The parameters that are unknown only because `others="uncertain"`.
        joints: The joint priors. `parameters` then has their margins.
    """

    experiments: dict[str, Experiment]
    parameters: dict[str, Distribution | Population]
    constraints: tuple[Constraint, ...]
    coupling: str
    others: tuple[str, ...] = ()
    joints: dict[tuple[str, ...], JointLaw] = field(default_factory=dict)

    @property
    def calls_functions(self) -> bool:
        """Whether the likelihood runs any of the user's own code."""
        in_constraints = any(constraint.function is not None for constraint in self.constraints)
        return in_constraints or any(each.emulator is None for each in self.experiments.values())

    def with_discrepancy(self, discrepancy: GPDiscrepancy | None) -> Self:
        """The same problem, with this discrepancy in every experiment."""
        checked = checked_discrepancy(discrepancy)
        experiments = {
            name: resolved(changed(each, discrepancy=checked))
            for name, each in self.experiments.items()
        }
        return changed(self, experiments=experiments)

    def describe(self) -> list[str]:
        """The problem, a line per fact."""
        lines = [f"{name or 'Data'}: {e.describe()}" for name, e in self.experiments.items()]
        apart = {*self.others, *(name for names in self.joints for name in names)}
        priors = {(name,): prior for name, prior in self.parameters.items() if name not in apart}
        for names, prior in (*priors.items(), *self.joints.items()):
            lines.append(f"Prior of {', '.join(names)}: {prior.describe()}")
        if self.others:
            lines.append(
                f"Unknown too, under the emulator's laws: {shortened(list(self.others), 8)}"
            )
        lines += [f"Constraint: {constraint.text}" for constraint in self.constraints]
        return lines + ["Coupling: joint"] * (self.coupling == "joint")


def read_statement(
    experiments: dict[str, Experiment],
    parameters: Any,
    constraints: Any,
    coupling: str,
    others: str | None,
) -> Statement:
    """Give every input of every simulator its role."""
    if coupling not in COUPLINGS:
        raise DataError(f"There is no coupling {coupling!r}. {suggest(str(coupling), COUPLINGS)}")
    stated, joints = split_joints(parameters_by_name(parameters))
    priors = {name: _read_prior(name, spec, experiments) for name, spec in stated.items()}
    experiments, added = _place_others(others, experiments, priors)
    priors |= added
    from_runs = {name for name in priors if stated.get(name) is None}
    for emulator in (each.emulator for each in experiments.values() if each.emulator):
        for names, law in emulator.inputs.dependent.items():
            if from_runs.issuperset(names):
                joints[names], from_runs = law, from_runs - set(names)
                priors |= {
                    name: as_prior(own, name) for name, own in zip(names, law.margins, strict=True)
                }
    check_limit(len(priors), MAX_PARAMETERS, "parameters", "Fix those that have little effect.")
    laws = {name: typical_law(prior) for name, prior in priors.items()}
    matched = {name: _match(name, experiment, laws) for name, experiment in experiments.items()}
    _check_all_used(priors, matched)
    listed = [constraints] if isinstance(constraints, str) or callable(constraints) else constraints
    read = tuple(Constraint.read(spec, tuple(priors)) for spec in listed or ())
    return Statement(matched, priors, read, coupling, tuple(added), joints)


def read_experiments(
    simulator: Any,
    observations: Any,
    discrepancy: Any,
    fixed: Mapping[str, Any] | None,
    vectorized: bool,
) -> dict[str, Experiment]:
    """Make one experiment of a simulator, or name several that are given as `Experiment`s.

    Those take the other arguments wherever they state none of their own.
    """
    if isinstance(simulator, Experiment):
        simulator = {"": simulator}
    elif isinstance(simulator, list | tuple):
        simulator = {f"experiment{k + 1}": each for k, each in enumerate(simulator)}
    if not isinstance(simulator, Mapping):
        settings = {"discrepancy": discrepancy, "fixed": fixed, "vectorized": vectorized}
        return {"": Experiment(simulator, observations, **settings)}
    if not simulator or not all(isinstance(each, Experiment) for each in simulator.values()):
        raise DataError("Give each experiment as Experiment(simulator, observations).")
    if observations is not None:
        raise DataError("Each experiment holds its observations. Give the priors as parameters=.")
    shared, given = checked_discrepancy(discrepancy), simulator.values()
    for name in (name for name in fixed or () if not any(each.takes(name) for each in given)):
        raise DataError(f"{name!r} is fixed, but is not an input of any simulator. Leave it out.")
    if shared != "auto" and all(each.discrepancy != "auto" for each in given):
        raise DataError("Every experiment states its own discrepancy. Leave out the shared one.")
    if vectorized and all(each.emulator for each in given):
        raise DataError("vectorized describes a function, not an emulator. Leave it out.")
    return {
        str(name): changed(
            each,
            simulator=changed(each.simulator, vectorized=True)
            if vectorized and not each.emulator
            else each.simulator,
            discrepancy=shared if each.discrepancy == "auto" else each.discrepancy,
            fixed={key: v for key, v in (fixed or {}).items() if each.takes(key)} | each.fixed,
        )
        for name, each in simulator.items()
    }


def parameters_by_name(parameters: Any) -> Mapping[Any, Any]:
    """Read one name, a list of names or a dict as a dict, with None where no prior is given."""
    if not isinstance(parameters, Mapping | None):
        parameters = dict.fromkeys([parameters] if isinstance(parameters, str) else parameters)
    if not parameters:
        raise DataError("Name the parameters and their priors, as in parameters={'rate': (0, 1)}.")
    return parameters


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


def _place_others(
    others: str | None, experiments: dict[str, Experiment], priors: Mapping[str, Any]
) -> tuple[dict[str, Experiment], dict[str, Distribution]]:
    """Hold the emulators' inputs that have no role, or give the priors that make them unknowns."""
    if others is None:
        return experiments, {}
    if others not in OTHERS:
        raise DataError(f"others is {others!r}. {suggest(str(others), OTHERS)}")
    if not any(each.emulator for each in experiments.values()):
        raise DataError("others= needs an emulator's input laws. For a function, use fixed=.")
    placed, added = dict(experiments), dict[str, Distribution]()
    for key, each in experiments.items():
        if each.emulator is None:
            continue
        if not each.observations.named_x:
            raise DataError("With others=, name the field's columns: give a dict or a DataFrame.")
        space, taken = each.emulator.inputs, {*priors, *each.fixed, *each.observations.design_names}
        idle = {name: j for j, name in enumerate(space.names) if name not in taken}
        if others == "uncertain":
            added |= {name: as_prior(space.laws[j], name) for name, j in idle.items()}
        else:
            middle = np.array([0.5])
            held = {
                n: space.decode_column(j, space.laws[j].ppf(middle))[0] for n, j in idle.items()
            }
            placed[key] = changed(each, fixed=each.fixed | held)
    return placed, added


def _match(name: str, experiment: Experiment, laws: dict[str, Distribution]) -> Experiment:
    try:
        matched = experiment.matched(tuple(laws))
        return resolved(matched.oriented(count_outputs(matched, laws)))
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
