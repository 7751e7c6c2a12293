"""How far into an unbounded law's tails an emulator is followed when it is integrated.

Beyond the runs, a polynomial under a logarithm can grow so fast that a millionth of the law holds
all of the variance. So each input is held where the emulator's paths stop agreeing.
"""

from dataclasses import replace

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.analysis.sensitivity.integration import Functions, values_at
from bayes_emul.emulators.results.fitted import FittedEmulator

_BASE_RUNS = 16
_SCORES = np.linspace(0, 7, 22)
"""The normal scores at which a tail is probed."""
_BOLD_PATHS, _BOLD_STEPS = slice(None, None, 4), 2
"""These paths go so many probes farther, so that the intervals show what holding leaves out."""


def within_reach(functions: Functions, emulator: FittedEmulator) -> Functions:
    """The same functions, but constant in each input beyond the reach of their runs."""
    near, far = _limits(functions, emulator)
    if np.isinf(near).all():
        return functions

    def centre(base: Floats, other: Floats, varied: Ints) -> Floats:
        return functions.centre(base.clip(*near), other.clip(*near), varied)

    def paths(base: Floats, other: Floats, varied: Ints) -> Floats:
        values = functions.paths(base.clip(*near), other.clip(*near), varied)
        if (held := np.any([base != base.clip(*near), other != other.clip(*near)], (0, 2))).any():
            bold = functions.paths(base[held].clip(*far), other[held].clip(*far), varied)
            values[:, _BOLD_PATHS, :, held] = bold[:, _BOLD_PATHS]
        return values

    return replace(functions, centre=centre, paths=paths)


def _limits(functions: Functions, emulator: FittedEmulator) -> Floats:
    """The lowest and highest `z` (2, 2, inputs), for most paths and then for the bold ones."""
    inputs, limits = emulator.inputs, np.empty((2, 2, emulator.inputs.size))
    limits[:, 0], limits[:, 1] = -np.inf, np.inf
    runs = emulator.x[np.linspace(0, len(emulator.x) - 1, _BASE_RUNS).astype(int)]
    base = inputs.standardise(runs)
    for j, upper in np.argwhere(np.isinf([law.support for law in inputs.laws])).tolist():
        sign = 1 if upper else -1
        edge = sign * np.max(sign * emulator.x[:, j])
        x = inputs.laws[j].from_normal(sign * _SCORES)
        places = inputs.standardise_column(j, np.append(edge, x[sign * x > sign * edge]))
        moved = np.tile(base, (len(places), 1, 1))
        moved[1:, :, j] = places[1:, None]
        if not (known := _known(functions, moved)).all():
            last = np.argmin(known)
            limits[:, upper, j] = places.take([last, last + _BOLD_STEPS], mode="clip")
    return limits


def _known(functions: Functions, z: Floats) -> Bools:
    """Whether no path strays farther than the centre has moved, at the sets after the first."""
    with np.errstate(over="ignore", invalid="ignore"):
        centre, paths = values_at(functions.centre, z), values_at(functions.paths, z)
        usual = centre[0, 0]
        strays = np.abs(paths - centre)[1:].max(axis=1).mean(axis=-1)
        moves = np.abs(centre[1:, 0] - usual.mean(axis=-1, keepdims=True)).mean(axis=-1)
        return strays.sum(axis=1) <= (moves + usual.std(axis=-1)).sum(axis=1)
