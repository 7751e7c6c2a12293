"""Posterior draws of integrals over the inputs: exact for a polynomial, otherwise sampled."""

from collections.abc import Callable

import numpy as np

from bayes_emul.arrays import Floats, Terms
from bayes_emul.emulators.emulator import Emulator
from bayes_emul.emulators.prediction import chunks
from bayes_emul.emulators.protocol import Member
from bayes_emul.emulators.surrogate import Surrogate
from bayes_emul.inputs import InputSpace

Functions = Callable[[Floats], Floats]
"""From z (points, inputs) to the values of posterior draws, (paths, functions, points)."""

PATHS = 100
SCRAMBLES = 8
_LARGEST_EXPONENT = 150.0


def integrate(
    statistic: Callable[..., Floats],
    inputs: InputSpace,
    samples: int,
    points: int,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """`count` draws of an integral, whose spread includes the error of integrating.

    `statistic` takes `samples` independent arrays z, each of about `points` quasi-random points
    in all, and gives an estimate per path, (paths, ...). It is averaged over independent
    scrambles, with random weights that add a Student-t error of the size their scatter shows.
    """
    from scipy.stats import qmc

    shocks = rng.standard_normal((SCRAMBLES, count))
    shocks -= shocks.mean(axis=0)
    weights = 1 / SCRAMBLES + shocks / np.sqrt(SCRAMBLES * rng.chisquare(SCRAMBLES - 1, count))
    power = int(np.clip(np.log2(max(points, 1) / SCRAMBLES), 5, 12))
    total: Floats = np.zeros(())
    for weight in weights:
        unit = qmc.Sobol(samples * inputs.size, seed=rng).random_base2(power)
        designs = [inputs.standardise(inputs.from_unit(u)) for u in np.hsplit(unit, samples)]
        estimates = statistic(*designs)
        total = total + (weight * estimates[np.arange(count) % len(estimates)].T).T
    return total


def member_draws(
    surrogate: Surrogate,
    exact: Callable[[Member, Terms, Floats], Floats],
    sampled: Callable[[Functions, int], Floats],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """(count, ...) draws of a quantity, each member giving its share in the best way it can."""
    parts = []
    for member, rows in surrogate.allocate(count, rng):
        polynomial = member.coefficient_draws(len(rows), rng)
        if polynomial is None:
            parts.append(sampled(latent_functions([member], rng), len(rows)))
        else:
            parts.append(exact(member, *polynomial))
    draws = rng.permutation(np.concatenate(parts))
    return draws + (surrogate.spread - 1) * (draws - draws.mean(axis=0))


def latent_functions(members: list[Member], rng: np.random.Generator) -> Functions:
    """Posterior paths of each of `members`."""
    paths = [member.paths(PATHS, rng) for member in members]

    def evaluate(z: Floats) -> Floats:
        values = np.empty((PATHS, len(paths), len(z)))
        for rows in chunks(len(z)):
            for k, path in enumerate(paths):
                values[:, k, rows] = path(z[rows])
        return values

    return evaluate


def positive_functions(
    emulator: Emulator, columns: list[int], rng: np.random.Generator
) -> Functions:
    """Posterior paths of some outputs of an emulator that was fitted on the log scale."""
    loadings = emulator.outputs.loadings[:, columns]
    used = np.flatnonzero(loadings.any(axis=1))
    latent = latent_functions([emulator.surrogates[k] for k in used], rng)
    centres = emulator.outputs.centre[columns, None]
    return lambda z: np.exp(centres + np.minimum(loadings[used].T @ latent(z), _LARGEST_EXPONENT))
