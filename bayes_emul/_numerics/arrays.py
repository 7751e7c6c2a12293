"""Names for the array types, and immutability."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Terms = NDArray[np.uint8]
"""Polynomial terms, (terms, inputs): each input's index in its own family."""


def read_only[Array: NDArray[Any]](array: Array) -> Array:
    """A view that cannot be written to, for results that are handed to users."""
    view = array.view()
    view.flags.writeable = False
    return view
