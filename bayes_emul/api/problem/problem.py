"""A whole problem file."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from bayes_emul.api.calibration import Calibration
from bayes_emul.api.emulator import Emulator
from bayes_emul.api.history_matching import Match
from bayes_emul.api.posterior import Posterior
from bayes_emul.api.problem.command import command_files
from bayes_emul.api.problem.experiment import plan_experiment
from bayes_emul.api.problem.matching import match_files, match_problem
from bayes_emul.api.problem.parameters import check_parameters, read_parameters
from bayes_emul.api.problem.simulators import RUN_KEYS, load_emulator, read_runs_to_emulate
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import named_in, split_joints
from bayes_emul.data.stages import stage
from bayes_emul.io.problem.functions import function_file
from bayes_emul.io.problem.joint_laws import draws_files, read_input_laws
from bayes_emul.io.problem.section import Section
from bayes_emul.io.problem.sources import read_source, source_files
from bayes_emul.mcmc.running.driver import check_lengths
from bayes_emul.mcmc.running.execution import Execution

EXPERIMENT_KEYS = (
    *RUN_KEYS,
    *("emulator", "simulator", "command", "field", "observations", "discrepancy", "fixed"),
    "vectorized",
)
_SHARED_KEYS = (
    *("budget", "batch", "match", "others", "parameters", "constraints", "coupling"),
    *("experiments", "seed", "chains", "draws"),
)
_MERGED_KEYS = ("inputs", "units", "observations", "fixed")
_EXECUTION_KEYS = ("seed", "progress", "executor", "workers", "checkpoint")


@dataclass(frozen=True)
class Problem:
    """The settings of an emulation or a calibration. Its tables are read when it is run.

    The methods that run it take `seed`, `progress`, `executor`, `workers` and `checkpoint`, as
    `emulate` does.
    """

    section: Section

    def __post_init__(self) -> None:
        self.section.allow((*EXPERIMENT_KEYS, *_SHARED_KEYS))

    def overridden(self, settings: Mapping[str, Any]) -> Problem:
        """The problem with other values for some top-level keys."""
        return Problem(replace(self.section, values=_merged(self.section.values, settings)))

    @property
    def seed(self) -> int | None:
        """The stated seed."""
        return self.section.get("seed", int)

    def as_text(self) -> str:
        """The settings as a problem file, with those from flags included."""
        return tomli_w.dumps(dict(self.section.values))

    def stated_by_experiments(self, settings: Mapping[str, Any]) -> dict[str, list[str]]:
        """For each of these top-level settings, the experiments that state their own instead."""
        own: dict[str, list[str]] = {}
        for name, section in self._own_sections().items():
            for key in filter(section.__contains__, settings):
                shadowed = [key]
                if key in _MERGED_KEYS:
                    shadowed = [f"{key}.{k}" for k in settings[key] if k in section.section(key)]
                for each in shadowed:
                    own.setdefault(each, []).append(name)
        return own

    def files(self) -> list[Path]:
        """Every file that the problem names."""
        files = match_files(self.section)
        if isinstance(self.section.values.get("parameters"), dict):
            files += draws_files(self.section.section("parameters"))
        for section in (self.section, *self._own_sections().values()):
            measured = section.section("observations")
            files += [*source_files(section, "runs"), *source_files(section, "field")]
            files += draws_files(section.section("inputs"))
            for part in (section, measured):
                if isinstance(part.values.get("coordinate"), str):
                    files += source_files(part, "coordinate")
            if isinstance(measured.values.get("cov"), str | dict):
                files += source_files(measured, "cov")
            if "emulator" in section:
                files.append(section.path("emulator"))
            if "simulator" in section:
                files.append(function_file(section.get("simulator", str), section.folder))
            files += command_files(section)
        return files

    def column_names(self) -> list[str]:
        """The columns of the runs and field tables that exist, and saved emulators' names."""
        names: list[str] = []
        for section in (self.section, *self._own_sections().values()):
            for key in ("runs", "field"):
                if key in section and all(map(Path.exists, source_files(section, key))):
                    names += read_source(section, key).names
            if "emulator" in section:
                emulator = load_emulator(section.path("emulator"))
                names += [*emulator.inputs.names, *emulator.outputs.names]
        return names

    def laws(self) -> dict[Any, Any]:
        """The law of each input, or tuple of inputs, under `[inputs]`."""
        return read_input_laws(self.section.section("inputs"))

    def experiment(self, name: str | None = None) -> Section:
        """The keys of the named experiment, or of the only one."""
        section: Section = pick_experiment(self._experiments(), name)
        return section

    def emulate(self, experiment: str | None = None, **execution: Any) -> Emulator:
        """Fit the emulator of the runs, or of one experiment's."""
        section = self.experiment(experiment)
        inputs = [*named_in(read_parameters(self.section)), *section.section("fixed")]
        with stage("Reading the runs"):
            runs = read_runs_to_emulate(section, dict.fromkeys(inputs))
        with stage("Fitting the emulator"):
            return runs.fit(**self._seeded(execution))

    def calibration(self, **execution: Any) -> Calibration:
        """The model, with its emulators fitted. Every file is checked before the first fit."""
        parameters = self._parameters()
        named = split_joints(parameters)[0]
        coupling = self.section.choice("coupling", ("modular", "joint"), "modular")
        constraints = tuple(self.section.items_of("constraints", str))
        others = (
            self.section.choice("others", ("median", "uncertain"), "")
            if "others" in self.section
            else None
        )
        self._refuse_idle_keys()
        with stage("Reading the tables"):
            plans = {
                k: plan_experiment(s, named, bool(others)) for k, s in self._experiments().items()
            }
        check_parameters(named, [plan.inputs for plan in plans.values()])
        self._refuse_idle_ignores({name: plan.idle_ignores for name, plan in plans.items()})
        execution, experiments = self._seeded(execution), {}
        for name, plan in plans.items():
            with stage(f"Fitting the emulator of {name}" if name else "Fitting the emulator"):
                experiments[name] = plan.build(**execution)
        with stage("Building the model"):
            return Calibration(
                experiments,
                parameters=parameters,
                constraints=constraints,
                coupling=coupling,
                others=others,
            )

    def calibrate(
        self, *, chains: int | None = None, draws: int | None = None, **execution: Any
    ) -> Posterior:
        """Fit the emulators and sample the posterior. Arguments override the file's keys."""
        given = {k: v for k, v in (("chains", chains), ("draws", draws)) if v is not None}
        lengths = {k: self.section.get(k, int) for k in ("chains", "draws") if k in self.section}
        lengths |= given
        check_lengths(**lengths)
        execution = self._seeded(execution)
        lengths |= {k: self.section.get(k, int) for k in ("budget", "batch") if k in self.section}
        if "budget" in self.section:
            sections = self._experiments().values()
            runnable = [each for each in sections if "runs" not in each and "emulator" not in each]
            if not runnable:
                raise DataError(
                    "A budget is for a command or a function. Leave out either it or the runs."
                )
            lengths["stochastic"] = runnable[0].get("stochastic", bool, default=False)
        calibration = self.calibration(**execution)
        with stage("Choosing runs" if "budget" in lengths else "Sampling the posterior"):
            return calibration.sample(**lengths, **execution)

    def match(self, **execution: Any) -> Match:
        """One wave of history matching, as the table `[match]` says."""
        if "experiments" in self.section:
            raise DataError("A wave matches one experiment. Match each in turn, with --previous.")
        self._refuse_idle_keys()
        return match_problem(self.section, self._parameters(), self._seeded(execution))

    def _refuse_idle_keys(self) -> None:
        """Refuse a key that describes runs, if no experiment to which it applies has any."""
        experiments = self._experiments()
        scopes = [(own, [experiments[name]]) for name, own in self._own_sections().items()]
        for section, users in ((self.section, list(experiments.values())), *scopes):
            if not all({"emulator", "simulator", "command"} & {*each} for each in users):
                continue
            if any("runs" in each for each in users):
                continue
            for key in filter(section.__contains__, RUN_KEYS):
                renamed = all("outputs" in each.section("observations") for each in users)
                if key == "stochastic" and "budget" in self.section:
                    continue
                if key == "inputs" and "command" in section:  # `design` uses them
                    continue
                if key == "ignore" or (key == "outputs" and not renamed):
                    continue
                also = key in ("group", "coordinate", "outputs")
                raise DataError(
                    f"{section.where(key)} describes runs to emulate, and has no effect on a saved "
                    "emulator or a function. Leave it out"
                    + (f"; the field table's is observations.{key}." if also else ".")
                )

    def _refuse_idle_ignores(self, idle: Mapping[str, list[str]]) -> None:
        """Refuse an entry of `ignore` that matches no column of any experiment that it applies to.

        `idle` has each experiment's entries that match none of its columns.
        """
        own = {name for name, section in self._own_sections().items() if "ignore" in section}
        inherited = [set(entries) for name, entries in idle.items() if name not in own]
        unused = [entry for name in own for entry in idle[name]]
        for entry in (*unused, *(set.intersection(*inherited) if inherited else ())):
            raise DataError(
                f"ignore names {entry!r}, which is not in the field table, and there are no runs "
                "to emulate. Leave it out."
            )

    def _seeded(self, execution: Mapping[str, Any]) -> dict[str, Any]:
        """One seed for the emulators and the sampler, so that it alone repeats the whole run."""
        for key in execution.keys() - set(_EXECUTION_KEYS):
            raise DataError(
                f"There is no argument {key!r} here. Give any of {', '.join(_EXECUTION_KEYS)}; "
                "overridden() changes the problem's keys."
            )
        seed = self.seed if execution.get("seed") is None else execution["seed"]
        settled = Execution.create(seed, checkpoint=execution.get("checkpoint"))
        return {**execution, "seed": settled.seed.entropy, "checkpoint": settled.checkpoint}

    def _parameters(self) -> dict[Any, Any]:
        if "parameters" not in self.section:
            raise DataError("No parameter is named. Give --parameters, or a [parameters] table.")
        return read_parameters(self.section)

    def _own_sections(self) -> dict[str, Section]:
        """The keys that each experiment states itself."""
        experiments = self.section.section("experiments")
        return {name: experiments.section(name).allow(EXPERIMENT_KEYS) for name in experiments}

    def _experiments(self) -> dict[str, Section]:
        """Each experiment's keys, laid over those at the top level."""
        laid = {
            name: replace(section, values=_merged(self.section.values, section.values))
            for name, section in self._own_sections().items()
        }
        return laid or {"": self.section}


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
    if list(experiments) == [""] and name:
        raise DataError(f"There is one experiment, and it has no name. Leave out {name!r}.")
    if name is None or name not in experiments:
        raise DataError(f"Name an experiment with --experiment. {suggest(name or '', experiments)}")
    return experiments[name]


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**base, **over}
    for key in _MERGED_KEYS:
        if isinstance(base.get(key), dict) and isinstance(over.get(key), dict):
            merged[key] = base[key] | over[key]
    return merged
