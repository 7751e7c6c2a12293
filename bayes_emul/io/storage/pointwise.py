"""Arrays of draws by observations follow from a fit, so a file holds only so much of them."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

_POINTWISE_GROUPS = ("log_likelihood", "posterior_predictive", "prior_predictive")
MOST_POINTWISE_VALUES = 500_000
"""About 3.5 MB for each such array."""
_FEWEST_DRAWS = 100
"""Fewer would make ArviZ's checks meaningless."""


def bounded(groups: Mapping[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """ArviZ's groups, with the large ones thinned or left out."""
    thinned = {
        name: _thinned(data) if name in _POINTWISE_GROUPS else data for name, data in groups.items()
    }
    return {name: data for name, data in thinned.items() if data is not None}


def _thinned(data: xr.Dataset) -> xr.Dataset | None:
    size = sum(variable.size for variable in data.data_vars.values())
    if size <= MOST_POINTWISE_VALUES:
        return data
    thinned = data.isel(draw=slice(None, None, math.ceil(size / MOST_POINTWISE_VALUES)))
    return thinned if thinned.sizes["chain"] * thinned.sizes["draw"] >= _FEWEST_DRAWS else None
