"""What an emulator leaves unknown beyond its members' covariance, and its law on another scale."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.triangular import pivoted_root
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.kernels.kernel import Kernel

_SPACING_EFFORT = 1_000_000
_NODES = np.sqrt(3.0) * np.array([-1.0, 0.0, 1.0])[:, None, None]
_WEIGHTS = np.array([1.0, 4.0, 1.0]) / 6


def noise_root(emulator: FittedEmulator) -> Floats:
    """A root (rank, q) of the correlation of the latent outputs' nuggets."""
    return pivoted_root(emulator.nugget_correlation, 0.0)[0].T


def error_root(emulator: FittedEmulator, basis: Floats) -> Floats:
    """A root (any, K) of the errors of approximation, at outputs that have this `basis`."""
    loadings, truncation = np.split(basis[1:], [len(emulator.surrogates)])
    if emulator.stochastic or not emulator.surrogates:
        return truncation
    effects = np.sqrt([[surrogate.nugget] for surrogate in emulator.surrogates]) * loadings
    return np.vstack([noise_root(emulator) @ effects, truncation])


@lru_cache(maxsize=8)
def error_kernel(emulator: FittedEmulator) -> Kernel:
    """Their correlation between standardised inputs."""
    lengths = np.full(emulator.inputs.size, run_spacing(emulator))
    return Kernel.stationary("exponential", lengths, emulator.inputs.categorical, radial=True)


def linearised(
    function: Callable[[Floats], Floats], mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The mean (B, m) of a rising function of Gaussians, and the slope that gives its variance."""
    sd = np.sqrt(variance) + 1e-7 * np.abs(mean) + 1e-150
    nodes = function(mean + sd * _NODES)
    centre = np.tensordot(_WEIGHTS, nodes, 1)
    return centre, np.sqrt(np.tensordot(_WEIGHTS, (nodes - centre) ** 2, 1)) / sd


def run_spacing(emulator: FittedEmulator) -> float:
    """The typical distance from a run to the nearest other one, in standardised inputs."""
    z = emulator.inputs.standardise(emulator.x)
    count = min(len(z), int(np.clip(_SPACING_EFFORT // z.size, 9, 200)))
    nearest = []
    for row in np.linspace(0, len(z) - 1, count).astype(int):
        distances = np.linalg.norm(z - z[row], axis=1)
        others = (emulator.groups != emulator.groups[row]) & (distances > 1e-6)
        nearest.append(distances[others].min(initial=np.inf))
    typical = float(np.median(nearest))
    return typical if np.isfinite(typical) else 1.0
