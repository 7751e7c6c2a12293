"""Functions with steps, oblique fronts and curved ridges, on the unit cube.

`TUNING` guided the design of `Fronts`. `UNSEEN` did not, and is for judging it.
"""

import numpy as np
from scipy.special import erf

from bayes_emul._numerics.arrays import Floats
from benchmarks.suite_functions import Case


def _slant(*x: Floats) -> Floats:
    """A direction oblique to every axis, centred on the cube."""
    return sum(np.cos(1 + 2.2 * j) * (column - 0.5) for j, column in enumerate(x))


def _radius(*x: Floats) -> Floats:
    return np.sqrt(sum((column - 0.4) ** 2 for column in x))


def _cases(kind: str, *rows: tuple) -> tuple[Case, ...]:
    return tuple(Case(name, kind, f, ((0.0, 1.0),) * size, runs) for name, size, runs, f in rows)


TUNING = _cases(
    "fronts, tuning",
    ("oblique step", 2, 60, lambda a, b: (a + 0.7 * b > 0.8) + 0.3 * np.sin(3 * a) * b),
    ("step in 6", 6, 150, lambda *x: 2.0 * (_slant(*x) > 0.1) + x[0] * x[1] + x[2]),
    ("disc", 2, 120, lambda a, b: (_radius(a, b) < 0.3) * (1 + a) + 0.3 * b),
    ("front in 10", 10, 200, lambda *x: erf(8 * _slant(*x)) + 0.5 * x[3] ** 2),
    ("wavy front", 3, 120, lambda a, b, c: np.tanh(25 * (b - 0.5 - 0.2 * np.sin(5 * a))) + c),
    ("shell", 4, 200, lambda *x: np.exp(-(((_radius(*x) - 0.55) / 0.08) ** 2))),
    ("bent ridge", 2, 80, lambda a, b: (1 + a) / (1 + (15 * (b - 0.2 - 0.7 * a**2)) ** 2)),
    ("hinge", 5, 100, lambda *x: 3 * np.maximum(_slant(*x), 0) + np.sin(2 * x[0]) * x[4]),
    ("two steps", 3, 200, lambda a, b, c: 1.0 * (a + b > 0.9) - 0.7 * (c - 0.6 * a > 0.3) + b * c),
    ("regimes", 4, 160, lambda a, b, c, d: np.where(a * b + 0.3 * c > 0.4, 2 + d, np.sin(3 * c))),
)  # fmt: skip

UNSEEN = _cases(
    "fronts",
    ("shock", 3, 100, lambda t, x, s: np.where(x < 0.1 + (0.4 + s) * t, 1 + s, 0.2) * np.exp(-t)),
    ("ignition", 5, 150,
     lambda a, b, c, d, e: (1 + e) / (1 + np.exp(-30 * (a + 0.6 * b * c - 0.4 * d - 0.5)))),
    ("ellipsoid", 3, 250, lambda a, b, c: 1.0 * (a**2 + 2 * (b - 0.5) ** 2 + a * c < 0.6) + c / 4),
    ("step in 10", 10, 300, lambda *x: np.sign(_slant(*x[::-1]) - 0.2) + 0.5 * np.sin(3 * x[0])),
    ("resonance ridge", 3, 150,
     lambda k, m, w: 1 / np.hypot(1 + k - (1 + m) * (0.5 + w) ** 2, 0.15)),
    ("crease", 8, 160, lambda *x: np.sqrt(np.abs(_slant(*x) + 0.3 * x[0] * x[1])) + 0.2 * x[7]),
    ("arc front", 2, 70, lambda a, b: np.arctan(40 * (np.hypot(a + 0.05, b + 0.05) - 0.7))),
    ("banana", 6, 200,
     lambda *x: np.exp(-40 * (x[1] + 0.3 * x[2] - 0.3 - 2 * (x[0] - 0.5) ** 2) ** 2) + 0.3 * x[3]),
    ("terraces", 2, 150, lambda a, b: np.floor(2.2 * (a + 0.5 * b))),
    ("corner", 4, 200, lambda a, b, c, d: ((a + 0.3 * c < 0.8) & (b > 0.4 * d)) * np.exp(a + c)),
)  # fmt: skip
