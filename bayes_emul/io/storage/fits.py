"""Save and load emulators, posteriors and history matches."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayes_emul.data.errors import DataError
from bayes_emul.io.storage.functions import Simulators, supply_functions
from bayes_emul.io.storage.kinds import declared_kinds
from bayes_emul.io.storage.netcdf import damaged, read_netcdf, write_netcdf
from bayes_emul.io.storage.pointwise import bounded
from bayes_emul.io.storage.schema import from_record, to_record

if TYPE_CHECKING:
    import xarray as xr


def save(fit: Any, path: str | os.PathLike[str], groups: Mapping[str, xr.Dataset]) -> None:
    """Write a fit, with ArviZ's `groups`. An earlier file stays whole until the new one is."""
    write_netcdf(path, to_record(fit, declared_kinds()), bounded(groups))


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
