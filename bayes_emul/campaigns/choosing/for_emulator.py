"""The runs that most lower an emulator's mean squared error over the inputs' laws."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bayes_emul._numerics.arrays import Floats
from bayes_emul.campaigns.choosing.batches import (
    MOST_PROPOSED,
    batch_table,
    choose_batch,
    success_chances,
)
from bayes_emul.campaigns.feasible import feasible_quantiles, meets, read_constraints
from bayes_emul.data.checks import check_whole
from bayes_emul.data.fidelity import read_costs
from bayes_emul.data.outputs import divide
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.fitted import FittedEmulator

_POINTS = 1024
_MOST_OUTPUTS = 200
# A few held-out errors are a noisy guide, so every region keeps this share of the mean weight.
_LEAST_SCALE = 0.3


def propose_for_emulator(
    emulator: FittedEmulator, count: int, constraints: Any, costs: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """The inputs of `count` runs, best first, and their levels too if there are `costs`."""
    check_whole("The number of runs", count, 1, MOST_PROPOSED)
    emulator.require_error_estimate()
    prices = read_costs(costs, emulator.cheaper)
    space, size = emulator.inputs, _POINTS + 2 * count
    constraints = read_constraints(constraints, space.names)
    targets = space.from_unit(feasible_quantiles(space, constraints, count, size, rng))
    unit = feasible_quantiles(space, constraints, count, size, rng)
    # Errors are largest near the faces, where even draws seldom fall once there are several inputs.
    outer = np.sin(np.pi / 2 * unit[: size // 2]) ** 2
    repeats = emulator.x[-_POINTS:] if emulator.stochastic else emulator.x[:0]
    candidates = np.vstack([space.from_unit(unit), space.from_unit(outer), repeats])
    candidates = candidates[meets(constraints, space, candidates)]
    z = space.standardise(targets)
    weights = _importance(emulator, z) * success_chances(emulator, targets)
    if not emulator.stochastic:
        runs = space.standardise(emulator.x)
        for row, surrogate in zip(weights, emulator.surrogates, strict=True):
            row *= _error_scale(surrogate, runs, z)
    rows, levels = choose_batch(emulator, targets, weights, candidates, count, prices)
    return batch_table(emulator, candidates[rows], levels, prices)


def _importance(emulator: FittedEmulator, z: Floats) -> Floats:
    """What each latent output's variance adds to the outputs', each in its own sds: (q, points).

    Under a transform, errors on the modelled scale and in the user's units count alike.
    """
    outputs, surrogates = emulator.outputs, emulator.surrogates
    shares = divide(outputs.loadings, outputs.scales) ** 2
    even = np.repeat(shares.sum(axis=1)[:, None], len(z), axis=1)
    if outputs.is_linear or not surrogates:
        return even
    some = np.unique(np.linspace(0, outputs.size - 1, _MOST_OUTPUTS).astype(int))
    loadings, mapping = outputs.loadings[:, some], outputs.mapping.select(some)
    mean = outputs.centre[some] + np.array([s.mean(z) for s in surrogates]).T @ loadings
    variances = np.array([s.variance(z) + s.nugget for s in surrogates])
    # Beyond one sd of the runs, a secant of the exponential would put all the weight on one point.
    step = np.minimum(np.sqrt(variances.T @ loadings**2), outputs.scales[some])
    slopes = divide(mapping.backward(mean + step) - mapping.backward(mean - step), step) ** 2
    in_units = shares[:, some] @ divide(slopes, slopes.mean(axis=0)).T
    return even + in_units * outputs.size / len(some)


def _error_scale(surrogate: Surrogate, runs: Floats, z: Floats) -> Floats:
    """How the held-out errors near each point compare with what the fit claimed for them.

    A kernel is much the same everywhere, so its variance alone overlooks a peak or a front.
    """
    errors, details = surrogate.held_out_errors, surrogate.details
    sds = details.get("out_of_fold_sd", details.get("leave_one_out_sd"))
    if errors is None or sds is None or len(errors) != len(runs):
        return np.ones(len(z))
    ratios = np.nan_to_num(divide(errors, sds), posinf=0.0, neginf=0.0) ** 2
    distances, nearest = KDTree(runs).query(z, min(runs.shape[1] + 1, len(runs)))
    closeness = 1 / (distances**2 + 1e-12)
    local = np.average(ratios[nearest], axis=1, weights=closeness)
    return divide(local, ratios.mean(keepdims=True)) + _LEAST_SCALE
