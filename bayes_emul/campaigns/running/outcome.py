"""What became of one run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

OK, CRASHED, TIMED_OUT, BAD_OUTPUT = "ok", "crashed", "timed out", "bad output"


@dataclass(frozen=True)
class Outcome:
    """A run's status, with its outputs by name or else the reason why it has none."""

    status: str
    outputs: dict[str, float] = field(default_factory=dict)
    reason: str = ""

    @classmethod
    def of(cls, result: Any) -> Outcome:
        """From what a simulator, or the reader of its files, returned."""
        try:
            outputs = _named_numbers(result)
        except (ValueError, TypeError) as error:
            return cls(BAD_OUTPUT, reason=f"the outputs are not numbers ({error})")
        if not outputs:
            return cls(BAD_OUTPUT, reason="there are no numbers among the outputs")
        for name, value in outputs.items():
            if not np.isfinite(value):
                return cls(BAD_OUTPUT, reason=f"{name} is {value}")
        return cls(OK, outputs)


def describe_error(error: BaseException) -> str:
    """An exception in one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())


def _named_numbers(result: Any) -> dict[str, float]:
    """A column of several values gives `name_1`, `name_2` and so on. Text is no output."""
    if result is None:
        return {}
    if isinstance(result, pd.Series) and result.index.inferred_type == "string":
        result = result.to_dict()
    if not isinstance(result, Mapping | pd.DataFrame):
        values = _real(np.ravel(result))
        names = ["y"] if len(values) == 1 else [f"y{k + 1}" for k in range(len(values))]
        return dict(zip(names, values, strict=True))
    outputs: dict[str, float] = {}
    for name, column in result.items():
        if np.ravel(column).dtype.kind in "biufc":
            values = _real(np.ravel(column))
            names = [f"{name}_{k + 1}" for k in range(len(values))]
            outputs |= zip([str(name)] if len(values) == 1 else names, values, strict=True)
    return outputs


def _real(values: np.ndarray) -> list[float]:
    if values.dtype.kind == "c":
        values = np.where(values.imag == 0, values.real, np.nan)
    return list(map(float, values))
