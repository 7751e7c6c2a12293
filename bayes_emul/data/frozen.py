"""Helpers for frozen dataclasses whose `__init__` converts what the user passed."""

from dataclasses import fields
from typing import Any


def assign(instance: Any, **values: Any) -> None:
    """Set the fields."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)


def changed[Instance](instance: Instance, **values: Any) -> Instance:
    """`dataclasses.replace`, without converting the fields again."""
    names = [field.name for field in fields(instance)]  # type: ignore[arg-type]
    copy = object.__new__(type(instance))
    assign(copy, **{name: getattr(instance, name) for name in names} | values)
    return copy
