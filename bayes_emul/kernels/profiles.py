"""The correlation ``rho`` of each kernel family, as a function of the squared scaled distance."""

from math import factorial, log, sqrt

import numpy as np

from bayes_emul._numerics.arithmetic import multiply_add
from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.compiling import in_place

FAMILIES = (
    "squared_exponential",
    "cauchy",
    "matern52",
    "matern32",
    "exponential",
    "power_exponential",
)
SQUARED_EXPONENTIAL, CAUCHY, MATERN52, MATERN32, EXPONENTIAL, POWER_EXPONENTIAL = range(6)

# Keeps square roots differentiable, and decays finite, at distance zero.
_TINY = 1e-60
_LOG2 = log(2.0)
_TAYLOR = tuple(1.0 / factorial(order) for order in range(13, -1, -1))


@in_place
def fill_profile(
    family: int, power: float, squares: Floats, count: int, values: Floats, decays: Floats
) -> None:
    """Write ``rho(r)`` and its decay ``-rho'(r) / r`` for the first ``count`` squares ``r^2``."""
    if family == SQUARED_EXPONENTIAL:
        for m in range(count):
            values[m] = decays[m] = _decay(0.5 * squares[m])
    elif family == CAUCHY:
        for m in range(count):
            value = 1.0 / (1.0 + 0.5 * squares[m])
            values[m], decays[m] = value, value * value
    elif family == MATERN52:
        for m in range(count):
            reach = sqrt(5.0 * squares[m])
            tail = _decay(reach)
            values[m] = (1.0 + reach + reach * reach / 3.0) * tail
            decays[m] = 5.0 / 3.0 * (1.0 + reach) * tail
    elif family == MATERN32:
        for m in range(count):
            reach = sqrt(3.0 * squares[m])
            tail = _decay(reach)
            values[m], decays[m] = (1.0 + reach) * tail, 3.0 * tail
    elif family == EXPONENTIAL:
        for m in range(count):
            reach = sqrt(squares[m] + _TINY)
            tail = _decay(reach)
            values[m], decays[m] = tail, tail / reach
    else:
        for m in range(count):
            reach = (squares[m] + _TINY) ** (0.5 * power)
            tail = _decay(reach)
            values[m], decays[m] = tail, power * reach * tail / (squares[m] + _TINY)


@in_place
def _decay(x: float) -> float:
    """``exp(-x)`` for x >= 0, to rounding; unlike the C library's, it vectorises inside a loop."""
    x = min(x, 200.0)
    halvings = np.int32(multiply_add(x, 1 / _LOG2, 0.5))
    rest, series = multiply_add(halvings, _LOG2, -x), 0.0
    for order in range(len(_TAYLOR)):
        series = multiply_add(series, rest, _TAYLOR[order])
    return series * np.int64((1023 - halvings) << 52).view(np.float64)
