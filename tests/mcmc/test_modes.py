"""Modes survive the sudden collapse that a learned noise brings about."""

import numpy as np
import pytest
from scipy.special import ndtr

from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers import warm_up
from bayes_emul.mcmc.samplers.proposal import Components
from bayes_emul.mcmc.samplers.sampler import sample_target
from bayes_emul.mcmc.samplers.target import Target


class FourMirrors(Target):
    """Two of three parameters enter squared, so four modes have exactly equal masses."""

    size = 4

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


def keep_one_mode(monkeypatch, efforts):
    right = warm_up.find_modes

    def find_one(target, rng, effort, advance):
        modes = right(target, rng, effort, advance)
        if effort not in efforts:
            return modes
        kept = rng.choice(len(modes.weights), 1, p=modes.weights)
        return Components(np.ones(1), modes.centres[kept], modes.roots[kept])

    monkeypatch.setattr(warm_up, "find_modes", find_one)


def test_that_check_fails_when_the_climbs_keep_one_mode(monkeypatch):
    keep_one_mode(monkeypatch, (1,))
    monkeypatch.setattr(warm_up, "_has_lost", lambda *arguments: False)
    assert smallest_share(100) < 0.05


def test_warm_ups_that_disagree_search_again(monkeypatch):
    keep_one_mode(monkeypatch, (1,))
    assert np.median([smallest_share(seed) for seed in range(100, 105)]) > 0.15
