"""Modes survive the sudden collapse that a learned noise brings about."""

import numpy as np
import pytest
from bayes_emul.mcmc.samplers.modes import separate_modes
from bayes_emul.mcmc.samplers.tempered import sample_target
from scipy.special import ndtr

from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers import annealing
from bayes_emul.mcmc.samplers.target import Target


class FourMirrors(Target):
    """Two of three parameters enter squared, so four modes have exactly equal masses."""

    size, point_cost, call_cost = 4, 400.0, 1500.0

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.x = rng.uniform(-1, 1, 20)
        self.y = self.simulate(*rng.uniform(0.3, 0.8, 3)) + rng.normal(0, 0.01, 20)

    def simulate(self, a, b, c):
        return a**2 * self.x + b**2 * np.cos(2 * self.x) + c * self.x**2

    def log_likelihood(self, u):
        errors = self.simulate(*(2 * ndtr(u[:, :3].T[:, :, None]) - 1)) - self.y
        log_sd = np.clip(2 * u[:, 3] - 2, -30, 30)
        return -0.5 * np.sum(errors**2, axis=1) * np.exp(-2 * log_sd) - 20 * log_sd


def smallest_share(seed):
    execution = Execution.create(seed, workers=1)
    u = sample_target(FourMirrors(seed), execution, draws=150).draws["u"]
    return np.bincount((2 * (u[..., 0] > 0) + (u[..., 1] > 0)).ravel(), minlength=4).min() / 600


@pytest.mark.parametrize("seed", range(100, 105))
def test_mirror_modes_get_equal_shares(seed):
    assert smallest_share(seed) > 0.15


def test_without_scouts_a_mode_is_lost(monkeypatch):
    monkeypatch.setattr(annealing, "find_lost_modes", lambda *arguments: [])
    assert any(smallest_share(seed) < 0.05 for seed in range(100, 105))


def test_a_mode_of_two_points_is_told_apart_and_one_cloud_is_not_split():
    cloud = np.random.default_rng(0).normal(size=(200, 3))
    assert len(separate_modes(cloud)) == 1
    cloud[[5, 9], 1] += 12
    assert [sorted(rows) for rows in separate_modes(cloud)][1:] == [[5, 9]]
