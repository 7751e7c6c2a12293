"""What a posterior should be read with: here, what concerns the parameters and the chains."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model import Model
from bayes_emul.calibration.unknowns import Values
from bayes_emul.data.errors import (
    BayesEmulWarning,
    ConvergenceWarning,
    ExtrapolationWarning,
    ModelWarning,
)
from bayes_emul.data.laws import Categorical, Distribution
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
        kind: "convergence", "bound", "prior_conflict", "uninformed", "posterior_outside",
            "failed_runs", "field_outside", "emulator_error", "unreachable", "simulator_failed"
            or "unused_column".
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


def convergence_findings(table: pd.DataFrame) -> list[Finding]:
    """From a table of R-hats and effective sample sizes."""
    notes = convergence_notes(table, _REMEDY)
    if table["ess_bulk"].isna().all():
        notes = (f"There are too few draws to judge convergence. {_REMEDY}",)
    return [Finding("convergence", "", note) for note in notes]


def parameter_findings(model: Model, posterior: Values, prior: Values) -> Iterator[Finding]:
    """Parameters that press on their priors, or that the data left as they were."""
    for unknown in model.layout.reported:
        name, law = unknown.name, unknown.laws[0]
        if unknown.role not in ("parameter", "population") or unknown.fixed or unknown.dim:
            continue
        # A population's sd near zero only says that the experiments agree.
        may_vanish = unknown.role == "population" and name.endswith("_sd")
        if (bound := _pressed_bound(law, posterior[name], may_vanish)) is not None:
            side = "lower" if bound == law.support[0] else "upper"
            yield Finding(
                "bound",
                name,
                f"The posterior of {name!r} is piled on its prior's {side} bound, {bound:g}. "
                "The data may want a value beyond it: widen the prior (and the runs), or look "
                "for a bias in the simulator.",
            )
        elif not may_vanish and _in_far_tail(law, posterior[name]):
            yield Finding(
                "prior_conflict",
                name,
                f"The posterior of {name!r} lies far out in the tail of its prior, "
                f"{law.describe()}. Check the prior and the units.",
            )
        if _alike(posterior[name], prior[name]):
            yield Finding(
                "uninformed",
                name,
                f"The data say little about {name!r}: its posterior is much the same as its "
                "prior. Measure something that depends on it, or report it as undetermined.",
            )


def _pressed_bound(law: Distribution, draws: Floats, may_vanish: bool) -> float | None:
    """A bound at which the posterior is at its densest, and well above the prior."""
    if isinstance(law, Categorical):
        return None
    quantiles = None if law.discrete else law.cdf(draws)
    for upper, bound in enumerate(law.support):
        if not np.isfinite(bound) or (may_vanish and not upper):
            continue
        if quantiles is None:
            if len(law.nodes()[0]) > 3 and np.mean(draws == bound) > 0.9:
                return bound
            continue
        depths, gaps = 1 - quantiles if upper else quantiles, np.abs(draws - bound)
        # Of draws that are flat up to the bound, 0.095 lie in the nearest tenth of their reach.
        if np.median(depths) < 0.25 and np.mean(gaps <= 0.1 * np.quantile(gaps, 0.95)) > 0.125:
            return bound
    return None


def _in_far_tail(law: Distribution, draws: Floats) -> bool:
    low, high = law.ppf([0.001, 0.999])
    first, last = law.support
    middle = np.median(draws)
    return bool((middle < low and np.isinf(first)) or (middle > high and np.isinf(last)))


def _alike(posterior: Floats, prior: Floats) -> bool:
    """Whether less than a tenth of the probability has moved between the prior's deciles."""
    if len(prior) < 100 or np.ptp(prior) == 0:
        return False
    marks = np.quantile(prior, np.linspace(0.1, 0.9, 9))
    shares = [
        np.bincount(np.searchsorted(marks, d), minlength=10) / len(d) for d in (posterior, prior)
    ]
    return bool(np.abs(shares[0] - shares[1]).sum() / 2 < 0.1)
