"""Test functions with known answers: the nine that peers are compared on, and further ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Floats


@dataclass(frozen=True)
class Problem:
    """A function of the columns of `x`, their ranges, a number of runs and the noise's sd."""

    name: str
    function: Callable[..., Floats]
    ranges: tuple[tuple[float, float], ...]
    runs: int
    noise: float = 0.0

    @property
    def inputs(self) -> dict[str, tuple[float, float]]:
        """The ranges, under the names that an array's columns get."""
        return {f"x{j + 1}": bounds for j, bounds in enumerate(self.ranges)}

    def draw(self, count: int, seed: int) -> tuple[Floats, Floats, Floats]:
        """Uniform inputs, their noisy outputs and their noise-free outputs."""
        rng = np.random.default_rng(seed)
        low, high = np.array(self.ranges).T
        x = low + (high - low) * rng.uniform(size=(count, len(low)))
        truth = self.function(*x.T)
        return x, truth + self.noise * rng.standard_normal(count), truth

    def training(self, replicate: int = 0) -> tuple[Floats, Floats]:
        """The runs. Replicate 0 is the published comparison's."""
        return self.draw(self.runs, 2 * replicate)[:2]

    def test(self, replicate: int = 0, count: int = 1000) -> tuple[Floats, Floats, Floats]:
        """Test inputs, with noisy and noise-free outputs."""
        return self.draw(count, 2 * replicate + 1)


def f1(a: Floats, b: Floats) -> Floats:
    return np.exp(a + b)


def f2(a: Floats, b: Floats) -> Floats:
    return 3 * np.cos(2 * np.pi * a) + 7 * a**2 + 2 * a * np.log(1 + b)


def f3(a: Floats, b: Floats, c: Floats) -> Floats:
    return 4 * (a * b * c) ** 2 + np.log(1 + a * c)


def f4(a: Floats, b: Floats, c: Floats) -> Floats:
    return 2 * a**2 + np.sqrt(1 + c)


def ishigami(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def borehole(*x: Floats) -> Floats:
    rw, r, tu, hu, tl, hl, length, kw = x
    g = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (g * (1 + 2 * length * tu / (g * rw**2 * kw) + tu / tl))


def piston(*x: Floats) -> Floats:
    mass, area, v0, k, p0, ta, t0 = x
    a, b = p0 * area + 19.62 * mass - k * v0 / area, p0 * v0 * ta / t0
    volume = area * (np.sqrt(a**2 + 4 * k * b) - a) / (2 * k)
    return 2 * np.pi * np.sqrt(mass / (k + area**2 * b / volume**2))


def wing(*x: Floats) -> Floats:
    sw, wf, aspect, sweep, q, taper, t, nz, wd, wp = x
    c = np.cos(np.radians(sweep))
    shape = (aspect / c**2) ** 0.6 * q**0.006 * taper**0.04 * (100 * t / c) ** -0.3
    return 0.036 * sw**0.758 * wf**0.0035 * shape * (nz * wd) ** 0.49 + sw * wp


def friedman(*x: Floats) -> Floats:
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def circuit(*x: Floats) -> Floats:
    rb1, rb2, rf, rc1, rc2, gain = x
    base, load = 12 * rb2 / (rb1 + rb2), gain * (rc2 + 9)
    return ((base + 0.74) * load + 11.35 * rf + 0.74 * rf * load / rc1) / (load + rf)


def robot_arm(*x: Floats) -> Floats:
    return np.abs(np.sum(np.array(x[4:]) * np.exp(1j * np.cumsum(x[:4], axis=0)), axis=0))


def sobol_g(*x: Floats) -> Floats:
    weights = np.array([0.0, 1.0, 4.5, 9.0, 99.0])[:, None]
    return np.prod((np.abs(4 * np.array(x) - 2) + weights) / (1 + weights), axis=0)


def branin(a: Floats, b: Floats) -> Floats:
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def bump(*x: Floats) -> Floats:
    return np.exp(-30 * sum((column - 0.4) ** 2 for column in x))


def corner_peak(*x: Floats) -> Floats:
    return (1 + sum(column / (j + 1) for j, column in enumerate(x))) ** -5.0


_SYMMETRIC, _UNIT = ((-1.0, 1.0),), ((0.0, 1.0),)
_BOREHOLE = (
    (0.05, 0.15), (100, 50000), (63070, 115600), (990, 1110),
    (63.1, 116), (700, 820), (1120, 1680), (9855, 12045),
)  # fmt: skip
_PISTON = (
    (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (90000, 110000), (290, 296), (340, 360),
)  # fmt: skip
_WING = (
    (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45),
    (0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08),
)  # fmt: skip
_CIRCUIT = ((50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))

NINE = (
    Problem("F1", f1, _SYMMETRIC * 2, 300),
    Problem("F2", f2, _SYMMETRIC * 2, 400),
    Problem("F3", f3, _SYMMETRIC * 3, 500),
    Problem("F4", f4, _SYMMETRIC * 3, 600),
    Problem("ishigami", ishigami, ((-np.pi, np.pi),) * 3, 200),
    Problem("borehole", borehole, _BOREHOLE, 200),
    Problem("piston", piston, _PISTON, 200),
    Problem("wing", wing, _WING, 300),
    Problem("friedman", friedman, _UNIT * 20, 1000, noise=1.0),
)

FURTHER = (
    Problem("circuit", circuit, _CIRCUIT, 100),
    Problem("robot arm", robot_arm, ((0.0, 2 * np.pi),) * 4 + _UNIT * 4, 200),
    Problem("sobol g", sobol_g, _UNIT * 5, 150),
    Problem("kink", lambda a, b, c: np.abs(a - 0.3) + b * np.maximum(c, 0), _SYMMETRIC * 3, 120),
    Problem("step", lambda a, b: (a + 0.5 * b > 0.2) + 0.3 * b**2, _SYMMETRIC * 2, 100),
    Problem("front", lambda a, b: np.exp(-a) * np.tanh(5 * b), _SYMMETRIC * 2, 50),
    Problem("bump", bump, _UNIT * 2, 80),
    Problem("corner peak", corner_peak, _UNIT * 4, 80),
    Problem("branin 25", branin, ((-5, 10), (0, 15)), 25),
    Problem("borehole 40", borehole, _BOREHOLE, 40),
    Problem("piston 30", piston, _PISTON, 30),
    Problem("wave 20", lambda a: np.sin(10 * a) * np.exp(-a), _UNIT, 20, noise=0.05),
    Problem("noisy ishigami", ishigami, ((-np.pi, np.pi),) * 3, 120, noise=0.5),
    Problem("noisy friedman 50", friedman, _UNIT * 7, 50, noise=0.5),
)
