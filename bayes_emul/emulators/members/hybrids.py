"""A member's functions at hybrid points, which differ from a base point in one input each.

Sobol indices and main effects evaluate little else. A kernel is a product over the inputs, or a
function of a sum over them, so a hybrid costs it one factor where a new point costs all of them.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.compiling import compiled
from bayes_emul.emulators.members.process import Process
from bayes_emul.emulators.members.protocol import Member
from bayes_emul.emulators.members.wrapped import Noisy
from bayes_emul.kernels.kernel import Kernel, KernelArrays, envelope, fill_correlations
from bayes_emul.kernels.profiles import fill_profile

AtHybrids = Callable[[Floats, Floats, Ints], Floats]
"""A map from `base` and `other` (points, inputs) and `varied` to (1 + varied, draws, points).

The first values are at `base`. In the rest, each input in `varied` in turn is taken from `other`.
"""

_BLOCK_POINTS = 1_000


def mean_and_paths(
    member: Member, count: int, rng: np.random.Generator
) -> tuple[AtHybrids, AtHybrids]:
    """The member's posterior mean, as one draw, and `count` of its posterior functions."""
    member = member.member if isinstance(member, Noisy) else member
    if isinstance(member, Process) and (local := member.local) and isinstance(local.kernel, Kernel):
        mean = local.points, local.weights[None], member.coefficients[None]
        paths = member._anchored_draws(local, count, rng)
        both = [partial(_kernel_sums, member, local.kernel, *parts) for parts in (mean, paths)]
    else:
        both = [partial(_point_by_point, f) for f in (member.mean, member.paths(count, rng))]
    return partial(_in_blocks, both[0]), partial(_in_blocks, both[1])


def _in_blocks(evaluate: AtHybrids, base: Floats, other: Floats, varied: Ints) -> Floats:
    step = max(_BLOCK_POINTS // (1 + len(varied)), 1)
    blocks = (slice(start, start + step) for start in range(0, len(base), step))
    return np.concatenate([evaluate(base[rows], other[rows], varied) for rows in blocks], axis=-1)


def _hybrid_points(base: Floats, other: Floats, varied: Ints) -> Floats:
    points = np.repeat(base[None], 1 + len(varied), axis=0)
    points[1 + np.arange(len(varied)), :, varied] = other[:, varied].T
    return points.reshape(-1, base.shape[1])


def _point_by_point(
    function: Callable[[Floats], Floats], base: Floats, other: Floats, varied: Ints
) -> Floats:
    values = function(_hybrid_points(base, other, varied))
    return values.reshape(-1, 1 + len(varied), len(base)).swapaxes(0, 1)


def _kernel_sums(
    process: Process,
    kernel: Kernel,
    centres: Floats,
    weights: Floats,
    coefficients: Floats,
    base: Floats,
    other: Floats,
    varied: Ints,
) -> Floats:
    """Trends with `coefficients`, plus kernels at `centres` with `weights`, a row for each draw."""
    arrays, active = kernel.arrays, kernel.active
    a, b, placed = kernel.place(base), kernel.place(other), kernel.place(centres)
    correlations = np.empty((1 + len(varied), len(base), len(centres)))
    _fill_hybrid_correlations(arrays, active, varied, a, b, placed, correlations)
    values = (weights * envelope(arrays, active, placed)) @ correlations.reshape(-1, len(centres)).T
    values *= envelope(arrays, active, np.ascontiguousarray(_hybrid_points(a.T, b.T, varied).T))
    z = _hybrid_points(base, other, varied)
    values += coefficients @ process.basis.columns(z, process.terms)
    for j in kernel.extrapolated:
        beyond = kernel.extrapolation_sd**2 * weights @ kernel.warp.beyond(j, centres[:, j])[0]
        if beyond.any():
            values += np.outer(beyond, kernel.warp.beyond(j, z[:, j])[0])
    return values.reshape(-1, 1 + len(varied), len(base)).swapaxes(0, 1)


@compiled
def _fill_hybrid_correlations(
    kernel: KernelArrays,
    inputs: Ints,
    varied: Ints,
    a: Floats,
    b: Floats,
    centres: Floats,
    out: Floats,
) -> None:
    """Write the correlations with `centres` of the warped points `a`, and of their hybrids."""
    count = centres.shape[1]
    total, values, decays = np.empty(count), np.empty(count), np.empty(count)
    factors, squares = np.empty((2, count)), np.empty((2, count))
    for i in range(a.shape[1]):
        whole = out[0, i]
        fill_correlations(kernel, inputs, a, i, centres, count, whole, total, values, decays)
        for k in range(len(varied)):
            only, row = varied[k : k + 1], out[k + 1, i]
            for side, points in enumerate((a, b)):
                factor, square = factors[side], squares[side]
                fill_correlations(
                    kernel, only, points, i, centres, count, factor, square, values, decays
                )
            if kernel.radial:
                for m in range(count):
                    values[m] = max(total[m] - squares[0, m], 0.0) + squares[1, m]
                fill_profile(kernel.family, kernel.power, values, count, row, decays)
            else:
                for m in range(count):
                    row[m] = whole[m] * (factors[1, m] / factors[0, m])
