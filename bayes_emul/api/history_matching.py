"""`history_match`: the parameters that the data do not rule out."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.outputs import MeasuredOutputs
from bayes_emul.calibration.statement.priors import Population, is_fixed
from bayes_emul.calibration.statement.statement import Statement, parameters_by_name, read_statement
from bayes_emul.campaigns.matching.implausibility import USUAL_CUTOFF, MatchWave
from bayes_emul.campaigns.matching.match import MatchedSet, match_wave
from bayes_emul.data.checks import check_positive, check_whole
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.frozen import changed
from bayes_emul.data.unused import inputs_are, warn_of_unused
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.io.storage import save
from bayes_emul.mcmc.running.execution import Execution


class Match(MatchedSet):
    """The parameters that are not ruled out, made by `history_match`."""

    @classmethod
    def of(cls, matched: MatchedSet) -> Match:
        """The same set, with all that users can ask of it."""
        return cls(**{field.name: getattr(matched, field.name) for field in fields(matched)})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, with every wave's emulator, which `load` opens."""
        save(self, path, {})

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.4g}".format)
        return f"{self.describe()}\n\n{table}" if self.fraction else self.describe()


def history_match(
    emulator: FittedEmulator,
    observations: Observations,
    parameters: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    discrepancy_sd: Any = None,
    cutoff: float = USUAL_CUTOFF,
    nth: int = 1,
    previous: Match | None = None,
    fixed: Mapping[str, Any] | None = None,
    constraints: Any = (),
    seed: int | np.random.Generator | None = None,
) -> Match:
    """Rule out the parameters at which some measurement is too far from the simulator.

    Args:
        emulator: Of this wave's runs.
        observations: The measurements, with known errors.
        parameters: The space to search, as laws by name. By default it is the `previous` one, or
            all the emulator's inputs that are neither in the field data nor fixed.
        discrepancy_sd: How far the simulator may be from reality: a number, or one for each output
            by name. For lognormal errors and counts, it is that of the logarithm (or log odds).
        cutoff: The implausibility, in sds, above which parameters are ruled out.
        nth: With 2, the measurement that fits worst is overlooked; and so on.
        previous: The last wave's result. What it ruled out stays so.
        fixed, constraints: As for `Calibration`.
        seed: Makes the search repeatable.

    Example:
        >>> from bayes_emul import design, emulate
        >>> x = design({"a": (0, 1)}, 10, seed=1)
        >>> emulator = emulate(x, 2 * x["a"], inputs={"a": (0, 1)}, seed=1)
        >>> round(history_match(emulator, Observations(None, [1.0], sd=0.1), seed=1).fraction, 2)
        0.3
    """
    if not isinstance(emulator, FittedEmulator):
        raise DataError("History matching takes an emulator. Fit one to the runs with emulate().")
    if not (previous is None or isinstance(previous, MatchedSet)):
        raise DataError(f"previous is {previous!r}. Give what history_match returned.")
    check_positive("cutoff", cutoff)
    experiment = Experiment(emulator, observations, discrepancy=None, fixed=fixed)
    experiment = changed(experiment, observations=_with_known_errors(observations, discrepancy_sd))
    laws = _space(experiment, parameters, previous)
    statement = read_statement({"": experiment}, laws, constraints, "modular", None)
    _check_space(statement, previous)
    own = statement.experiments[""]
    warn_of_unused(own.unused, (), "the field inputs", inputs_are(emulator.inputs.names))
    sds = _read_discrepancy(discrepancy_sd, MeasuredOutputs.of(own).names)
    wave = MatchWave(statement, sds, float(cutoff), nth)
    check_whole("nth", nth, 1, len(wave.experiment.cells))
    return Match.of(match_wave(wave, previous, Execution.create(seed)))


def _with_known_errors(observations: Observations, discrepancy_sd: Any) -> Observations:
    """Nothing is learned in history matching, so every error must have been stated."""
    if observations.x_sd or observations.uncertain or observations.autocorrelation:
        raise DataError(
            "History matching takes no x_sd, uncertain or autocorrelation. Leave it out, and allow "
            "for its effect in discrepancy_sd."
        )
    noise = observations.noise_sd
    if noise is False or (not isinstance(noise, bool | dict) and is_fixed(noise)):
        return observations
    unstated = observations.sd is None and observations.cov is None and noise is True
    if unstated and discrepancy_sd is not None and observations.error != "negative_binomial":
        return changed(observations, noise_sd=False)
    raise DataError(
        "History matching cannot learn the measurements' error. State it as sd=, or, except for a "
        "negative binomial, give the whole tolerance as discrepancy_sd=."
    )


def _space(experiment: Experiment, parameters: Any, previous: MatchedSet | None) -> Any:
    if previous is not None:
        earlier = previous.waves[0].statement.parameters
        if parameters is None:
            return {name: law for name, law in earlier.items() if experiment.takes(name)}
        stated = parameters_by_name(parameters)
        return {name: earlier.get(name) if law is None else law for name, law in stated.items()}
    if parameters is not None:
        return parameters
    if not experiment.observations.named_x:
        raise DataError("Name the field's columns with a dict or a DataFrame, or give parameters=.")
    taken = {*experiment.observations.x, *experiment.fixed}
    return [name for name in experiment.inputs if name not in taken]


def _check_space(statement: Statement, previous: MatchedSet | None) -> None:
    earlier = previous.waves[0].statement.parameters if previous else statement.parameters
    for name, law in statement.parameters.items():
        if isinstance(law, Population):
            raise DataError(f"History matching takes no Population. Give {name!r} a plain law.")
        if name not in earlier or earlier[name].describe() != law.describe():
            raise DataError(
                f"The parameter {name!r} is new, or has another law than in the first wave. Every "
                "wave searches that one's space: leave parameters= out, or start afresh."
            )


def _read_discrepancy(stated: Any, names: tuple[str, ...]) -> Floats:
    if hasattr(stated, "items"):
        for name in (name for name, _ in stated.items() if name not in names):
            raise DataError(f"discrepancy_sd names {name!r}. {suggest(str(name), names)}")
        stated = [stated.get(name, 0.0) for name in names]
    sds = np.ravel(0.0 if stated is None else stated)
    if len(sds) not in (1, len(names)):
        raise DataError(
            f"discrepancy_sd has {len(sds)} values for {len(names)} outputs. Give one each."
        )
    for sd in sds:
        check_positive("discrepancy_sd", sd, or_zero=True)
    return np.resize(sds.astype(float), len(names))
