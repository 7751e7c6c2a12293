"""Names for the array types, and immutability."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Terms: TypeAlias = NDArray[np.uint8]
"""Polynomial terms, (terms, inputs): each input's index in its own family."""

_Array = TypeVar("_Array", bound=NDArray[Any])


def read_only(array: _Array) -> _Array:
    """A view that cannot be written to, for results that are handed to users."""
    view = array.view()
    view.flags.writeable = False
    return view
