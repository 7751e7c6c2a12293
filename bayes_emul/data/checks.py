"""Checks on the settings that a user gives."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayes_emul.data.errors import DataError


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in choices:
        raise DataError(f"{name} is {value!r}. Give one of {', '.join(map(repr, choices))}.")


def check_whole(name: str, value: Any, least: int, most: float = np.inf) -> None:
    """Refuse a setting that is not a whole number from `least` to `most`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        wanted = f" from {least} to {most:,}" if most < np.inf else f", {least} or above"
        raise DataError(f"{name} is {value!r}. Give a whole number{wanted}.")


def check_positive(name: str, value: Any, or_zero: bool = False) -> None:
    """Refuse a setting that is not a finite number above zero, or else zero if allowed."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (0 < number < np.inf or (or_zero and number == 0)):
        wanted = "zero or a positive number" if or_zero else "a positive number"
        raise DataError(f"{name} is {value!r}. Give {wanted}.")
