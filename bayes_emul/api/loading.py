"""Reading a saved fit."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayes_emul.api.emulator import Emulator
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.io import storage

_Function = Callable[..., Any]


def load(
    path: str | os.PathLike[str],
    *,
    simulator: _Function | Mapping[str, _Function] | None = None,
    constraints: Sequence[_Function] = (),
) -> Any:
    """Read the emulator or posterior that `save` wrote.

    Files hold no code. A posterior of a function loads without it, and asks for it when a
    prediction needs it: then give `simulator`, the function or one for each experiment's name.
    To extend a run that had functions as `constraints`, give those too, in their order.
    """
    return storage.load(path, simulator, constraints, _as_users_hold_it)


def _as_users_hold_it(value: Any) -> Any:
    return Emulator.of(value) if isinstance(value, FittedEmulator) else value
