"""The only place that knows what each version of ArviZ takes."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

_UNSAMPLED = ("observed_data", "constant_data")


def make_groups(
    arrays: Mapping[str, Mapping[str, Any]],
    *,
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, Any] | None = None,
    units: Mapping[str, str] | None = None,
) -> dict[str, xr.Dataset]:
    """Labelled datasets from `{group: {variable: array}}`, without importing ArviZ.

    Arrays are (chain, draw, ...), except in observed_data and constant_data. `dims` names the
    further axes of a variable, under its name or under "group/name" where groups differ, and
    `coords` labels them. Empty groups are left out.
    """
    return {
        group: _dataset(group, variables, dims or {}, coords or {}, units or {})
        for group, variables in arrays.items()
        if variables
    }


def to_idata(groups: Mapping[str, xr.Dataset]) -> Any:
    """`arviz.InferenceData` for ArviZ 0.x, and `xarray.DataTree` from 1.0 on."""
    copies: dict[str, Any] = {name: data.copy(deep=True) for name, data in groups.items()}
    if not version("arviz").startswith("0."):
        return xr.DataTree.from_dict(copies)
    import arviz

    return arviz.InferenceData(**copies)


def variable_name(name: str, axes: Sequence[str] = ()) -> str:
    """`name`, changed only where xarray cannot hold it: a slash, or the name of an axis."""
    return name.replace("/", "\N{DIVISION SLASH}") + ("_" if name in axes else "")


def _dataset(
    group: str,
    variables: Mapping[str, Any],
    dims: Mapping[str, Sequence[str]],
    coords: Mapping[str, Any],
    units: Mapping[str, str],
) -> xr.Dataset:
    leading = () if group in _UNSAMPLED else ("chain", "draw")
    has_units = group not in ("log_likelihood", "sample_stats")
    labelled = {}
    for name, values in variables.items():
        unnamed = [f"{name}_dim_{k}" for k in range(np.ndim(values) - len(leading))]
        axes = (*leading, *dims.get(f"{group}/{name}", dims.get(name, unnamed)))
        attributes = {"units": units[name]} if has_units and name in units else {}
        labelled[variable_name(name, axes)] = xr.Variable(axes, np.asarray(values), attributes)
    data = xr.Dataset(labelled, attrs={"inference_library": "bayes_emul"})
    labels = {
        axis: np.asarray(coords[str(axis)]) if axis in coords else np.arange(size)
        for axis, size in data.sizes.items()
    }
    return data.assign_coords(labels)
