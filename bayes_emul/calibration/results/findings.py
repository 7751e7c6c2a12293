"""What a posterior should be read with."""

from dataclasses import dataclass

import pandas as pd

from bayes_emul.calibration.inference.refinement import TOLERANCE
from bayes_emul.data.errors import (
    BayesEmulWarning,
    ConvergenceWarning,
    ExtrapolationWarning,
    ModelWarning,
)
from bayes_emul.mcmc.running.diagnostics import convergence_notes

_REMEDY = (
    "Draw more with posterior.extend(draws). If that does not help, narrow the priors, "
    "or fix a parameter that trades off against another."
)
_CATEGORIES = {
    "convergence": ConvergenceWarning,
    "field_outside": ExtrapolationWarning,
    "posterior_outside": ExtrapolationWarning,
    "failed_runs": ExtrapolationWarning,
}


@dataclass(frozen=True)
class Finding:
    """Something that the user must be told.

    Attributes:
        kind: One of those that the manual's table lists.
        subject: The parameter, input or output concerned, if it is one.
        message: The fact, and what to do about it.
        experiment: The experiment concerned, if it is one of several.
        rows, outputs: The positions of the observations and of the outputs concerned.
    """

    kind: str
    subject: str
    message: str
    experiment: str = ""
    rows: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()

    @property
    def category(self) -> type[BayesEmulWarning]:
        """The class of the warning that it raises."""
        return _CATEGORIES.get(self.kind, ModelWarning)


def convergence_findings(table: pd.DataFrame, error: float) -> list[Finding]:
    """Judge a `table` of R-hats and effective sizes, and the `error` of a low-rank likelihood."""
    notes = convergence_notes(table, _REMEDY)
    if table["ess_bulk"].isna().all():
        notes = (f"There are too few draws to judge convergence. {_REMEDY}",)
    if error > 2 * TOLERANCE:
        notes += (
            f"The discrepancy or the emulator's error has finer detail than so many values can be "
            f"fitted with, so posterior means may be off by {error:.1g} of their sds. Average "
            "neighbouring values, or give the discrepancy a longer length.",
        )
    return [Finding("convergence", "", note) for note in notes]
