"""The functions of the wide suite, each with a kind, a design and a number of runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

import bayes_emul as be
from bayes_emul._numerics.arrays import Floats
from benchmarks import problems

_TEST_POINTS = 500
_UNIT, _SYMMETRIC = ((0.0, 1.0),), ((-1.0, 1.0),)


@dataclass(frozen=True)
class Case:
    """A function of its inputs' columns, and how its runs are made.

    Each of `laws` is a range, a scipy law or a `Categorical` of the levels 0, 1, 2 and so on.
    The runs are a Latin hypercube, in which the first inputs are rounded to as many equally spaced
    values as `levels` gives. If every input has levels, the runs are the full grid.
    """

    name: str
    kind: str
    function: Callable[..., Floats]
    laws: tuple[Any, ...]
    runs: int
    noise: float = 0.0
    levels: tuple[int, ...] = ()

    @property
    def inputs(self) -> dict[str, Any]:
        """The laws, under the names that an array's columns get."""
        return {f"x{j + 1}": law for j, law in enumerate(self.laws)}

    def training(self, seed: int) -> tuple[Floats, Floats]:
        """The runs' inputs and outputs."""
        rng = np.random.default_rng([seed, 0])
        unit = stats.qmc.LatinHypercube(len(self.laws), rng=rng).random(self.runs)
        if len(self.levels) == len(self.laws):
            unit = (np.indices(self.levels).reshape(len(self.laws), -1).T + 0.5) / self.levels
        for j, count in enumerate(self.levels):
            unit[:, j] = np.floor(unit[:, j] * count) / (count - 1)
        return self._evaluate(unit, rng)[:2]

    def test(self, seed: int) -> tuple[Floats, Floats, Floats]:
        """New inputs drawn from the laws, with their noisy and their noise-free outputs."""
        rng = np.random.default_rng([seed, 1])
        return self._evaluate(rng.random((_TEST_POINTS, len(self.laws))), rng)

    def _evaluate(self, unit: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        x = np.column_stack(list(map(_quantiles, self.laws, unit.T, strict=True)))
        truth = self.function(*x.T)
        return x, truth + self.noise * rng.standard_normal(len(x)), truth


def _quantiles(law: Any, unit: Floats) -> Floats:
    if isinstance(law, tuple):
        return law[0] + (law[1] - law[0]) * unit
    if isinstance(law, be.Categorical):
        return np.floor(unit * len(law.levels))
    return law.ppf(unit)


def _known(name: str, kind: str, runs: int, /, inert: int = 0, **changes: Any) -> Case:
    """A problem of the other benchmarks, with `inert` further inputs that have no effect."""
    known = next(each for each in (*problems.NINE, *problems.FURTHER) if each.name == name)
    size = len(known.ranges)
    label = f"{name.rstrip('0123456789').rstrip() if ' ' in name else name} {runs}"
    laws = known.ranges + _UNIT * inert
    case = Case(label, kind, lambda *x: known.function(*x[:size]), laws, runs, known.noise)
    return replace(case, **changes)


def piston(runs: int) -> Case:
    """The piston function, on which the error is followed as the runs grow."""
    return _known("piston", "large", runs)


def _welch(*x: Floats) -> Floats:
    linear = np.array([0, 0.08, -0.03, 0, 1, 0.03, -0.09, 0, -0.01, -0.07, 0.25]) @ x[:11]
    return 5 * x[11] / (1 + x[0]) + 5 * (x[3] - x[19]) ** 2 + 40 * x[18] ** 3 - 5 * x[18] + linear


def fading(*x: Floats) -> Floats:
    """Every input has an effect, and each has a smaller one than the last."""
    ridge = sum(column / (j + 1) for j, column in enumerate(x))
    return np.sin(ridge) + x[0] * x[1] + 0.3 * np.exp(x[2])


def _franke(a: Floats, b: Floats) -> Floats:
    a, b = 9 * a, 9 * b
    hills = np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4) + np.exp(-((a + 1) ** 2) / 49 - b / 10)
    far = 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
    return 0.75 * hills + far - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)


def _ripples(a: Floats, b: Floats) -> Floats:
    return b**2 + sum(0.5**k * np.cos(2.7**k * (2 * a + 0.3 * b)) for k in range(7))


def _additive(*x: Floats) -> Floats:
    return sum(np.sin((1 + j % 4) * column + j) / (1 + j / 3) for j, column in enumerate(x))


def _by_material(a: Floats, b: Floats, material: Floats) -> Floats:
    return np.choose(material.astype(int), [np.sin(3 * a), a * b, np.exp(a - b), np.sin(3 * a) + b])


_LOG_SPREAD = (stats.loguniform(1e-3, 1), stats.loguniform(0.1, 100), (0.0, 1.0))
_NORMALS = (stats.norm(), stats.norm(), stats.lognorm(0.5), stats.gamma(3))
_COUNTS = (stats.randint(1, 9), stats.poisson(4), (0.0, 1.0))
_FOUR, _TWO = be.Categorical([0, 1, 2, 3]), be.Categorical([0, 1])

CASES = (
    _known("borehole", "smooth", 80),
    _known("piston", "smooth", 100),
    _known("wing", "smooth", 100),
    _known("circuit", "smooth", 60),
    _known("ishigami", "smooth", 70),
    _known("F2", "smooth", 260),
    _known("robot arm", "rough", 150),
    Case("ripples", "rough", _ripples, _UNIT * 2, 100),
    Case("root", "rough", lambda a, b: np.sqrt(a) * np.cos(2 * b) + a**0.3, _UNIT * 2, 50),
    _known("sobol g", "kinked", 120),
    _known("kink", "kinked", 90),
    _known("step", "kinked", 80),
    _known("front", "kinked", 50),
    _known("bump", "peaked", 60),
    _known("corner peak", "peaked", 70),
    Case("Franke", "peaked", _franke, _UNIT * 2, 60),
    Case("resonance", "peaked", lambda k, c, w: 1 / np.hypot(k - w**2, c * w),
         ((3, 5), (0.4, 1), (1, 3)), 230),
    Case("sum of waves", "additive", _additive, _SYMMETRIC * 10, 90),
    Case("Welch", "additive", _welch, ((-0.5, 0.5),) * 20, 100),
    _known("branin 25", "inert", 60, inert=14, name="branin among 16"),
    _known("friedman", "inert", 80, inert=10, name="friedman among 30", noise=0.3),
    Case("fading", "inert", fading, _SYMMETRIC * 25, 110),
    Case("pair among 80", "inert", lambda a, b, c, *_: a * b + 0.3 * c, _SYMMETRIC * 80, 70),
    _known("noisy ishigami", "noisy", 120),
    _known("noisy friedman 50", "noisy", 50),
    Case("faint signal", "noisy", lambda a, b, *_: a + b**2, _SYMMETRIC * 14, 60, noise=0.7),
    Case("noisy peak", "noisy", problems.bump, _UNIT * 3, 300, noise=0.02),
    Case("grid 6x6", "grid", lambda a, b: np.exp(a) * np.sin(3 * b) + 1 / (2 + a), _SYMMETRIC * 2,
         36, levels=(6, 6)),
    Case("grid 4x4x4", "grid", problems.f3, ((-0.9, 0.9),) * 3, 64, levels=(4, 4, 4)),
    Case("five levels", "grid", lambda a, b, c: np.tanh(2 * a + b) + c**2, _SYMMETRIC * 3, 60,
         levels=(5,)),
    Case("counts", "discrete", lambda n, k, a: np.log(n + k * a) + a / n, _COUNTS, 60),
    Case("materials", "discrete", _by_material, (*_UNIT * 2, _FOUR), 70),
    Case("switches", "discrete", lambda a, b, s, t: np.cos(a + s) * (1 + t * b) + b,
         (*_SYMMETRIC * 2, _TWO, _TWO), 40),
    Case("decades", "skewed", lambda a, b, c: np.log(a) * c + b / (1 + b), _LOG_SPREAD, 60),
    Case("tails", "skewed", lambda a, b, c, d: np.tanh(a) * c + b / np.sqrt(1 + d), _NORMALS, 80),
    Case("power law", "skewed", lambda a, b, c: a**0.2 * np.log1p(b) + c, _LOG_SPREAD, 40),
    _known("branin 25", "tiny", 16),
    _known("piston 30", "tiny", 20),
    _known("wave 20", "tiny", 14),
    Case("Forrester", "tiny", lambda a: (6 * a - 2) ** 2 * np.sin(12 * a - 4), _UNIT, 9),
    _known("wing", "large", 300),
    _known("F3", "large", 400),
    _known("friedman", "large", 500),
    Case("fading 45", "large", fading, _SYMMETRIC * 45, 360),
)  # fmt: skip
