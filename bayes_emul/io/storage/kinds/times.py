"""Times at which an input is fixed."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.io.storage.schema import Field, Kind


def _written(name: str, cls: type, read: Callable[[str], Any]) -> Kind:
    text = Field("In ISO 8601", of=lambda value: getattr(value, "isoformat", value.__str__)())
    return Kind(name, cls, f"A `{name}`.", {"text": text}, build=lambda text: read(text))


def _duration(name: str, cls: type, convert: Callable[[Any], Any]) -> Kind:
    count = Field("Its length", of=lambda value: pd.Timedelta(value).value)
    return Kind(
        name,
        cls,
        f"A `{name}`.",
        {"nanoseconds": count},
        build=lambda nanoseconds: convert(pd.Timedelta(nanoseconds)),
    )


KINDS = [
    _written("pandas.Timestamp", pd.Timestamp, pd.Timestamp),
    _written("numpy.datetime64", np.datetime64, np.datetime64),
    _written("datetime.datetime", datetime.datetime, datetime.datetime.fromisoformat),
    _written("datetime.date", datetime.date, datetime.date.fromisoformat),
    _written("datetime.time", datetime.time, datetime.time.fromisoformat),
    _duration("pandas.Timedelta", pd.Timedelta, pd.Timedelta),
    _duration("numpy.timedelta64", np.timedelta64, pd.Timedelta.to_timedelta64),
    _duration("datetime.timedelta", datetime.timedelta, pd.Timedelta.to_pytimedelta),
]
