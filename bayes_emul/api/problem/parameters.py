"""A problem file's `parameters`: a list of names, or a table of priors."""

from collections.abc import Mapping
from typing import Any

from bayes_emul.calibration.statement.priors import Population
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.io.problem.joint_laws import is_joint, read_input_laws, read_joint
from bayes_emul.io.problem.laws import has_text_levels, read_law, read_number_or_law
from bayes_emul.io.problem.section import Section


def read_parameters(section: Section) -> dict[Any, Any]:
    """The prior of each name or tuple of names, as `parameters=` takes them. There may be none."""
    if not isinstance(section.values.get("parameters"), dict):
        return dict.fromkeys(section.items_of("parameters", str))
    priors = section.section("parameters")
    return dict(
        read_joint(priors, key) if is_joint(value) else (key, _prior(priors, key))
        for key, value in priors.values.items()
    )


def names_with_text_levels(section: Section) -> list[str]:
    """The inputs and parameters whose columns must be read as text, so that `007` is not 7."""
    laws = [*read_input_laws(section.section("inputs")).items(), *read_parameters(section).items()]
    return [name for name, law in laws if has_text_levels(law)]


def check_parameters(parameters: Mapping[str, Any], inputs: list[list[str] | None]) -> None:
    """Refuse a parameter that is in none of the experiments' lists of `inputs`."""
    if None in inputs:  # a function's arguments are checked by the calibration
        return
    known = list(dict.fromkeys(name for names in inputs for name in names or ()))
    for name in parameters:
        if name not in known:
            raise DataError(f"The parameter {name!r} is not an input. {suggest(name, known)}")


def _prior(priors: Section, name: str) -> Any:
    """A law, a population over the experiments, or None for the law of the emulator's input."""
    value = priors.values[name]
    if value == "input":
        return None
    if not (isinstance(value, dict) and "population" in value):
        return read_law(priors, name)
    population = priors.section(name).allow(["population"]).section("population")
    population.allow(("mean", "sd", "log"))
    for key in ("mean", "sd"):
        population.require(key, float, dict, list)
    laws = {key: read_number_or_law(population, key) for key in ("mean", "sd")}
    return Population(**laws, log=population.get("log", bool, default=False))
