"""A problem file's `[match]` table: one wave of history matching."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayes_emul.api.history_matching import Match, history_match
from bayes_emul.api.loading import load
from bayes_emul.api.problem.experiment import plan_experiment
from bayes_emul.api.problem.simulators import RunsToEmulate
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import split_joints
from bayes_emul.data.stages import stage
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.io.problem.section import Section

_KEYS = ("discrepancy_sd", "cutoff", "nth", "previous")


def match_problem(
    section: Section, parameters: Mapping[str, Any], execution: Mapping[str, Any]
) -> Match:
    """Fit the emulator of the section's runs, if it has any, and match it to the field data."""
    stated = section.section("match").allow(_KEYS)
    settings = {"cutoff": stated.get("cutoff", float), "nth": stated.get("nth", int)}
    settings["discrepancy_sd"] = stated.get("discrepancy_sd", float, dict, list)
    for path in match_files(section):
        if not isinstance(previous := load(path), Match):
            raise DataError(f"{path} holds no history match. Give the last wave's match.nc.")
        settings["previous"] = previous
    with stage("Reading the tables"):
        plan = plan_experiment(section, split_joints(parameters)[0])
    emulator = plan.simulator
    if isinstance(emulator, RunsToEmulate):
        with stage("Fitting the emulator"):
            emulator = emulator.fit(**execution)
    if not isinstance(emulator, FittedEmulator):
        raise DataError("History matching takes runs or a saved emulator. Give --runs.")
    with stage("Searching for what is not ruled out"):
        return history_match(
            emulator,
            plan.observations,
            parameters,
            fixed=plan.fixed,
            constraints=section.items_of("constraints", str),
            seed=execution["seed"],
            **{key: value for key, value in settings.items() if value is not None},
        )


def match_files(section: Section) -> list[Path]:
    """The last wave's file, if one is named."""
    stated = section.section("match")
    return [stated.path("previous")] if "previous" in stated else []
