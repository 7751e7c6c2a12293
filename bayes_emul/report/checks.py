"""The checks behind a report's verdict, without the page."""

from typing import Any

from bayes_emul.analysis.validation import Validation
from bayes_emul.api.emulator import Emulator
from bayes_emul.campaigns.matching.match import MatchedSet
from bayes_emul.data.errors import DataError
from bayes_emul.data.stages import stage
from bayes_emul.report.held_out import held_out_validation


def failed_checks(fit: Any, execution: dict[str, Any]) -> list[str]:
    """The warnings with which the report of an emulator or a posterior starts."""
    if isinstance(fit, MatchedSet):
        return []
    failed = [] if isinstance(fit, Emulator) else list(fit.warnings)
    for name, emulator in emulators_of(fit).items():
        check_emulator(emulator, name, failed, execution)
    return failed


def emulators_of(fit: Any) -> dict[str, Emulator]:
    """The emulators in a fit, by experiment."""
    if isinstance(fit, Emulator):
        return {"": fit}
    # A campaign's emulator is for its posterior alone, and was tested there wave by wave.
    focused = fit.campaign.experiment if fit.campaign else None
    experiments = [(name, e) for name, e in fit.calibration.experiments.items() if name != focused]
    return {name: e.simulator for name, e in experiments if isinstance(e.simulator, Emulator)}


def emulator_heading(experiment: str) -> str:
    """What a report calls the emulator of an experiment, which may have no name."""
    return f"Emulator of {experiment}" if experiment else "Emulator"


def check_emulator(
    emulator: Emulator, name: str, failed: list[str], execution: dict[str, Any]
) -> Validation | str:
    """Add the emulator's warnings to `failed`. Give its validation, or why there is none."""
    label = emulator_heading(name)
    validation: Validation | str
    try:
        with stage(f"Validating the emulator of {name}" if name else "Validating the emulator"):
            validation = held_out_validation(emulator, **execution)
            notes = validation.warnings
    except DataError as error:
        validation, notes = str(error), (f"It could not be validated. {error}",)
    told = "\n".join(failed)
    failed += [f"{label}: {note}" for note in (*emulator.warnings, *notes) if note not in told]
    return validation
