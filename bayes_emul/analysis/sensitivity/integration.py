"""Posterior draws of integrals over the inputs: exact for a polynomial, otherwise sampled."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints, Terms
from bayes_emul.analysis.sensitivity.sampling import Sample
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.outputs import divide
from bayes_emul.emulators.members.hybrids import AtHybrids, mean_and_paths
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.fitted import FittedEmulator

Values = Callable[[Floats, Floats, Ints], Floats]
"""Like `AtHybrids`, for several functions: it gives (1 + varied, draws, functions, points)."""

_PATHS = 100
_SCRAMBLES = 8
_PATH_EVALUATIONS = 20_000
_MEAN_EVALUATIONS = (100_000, 400_000)  # the fewer, the more runs each evaluation looks at
_CHEAP_INPUTS = 10  # with more, a new point costs plainly more than a hybrid
_IDLE_SHARE = 1e-4


@dataclass(frozen=True)
class Functions:
    """The posterior of some functions: their `centre`, as one draw, and some `paths`.

    `cost` is about how many surrogates' work an evaluation takes.
    """

    centre: Values
    paths: Values
    cost: int


def integrate(
    statistic: Callable[[Values, Ints, Sample], Floats],
    functions: Functions,
    emulator: FittedEmulator,
    count: int,
    rng: np.random.Generator,
    *,
    per_input: int,
    hybrids: bool,
) -> Floats:
    """`count` draws of an integral, whose spread includes the error of integrating.

    `statistic(values, used, sample)` gives an estimate per draw, where `values` depends only on
    the inputs listed in `used`. For each point it evaluates `values` about `per_input` times for
    each of those, at `hybrids` or else at whole new points.

    The centre is cheap, more so with its idle inputs held still, and is integrated on many
    points. Paths are dear but lie near it, so their differences from it need few.
    """
    inputs = emulator.inputs
    middle = inputs.standardise(inputs.from_unit(np.full((1, inputs.size), 0.5)))
    ranked, used = _screen(functions.centre, inputs, rng)

    def held(base: Floats, other: Floats, varied: Ints) -> Floats:
        return functions.centre(np.where(used, base, middle), np.where(used, other, middle), varied)

    def control(sample: Sample) -> Floats:
        return statistic(held, np.flatnonzero(used), sample)

    def differences(sample: Sample) -> Floats:
        return statistic(functions.paths, np.arange(inputs.size), sample) - control(sample)

    def average(estimate: Callable[[Sample], Floats], varied: Ints, evaluations: float) -> Floats:
        drawn = inputs.only(inputs.names[j] for j in varied).size
        cost = (2 + per_input * drawn) * max(functions.cost / 2, 1)
        cost *= 1 if hybrids else max(drawn / _CHEAP_INPUTS, 1)
        power = int(np.clip(np.log2(evaluations / cost / _SCRAMBLES).round(), 4, 13))
        estimates = (estimate(Sample.draw(inputs, varied, power, rng)) for _ in range(_SCRAMBLES))
        return _average_with_error(estimates, count, rng)

    many = np.clip(1e8 / len(emulator.x), *_MEAN_EVALUATIONS)
    centre = average(control, ranked[: used.sum()], many)
    return centre + average(differences, ranked, _PATH_EVALUATIONS)


def _screen(centre: Values, inputs: InputSpace, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """The inputs in order of their effect on a few points, and those whose effect counts."""
    sample = Sample.draw(inputs, np.arange(inputs.size), 5, rng)
    values = centre(sample.a, sample.b, np.arange(inputs.size))
    effects = np.mean((values[1:] - values[0]) ** 2, axis=(1, 3))
    shares = divide(effects, effects.sum(axis=0)).max(axis=1)
    return np.argsort(-shares, kind="stable"), shares >= min(_IDLE_SHARE, shares.max())


def _average_with_error(
    estimates: Iterable[Floats], count: int, rng: np.random.Generator
) -> Floats:
    """Averages over scrambles, with random weights that add their scatter as a Student-t error."""
    shocks = rng.standard_normal((_SCRAMBLES, count))
    shocks -= shocks.mean(axis=0)
    weights = 1 / _SCRAMBLES + shocks / np.sqrt(_SCRAMBLES * rng.chisquare(_SCRAMBLES - 1, count))
    total: Floats = np.zeros(())
    for weight, estimate in zip(weights, estimates, strict=True):
        total = total + (weight * estimate[np.arange(count) % len(estimate)].T).T
    return total


def member_draws(
    surrogate: Surrogate,
    exact: Callable[[Member, Terms, Floats], Floats] | None,
    sampled: Callable[[Functions, int], Floats],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """(count, ...) draws of a quantity, each member giving its share in the best way it can.

    `exact` is None where the polynomials are not orthonormal under the law of the integral.
    """
    parts, rest = [], []
    for member, rows in surrogate.allocate(count, rng):
        polynomial = member.coefficient_draws(len(rows), rng)
        if polynomial is None or exact is None:
            rest.append((member, len(rows)))
        else:
            parts.append(exact(member, *polynomial))
    if rest:
        parts.append(sampled(_pooled_functions(rest, rng), sum(share for _, share in rest)))
    draws = rng.permutation(np.concatenate(parts))
    return draws + (surrogate.spread - 1) * (draws - draws.mean(axis=0))


def _pooled_functions(shares: list[tuple[Member, int]], rng: np.random.Generator) -> Functions:
    """One function's paths, from several members. The chief one's mean is the centre of all."""
    shares = sorted(shares, key=lambda pair: -pair[1])
    ends = np.cumsum([0, *(share for _, share in shares)])
    counts = np.diff(np.ceil(_PATHS * ends / ends[-1])).astype(int).tolist()
    drawn = [mean_and_paths(m, n, rng) for (m, _), n in zip(shares, counts, strict=True) if n]
    # Fewer draws than paths may be asked for, and any of them must be a fair sample.
    mixed = rng.permutation(_PATHS)

    def paths(base: Floats, other: Floats, varied: Ints) -> Floats:
        values = np.concatenate([own(base, other, varied) for _, own in drawn], axis=1)
        return values[:, mixed, None]

    return Functions(partial(_evaluate, [drawn[0][0]]), paths, 1)


def latent_functions(members: list[Member], rng: np.random.Generator) -> Functions:
    """The posterior of each of `members`."""
    means, paths = zip(*(mean_and_paths(member, _PATHS, rng) for member in members), strict=True)
    return Functions(partial(_evaluate, means), partial(_evaluate, paths), len(members))


def transformed_functions(
    emulator: FittedEmulator, columns: list[int], rng: np.random.Generator
) -> Functions:
    """The posterior of some outputs that were fitted under a transform, a floor or a ceiling."""
    loadings = emulator.outputs.loadings[:, columns]
    used = np.flatnonzero(loadings.any(axis=1))
    latent = latent_functions([emulator.surrogates[k] for k in used], rng)
    centres = emulator.outputs.centre[columns]

    def outputs(functions: Values, base: Floats, other: Floats, varied: Ints) -> Floats:
        modelled = centres + functions(base, other, varied).mT @ loadings[used]
        swapped = np.append(-1, varied)[:, None, None, None] == np.arange(base.shape[1])
        return emulator.mean_outputs(modelled, np.where(swapped, other, base), columns).mT

    cost = max(len(used), len(columns) // 4)
    return Functions(partial(outputs, latent.centre), partial(outputs, latent.paths), cost)


def values_at(functions: Values, z: Floats) -> Floats:
    """The functions at several sets of points (sets, points, inputs), as `Values` gives them."""
    flat = z.reshape(-1, z.shape[-1])
    values = functions(flat, flat, np.empty(0, np.int64))[0]
    return np.moveaxis(values.reshape(*values.shape[:2], *z.shape[:2]), 2, 0)


def _evaluate(functions: Iterable[AtHybrids], base: Floats, other: Floats, varied: Ints) -> Floats:
    return np.stack([function(base, other, varied) for function in functions], axis=2)
