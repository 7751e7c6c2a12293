"""A few of a function's values, by which a saved posterior knows its own simulator."""

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.experiment import Site
from bayes_emul.calibration.model.function_response import FunctionResponse
from bayes_emul.calibration.model.unknowns import take
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.data.errors import DataError

_DRAWS, _VALUES = 3, 64
_ALLOWED = 1e-4
"""Of the largest value. A solver may differ so much between machines and versions."""


def function_values(posterior: SampledPosterior, only: str | None = None) -> dict[str, Floats]:
    """By experiment, (draws, values) at the first draw of some chains, and evenly spaced cells."""
    (chains, draws), found = posterior.shape, {}
    values = take(posterior.values, draws * np.arange(min(chains, _DRAWS)))
    for each in posterior.exact_model.experiments:
        if each.emulator is None and only in (None, each.name):
            with np.errstate(all="ignore"):
                natural = FunctionResponse(Site(each, each.cells)).natural(values)
            found[each.name] = natural[:, :: 1 + natural.shape[1] // _VALUES]
    return found


def check_function(posterior: SampledPosterior, experiment: str) -> None:
    """Refuse an experiment's function if it is not the one that the posterior was drawn with."""
    if (kept := posterior.function_values.get(experiment)) is None:
        return
    found = function_values(posterior, experiment)[experiment]
    wrong = ~np.isclose(found, kept, rtol=0.0, atol=_ALLOWED * np.abs(kept).max())
    if wrong.any():
        which = f" for experiment {experiment!r}" if experiment else ""
        raise DataError(
            f"The function{which} is not the one that this posterior was drawn with: it gives "
            f"{found[wrong][0]:.6g} where that gave {kept[wrong][0]:.6g}. Give the original, or "
            "calibrate again."
        )
