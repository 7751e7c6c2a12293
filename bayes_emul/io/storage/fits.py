"""Save and load emulators and posteriors."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayes_emul.data.errors import DataError
from bayes_emul.io.storage.functions import Simulators, supply_functions
from bayes_emul.io.storage.kinds import declared_kinds
from bayes_emul.io.storage.netcdf import damaged, read_netcdf, write_netcdf
from bayes_emul.io.storage.schema import from_record, to_record

if TYPE_CHECKING:
    import xarray as xr

_POINTWISE_GROUPS = ("log_likelihood", "posterior_predictive", "prior_predictive")
MOST_POINTWISE_VALUES = 500_000
"""About 3.5 MB. These groups follow from the fit, so a loaded fit's `idata` has them in full."""
_FEWEST_DRAWS = 100
"""Fewer would make ArviZ's checks meaningless."""


def save(fit: Any, path: str | os.PathLike[str], groups: Mapping[str, "xr.Dataset"]) -> None:
    """Write an emulator or a posterior. An earlier file stays whole until the new one is."""
    bounded = {
        name: _thinned(data) if name in _POINTWISE_GROUPS else data for name, data in groups.items()
    }
    kept = {name: data for name, data in bounded.items() if data is not None}
    write_netcdf(path, to_record(fit, declared_kinds()), kept)


def _thinned(data: "xr.Dataset") -> "xr.Dataset | None":
    size = sum(variable.size for variable in data.data_vars.values())
    if size <= MOST_POINTWISE_VALUES:
        return data
    thinned = data.isel(draw=slice(None, None, math.ceil(size / MOST_POINTWISE_VALUES)))
    return thinned if thinned.sizes["chain"] * thinned.sizes["draw"] >= _FEWEST_DRAWS else None


def load(
    path: str | os.PathLike[str],
    simulator: Simulators,
    constraints: Sequence[Callable[..., Any]],
    finish: Callable[[Any], Any],
) -> Any:
    """Read what `save` wrote. `finish` turns each plain fit into the object that users hold."""
    record = read_netcdf(path)
    try:
        supply_functions(record, simulator, constraints)
        return from_record(record, declared_kinds(), finish)
    except DataError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise damaged(path) from error
