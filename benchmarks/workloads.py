"""Problems of any size, for the sections that measure growth."""

import numpy as np

import bayes_emul as be
from bayes_emul._numerics.arrays import Floats
from benchmarks.problems import Problem, f3, friedman


def runs(count: int, inputs: int = 20, seed: int = 0) -> tuple[Floats, Floats]:
    """Friedman's function with noise. All but five inputs are inert."""
    return Problem("friedman", friedman, ((0.0, 1.0),) * inputs, count, noise=1.0).training(seed)


def curves(count: int, outputs: int) -> tuple[Floats, Floats, dict[str, Floats]]:
    """A damped wave in time, of three inputs."""
    x, time = np.random.default_rng(0).uniform(size=(count, 3)), np.linspace(0, 1, outputs)
    size, decay, pace = x.T[:, :, None]
    return x, (1 + size) * np.exp(-2 * decay * time) * np.sin((4 + 2 * pace) * time), {"t": time}


def field_problem(observations: int = 20) -> dict[str, Floats]:
    """F3 with two design variables, and a parameter whose true value is 0.4."""
    rng, test_rng = np.random.default_rng(0), np.random.default_rng(1)
    x = rng.uniform(-1, 1, (125, 3))
    field = rng.uniform(-1, 1, (observations, 2))
    test = test_rng.uniform(-1, 1, (70, 2))
    return {
        "x": x,
        "y": f3(*x.T),
        "field_x": field,
        "field_y": f3(*field.T, 0.4) + 0.05 * rng.standard_normal(observations),
        "test_x": test,
        "test_truth": f3(*test.T, 0.4),
        "test_y": f3(*test.T, 0.4) + 0.05 * test_rng.standard_normal(70),
    }


def field_emulator(data: dict[str, Floats], **settings: object) -> be.Emulator:
    """The default emulator of `field_problem`'s runs."""
    inputs = dict.fromkeys(("x1", "x2", "x3"), (-1.0, 1.0))
    return be.emulate(data["x"], data["y"], inputs=inputs, seed=1, **settings)


def field_calibration(emulator: be.Emulator, data: dict[str, Floats]) -> be.Calibration:
    """With a discrepancy and learned noise."""
    field = be.Observations(data["field_x"], data["field_y"])
    return be.Calibration(emulator, field, {"x3": (-1.0, 1.0)}, discrepancy=be.GPDiscrepancy())
