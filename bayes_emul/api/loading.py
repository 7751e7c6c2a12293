"""Reading a saved fit."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayes_emul.api.calibration import Calibration
from bayes_emul.api.emulator import Emulator
from bayes_emul.api.history_matching import Match
from bayes_emul.api.posterior import Posterior
from bayes_emul.calibration.results.fingerprints import check_function
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.campaigns.matching.match import MatchedSet
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.io import storage

_Function = Callable[..., Any]
_FACES: dict[type, Callable[[Any], Any]] = {
    FittedEmulator: Emulator.of,
    Statement: Calibration.of,
    SampledPosterior: Posterior.of,
}


def load(
    path: str | os.PathLike[str],
    *,
    simulator: _Function | Mapping[str, _Function] | None = None,
    constraints: Sequence[_Function] = (),
) -> Any:
    """Read the emulator or posterior that `save` wrote.

    Files hold no code. A posterior of a function loads without it, and asks for it when a
    prediction needs it: then give `simulator`, the function or one for each experiment's name.
    A function that gives other values than the original is refused. To extend a run that had
    functions as `constraints`, give those too, in their order.
    """
    fit = storage.load(path, simulator, constraints, _as_users_hold_it)
    if simulator is not None:
        for experiment in simulator if isinstance(simulator, Mapping) else fit.function_values:
            check_function(fit, experiment)
    return fit


def _as_users_hold_it(value: Any) -> Any:
    if isinstance(value, MatchedSet):
        return Match.of(value)
    return _FACES[type(value)](value) if type(value) in _FACES else value
