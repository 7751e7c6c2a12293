"""Compiled passes over the lower triangle of the runs' kernel matrix ``K``."""

import numpy as np

from bayes_emul._numerics.arithmetic import dots
from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.compiling import compiled, in_place
from bayes_emul.emulators.methods.gaussian_process.hyperparameters import (
    ARCH,
    KINDS,
    LENGTH,
    OFFSET,
    TILT,
)
from bayes_emul.kernels.kernel import KernelArrays, add_squared_gaps, envelope, fill_correlations
from bayes_emul.kernels.profiles import fill_profile


@compiled
def fill_triangle(kernel: KernelArrays, inputs: Ints, placed: Floats, out: Floats) -> None:
    """Write the lower triangle of the kernel matrix of the warped points (d, n)."""
    n = placed.shape[1]
    scale = envelope(kernel, inputs, placed)
    row, squares, values, decays = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        fill_correlations(kernel, inputs, placed, i, placed, i, row, squares, values, decays)
        for m in range(i):
            out[i, m] = row[m] * (scale[i] * scale[m])
        out[i, i] = scale[i] * scale[i]


@compiled
def differentiate(
    kernel: KernelArrays,
    inputs: Ints,
    placed: Floats,
    slopes: Floats,
    free: Bools,
    matrix: Floats,
    precision: Floats,
    weights: Floats,
    traces: Floats,
    actions: Floats,
) -> None:
    """For each free hyperparameter, add ``tr(precision dK)`` and ``dK @ weights``.

    They go to ``traces`` (6, d) and ``actions`` (6, d, n). ``slopes`` (2, d, n) are the warped
    points' derivatives in the warp coordinates; ``matrix`` is ``K``. No ``dK`` is ever stored.
    """
    n = len(weights)
    squares, values, decays = np.zeros(n), np.empty(n), np.empty(n)
    pull, change = np.empty(n), np.empty(n)
    for i in range(n):
        count, row, against = i + 1, matrix[i], precision[i]
        if kernel.radial:
            fill_correlations(
                kernel, inputs, placed, i, placed, count, values, squares, pull, decays
            )
            for m in range(count):
                pull[m] = row[m] * decays[m] / values[m]
        for j in inputs:
            at, offset = placed[j], kernel.offsets[j]
            here, weight = at[i], kernel.rates[j] ** 2
            add_squared_gaps(kernel, j, here, at, count, 0.0, squares)
            if not kernel.radial:
                fill_profile(kernel.family, kernel.power, squares, count, values, decays)
                for m in range(count):
                    share = (1.0 - offset) * row[m] / (offset + (1.0 - offset) * values[m])
                    pull[m] = share * decays[m]
                    values[m] = share * offset * (1.0 - values[m])
            # Now dK = -pull * d(squares) / 2, and values is dK for the offset.
            for kind in range(KINDS):
                if not free[kind, j]:
                    continue
                if kind == LENGTH:
                    for m in range(count):
                        change[m] = pull[m] * squares[m]
                elif kind == OFFSET:
                    for m in range(count):
                        change[m] = values[m]
                elif kind == TILT:
                    for m in range(count):
                        change[m] = row[m] * (here + at[m])
                elif kind == ARCH:
                    for m in range(count):
                        change[m] = row[m] * (here * here + at[m] * at[m])
                else:
                    move, tilt, bend = slopes[kind - 1, j], kernel.tilts[j], 2 * kernel.arches[j]
                    moved = move[i]
                    for m in range(count):
                        apart = weight * (here - at[m]) * (moved - move[m])
                        lift = (tilt + bend * here) * moved + (tilt + bend * at[m]) * move[m]
                        change[m] = row[m] * lift - pull[m] * apart
                traces[kind, j] += _absorb(change, i, against, weights, actions[kind, j])


@in_place
def _absorb(change: Floats, i: int, precision: Floats, weights: Floats, action: Floats) -> float:
    """Apply row ``i`` of ``dK`` and its mirror image; return their share of the trace."""
    trace, total = dots(change, (precision, weights), i)
    weight = weights[i]
    for m in range(i):
        action[m] += change[m] * weight
    action[i] += total + change[i] * weight
    return 2.0 * trace + change[i] * precision[i]
