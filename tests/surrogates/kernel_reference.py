"""The kernels in plain numpy, as a reference for the compiled ones."""

import numpy as np


def profile(family, power, squares):
    r = np.sqrt(squares)
    return {
        "squared_exponential": np.exp(-squares / 2),
        "cauchy": 1 / (1 + squares / 2),
        "matern52": (1 + np.sqrt(5) * r + 5 * squares / 3) * np.exp(-np.sqrt(5) * r),
        "matern32": (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r),
        "exponential": np.exp(-r),
        "power_exponential": np.exp(-(r**power)),
    }[family]


def _warped(warp, j, z):
    if np.isinf(warp.widths[j]):
        return z
    return warp.gains[j] * np.arcsinh((z - warp.centres[j]) / warp.widths[j]) - warp.shifts[j]


def _beyond(warp, j, z):
    edge = np.clip(z, warp.lows[j], warp.highs[j])
    nearness = (z - edge) ** 2 / ((edge - warp.centres[j]) ** 2 + warp.widths[j] ** 2)
    return (z - edge) * np.minimum(nearness, 1.0) ** 2


def formula(kernel, a, b):
    value = np.ones_like(a[0][:, None] + b[0][None, :])
    squares = np.zeros_like(value)
    for j in kernel.active:
        left = _warped(kernel.warp, j, a[j])[:, None]
        right = _warped(kernel.warp, j, b[j])[None, :]
        square = (left - right) ** 2
        if kernel.categorical[j]:
            square = np.minimum(square, 1.0)
        square = square / kernel.lengths[j] ** 2
        if kernel.arrays.radial:
            squares = squares + square
        else:
            shape = profile(kernel.family, kernel.power, square)
            value = value * (kernel.offsets[j] + (1 - kernel.offsets[j]) * shape)
        for side in (left, right) if kernel.tilts[j] or kernel.arches[j] else ():
            growth = (kernel.tilts[j] + kernel.arches[j] * side) * side
            value = value * np.exp(np.clip(growth, -25.0, 10.0))
    if kernel.arrays.radial:
        value = value * profile(kernel.family, kernel.power, squares)
    for j in kernel.extrapolated:
        left, right = _beyond(kernel.warp, j, a[j]), _beyond(kernel.warp, j, b[j])
        value = value + kernel.extrapolation_sd**2 * left[:, None] * right[None, :]
    return value
