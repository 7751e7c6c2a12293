"""Labelled groups of draws, in the form that ArviZ takes."""

from collections.abc import Collection, Mapping, Sequence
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
    `coords` labels them. `units` has the same keys as `dims`. Empty groups are left out.
    """
    axes = {
        (group, name): _axes(group, name, np.ndim(values), dims or {})
        for group, variables in arrays.items()
        for name, values in variables.items()
    }
    labels = {variable_name(axis): values for axis, values in (coords or {}).items()}
    return {
        group: _dataset(group, variables, axes, labels, units or {})
        for group, variables in arrays.items()
        if variables
    }


def to_idata(groups: Mapping[str, xr.Dataset]) -> xr.DataTree:
    """A copy of the groups as one tree, which ArviZ's functions may change."""
    return xr.DataTree.from_dict({name: data.copy(deep=True) for name, data in groups.items()})


def variable_name(name: str, taken: Collection[str] = ()) -> str:
    """`name`, changed only where xarray cannot hold it: it has a slash, or an axis has taken it."""
    name = name.replace("/", "\N{DIVISION SLASH}")
    while name in taken:
        name += "_"
    return name


def _axes(group: str, name: str, count: int, dims: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    leading = () if group in _UNSAMPLED else ("chain", "draw")
    unnamed = [f"{name}_dim_{k}" for k in range(count - len(leading))]
    return (*leading, *map(variable_name, dims.get(f"{group}/{name}", dims.get(name, unnamed))))


def _dataset(
    group: str,
    variables: Mapping[str, Any],
    axes: Mapping[tuple[str, str], tuple[str, ...]],
    coords: Mapping[str, Any],
    units: Mapping[str, str],
) -> xr.Dataset:
    has_units = group not in ("log_likelihood", "sample_stats")
    groups = {other for other, _ in axes}
    own_axes = {axis for name in variables for axis in axes[group, name]}
    labelled: dict[str, xr.Variable] = {}
    for name, values in variables.items():
        # ArviZ pairs variables by name, so one that must change does so in every group.
        elsewhere = (axes.get((other, name), ()) for other in groups)
        taken = own_axes.union(labelled, variables.keys() - {name}, *elsewhere)
        unit = units.get(f"{group}/{name}", units.get(name)) if has_units else None
        labelled[variable_name(name, taken)] = xr.Variable(
            axes[group, name], np.asarray(values), {} if unit is None else {"units": unit}
        )
    data = xr.Dataset(labelled, attrs={"inference_library": "bayes_emul"})
    labels = {
        axis: np.asarray(coords[str(axis)]) if axis in coords else np.arange(size)
        for axis, size in data.sizes.items()
    }
    return data.assign_coords(labels)
