"""A whole problem file."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from bayes_emul.api.emulator import Emulator
from bayes_emul.api.problem.simulators import RUN_KEYS, read_runs
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Distribution
from bayes_emul.io.problem.laws import read_law, read_laws, read_number_or_law
from bayes_emul.io.problem.section import Section
from bayes_emul.mcmc.running.driver import check_lengths
from bayes_emul.mcmc.running.execution import Execution

if TYPE_CHECKING:
    from bayes_emul.calibration import Calibration, Posterior

EXPERIMENT_KEYS = (
    *RUN_KEYS,
    *("emulator", "simulator", "field", "observations", "discrepancy", "fixed"),
)
_SHARED_KEYS = ("parameters", "constraints", "coupling", "experiments", "seed", "chains", "draws")
_MERGED_KEYS = ("inputs", "units", "observations", "fixed")


@dataclass(frozen=True)
class Problem:
    """The settings of an emulation or a calibration. Its tables are read when it is run.

    Each method takes `progress`, `executor`, `workers` and `checkpoint`, as `emulate` does.
    """

    section: Section

    def __post_init__(self) -> None:
        self.section.allow((*EXPERIMENT_KEYS, *_SHARED_KEYS))

    def overridden(self, settings: Mapping[str, Any]) -> "Problem":
        """The problem with other values for some top-level keys."""
        return Problem(replace(self.section, values=_merged(self.section.values, settings)))

    @property
    def seed(self) -> int | None:
        """The stated seed."""
        return self.section.get("seed", int)

    def as_text(self) -> str:
        """The settings as a problem file, with those from flags included."""
        return tomli_w.dumps(dict(self.section.values))

    def laws(self) -> dict[str, Distribution]:
        """The law of each input under `[inputs]`."""
        return read_laws(self.section.section("inputs"))

    def emulate(self, experiment: str | None = None, **execution: Any) -> Emulator:
        """Fit the emulator of the runs, or of one experiment's."""
        section = pick_experiment(self._experiments(), experiment)
        return read_runs(section, {}).fit(**self._seeded(execution))

    def calibration(self, **execution: Any) -> "Calibration":
        """The model, with its emulators fitted. Every file is checked before the first fit."""
        from bayes_emul.api.problem.experiment import plan_experiment
        from bayes_emul.calibration import Calibration

        parameters = self._parameters()
        coupling = self.section.choice("coupling", ("modular", "joint"), "modular")
        constraints = tuple(self.section.items_of("constraints", str))
        plans = {k: plan_experiment(each, parameters) for k, each in self._experiments().items()}
        _check_parameters(parameters, [plan.inputs for plan in plans.values()])
        execution = self._seeded(execution)
        experiments = {name: plan.build(**execution) for name, plan in plans.items()}
        return Calibration(
            experiments, parameters=parameters, constraints=constraints, coupling=coupling
        )

    def calibrate(self, **execution: Any) -> "Posterior":
        """Fit the emulators and sample the posterior."""
        lengths = {k: self.section.get(k, int) for k in ("chains", "draws") if k in self.section}
        check_lengths(**lengths)
        execution = self._seeded(execution)
        return self.calibration(**execution).sample(**lengths, **execution)

    def _seeded(self, execution: Mapping[str, Any]) -> dict[str, Any]:
        """One seed for the emulators and the sampler, so that it alone repeats the whole run."""
        seed = execution.get("seed", self.seed)
        settled = Execution.create(seed, checkpoint=execution.get("checkpoint"))
        return {**execution, "seed": settled.seed.entropy, "checkpoint": settled.checkpoint}

    def _experiments(self) -> dict[str, Section]:
        """Each experiment's keys, laid over those at the top level."""
        experiments = self.section.section("experiments")
        own = {name: experiments.section(name).allow(EXPERIMENT_KEYS) for name in experiments}
        laid = {
            name: replace(section, values=_merged(self.section.values, section.values))
            for name, section in own.items()
        }
        return laid or {"": self.section}

    def _parameters(self) -> dict[str, Any]:
        if "parameters" not in self.section:
            raise DataError("No parameter is named. Give --parameters, or a [parameters] table.")
        if not isinstance(self.section.values["parameters"], dict):
            return dict.fromkeys(self.section.items_of("parameters", str))
        priors = self.section.section("parameters")
        return {name: _prior(priors, name) for name in priors}


def read_problem(path: str | os.PathLike[str]) -> Problem:
    """Read a TOML problem file. Paths in it are relative to its folder."""
    path = Path(path)
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise DataError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    return Problem(Section(values, path.parent))


def pick_experiment(experiments: Mapping[str, Any], name: str | None) -> Any:
    """The named experiment, or the only one."""
    if name is None and len(experiments) == 1:
        return next(iter(experiments.values()))
    if name is None or name not in experiments:
        raise DataError(f"Name an experiment with --experiment. {suggest(name or '', experiments)}")
    return experiments[name]


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**base, **over}
    for key in _MERGED_KEYS:
        if isinstance(base.get(key), dict) and isinstance(over.get(key), dict):
            merged[key] = base[key] | over[key]
    return merged


def _prior(priors: Section, name: str) -> Any:
    """A law, a population over the experiments, or None for the law of the emulator's input."""
    from bayes_emul.calibration import Population

    value = priors.values[name]
    if value == "input":
        return None
    if not (isinstance(value, dict) and "population" in value):
        return read_law(priors, name)
    group = priors.section(name).allow(["population"]).section("population")
    group.allow(("mean", "sd", "log"))
    for key in ("mean", "sd"):
        group.require(key, float, dict, list)
    laws = {key: read_number_or_law(group, key) for key in ("mean", "sd")}
    return Population(**laws, log=group.get("log", bool, default=False))


def _check_parameters(parameters: Mapping[str, Any], inputs: list[list[str] | None]) -> None:
    if None in inputs:  # a function's arguments are checked by the calibration
        return
    known = list(dict.fromkeys(name for names in inputs for name in names or ()))
    for name in parameters:
        if name not in known:
            raise DataError(f"The parameter {name!r} is not an input. {suggest(name, known)}")
