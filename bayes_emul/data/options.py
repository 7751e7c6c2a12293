"""What a user lets a fit choose for itself, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.columns import describe_rows, suggest
from bayes_emul.data.errors import DataError

_BOUNDS = "Give (low, high), with None for no bound, or a dict of those by output."


@dataclass(frozen=True, eq=False)
class FitOptions:
    """The treatments of the outputs that a fit may use. The defaults allow none.

    Attributes:
        transform: "log", None, or "auto" for the best scale and the limits that the runs show.
        bounds: (2, outputs) the stated least and greatest values, infinite where there is none.
        robust: Whether to look for wild runs, and leave them out.
        varying_noise: Whether the noise varies with the inputs; None to let the runs decide.
        placeholders: The numbers that were stated to mark a failed run; None if none were stated.
    """

    transform: str | None = None
    bounds: Floats | None = None
    robust: bool = False
    varying_noise: bool | None = False
    placeholders: tuple[float, ...] | None = None

    @property
    def pools_replicates(self) -> bool:
        """Whether the noise may be modelled apart from the method."""
        return self.varying_noise is not False

    def limits(self, size: int) -> Floats:
        """(2, size) the bounds of `size` outputs, stated or not."""
        return np.repeat([[-np.inf], [np.inf]], size, 1) if self.bounds is None else self.bounds


def read_bounds(bounds: Any, y: Floats, names: Sequence[str], rows: pd.Index) -> Floats | None:
    """(2, outputs) from one pair for all, or a dict of pairs. The runs `y` must respect them."""
    if bounds is None:
        return None
    if isinstance(bounds, Mapping):
        for name in bounds.keys() - set(names):
            raise DataError(
                f"bounds= names {name!r}, which is no output. {suggest(str(name), names)}"
            )
        limits = np.array([_pair(bounds.get(name, (None, None))) for name in names]).T.copy()
    else:
        limits = np.repeat(np.array(_pair(bounds))[:, None], len(names), axis=1)
    # A solver's rounding may overstep a bound, and then the run counts as lying on it.
    slack = 1e-9 * np.nanmax(np.abs(y), axis=0)
    if (outside := (y < limits[0] - slack) | (y > limits[1] + slack)).any():
        j = int(outside.any(axis=0).argmax())
        raise DataError(
            f"Output {names[j]!r} lies outside its bounds, {limits[0, j]:g} to {limits[1, j]:g}, "
            f"in {describe_rows(rows[outside[:, j]])}. Correct those runs or the bounds; or, if "
            "the value marks a failed run, name it in failed=."
        )
    return limits


def _pair(pair: Any) -> tuple[float, float]:
    ends = list(pair) if isinstance(pair, tuple | list | np.ndarray) else []
    if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
        raise DataError(f"bounds= has {pair!r}. {_BOUNDS}")
    low = -np.inf if ends[0] is None else float(ends[0])
    high = np.inf if ends[1] is None else float(ends[1])
    if not low < high:
        raise DataError(f"bounds= has {pair!r}, which leaves no room. Put the lower bound first.")
    return low, high
