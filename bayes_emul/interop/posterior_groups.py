"""A posterior as the groups that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from bayes_emul.calibration.model.experiment import ExperimentModel
from bayes_emul.calibration.model.unknowns import qualified
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.data.laws import Categorical
from bayes_emul.interop.arviz import make_groups, variable_name


def posterior_groups(
    posterior: SampledPosterior, replicates: dict[str, np.ndarray]
) -> dict[str, xr.Dataset]:
    """Every group. The predictions and the log likelihood come from the given `replicates`."""
    model = posterior.exact_model
    dims = {u.name: [u.dim] if u.dim else [] for u in model.unknowns.reported}
    coords: dict[str, Any] = {u.dim: u.labels for u in model.unknowns.reported if u.dim}
    data: dict[str, dict[str, Any]] = {
        "observed_data": {},
        "posterior_predictive": {},
        "prior_predictive": {},
    }
    units: dict[str, str] = {}
    for each in model.experiments:
        tables = (
            each.observations.y,
            replicates[f"posterior_{each.number}"],
            replicates.get(f"prior_{each.number}"),
        )
        for name, (columns, axes) in _variables(each, coords).items():
            for (group, variables), table in zip(data.items(), tables, strict=True):
                if table is not None:
                    variables[name], dims[f"{group}/{name}"] = table[..., columns], axes
        units |= _units(each)
    names = list(data["observed_data"])
    name = names[0] if len(names) == 1 else "y"
    logs = np.concatenate(
        [replicates[f"log_likelihood_{each.number}"] for each in model.experiments], axis=2
    )
    dims[f"log_likelihood/{name}"] = [_fold_axis(model.experiments, logs.shape[2], coords)]
    if len(names) == 1 and logs.shape[2] == data["observed_data"][name].size:
        # Each value is a fold, and ArviZ's loo_pit needs the two in one shape.
        logs = (
            model.experiments[0]
            .field.as_table(logs)
            .reshape(data["posterior_predictive"][name].shape)
        )
        dims[f"log_likelihood/{name}"] = dims[f"observed_data/{name}"]
    groups = make_groups(
        {
            "posterior": posterior.draws,
            "prior": {name: draws[None] for name, draws in posterior.prior.items()},
            **data,
            "log_likelihood": {name: logs},
            "sample_stats": posterior.statistics,
        },
        dims=dims,
        coords=coords,
        units=units,
    )
    for group in ("posterior_predictive", "log_likelihood"):
        groups[group] = groups[group].assign_coords(draw=replicates["draws"])
    for name, prior in posterior.calibration.parameters.items():
        if isinstance(prior, Categorical):
            groups["posterior"][variable_name(name)].attrs["levels"] = [
                str(level) for level in prior.levels
            ]
    return groups


def _variables(model: ExperimentModel, coords: dict[str, Any]) -> dict[str, tuple[Any, list[str]]]:
    """Each variable's columns and axes: one for a curve, or else one per output."""
    outputs, prefix = model.outputs, model.name
    rows, labels = qualified(prefix, "observation"), model.observations.rows
    coords[rows] = labels if len(np.unique(labels)) == len(labels) else np.arange(len(labels))
    if not outputs.axes:
        return {qualified(prefix, name): (k, [rows]) for k, name in enumerate(outputs.names)}
    axis = qualified(prefix, outputs.axes[0] if len(outputs.axes) == 1 else "position")
    coords[axis] = outputs.positions[:, 0] if len(outputs.axes) == 1 else np.arange(outputs.size)
    return {qualified(prefix, "y"): (slice(None), [rows, axis])}


def _fold_axis(experiments: list[ExperimentModel], count: int, coords: dict[str, Any]) -> str:
    """All experiments share one variable, so that `loo` and `compare` need not be told which."""
    by_setting = all(
        len(each.field.fold_starts) == len(each.field.unit_starts) for each in experiments
    )
    axis = "setting" if by_setting else "fold"
    if len(experiments) > 1 or experiments[0].name:
        coords[axis] = [
            f"{e.name} {k}" for e in experiments for k in range(len(e.field.fold_starts))
        ]
    elif by_setting and count == len(experiments[0].design):
        return "observation"
    return axis


def _units(model: ExperimentModel) -> dict[str, str]:
    if model.emulator is None:
        return {}
    known, prefix = model.emulator.units, model.name
    units = known | {qualified(prefix, name): unit for name, unit in known.items()}
    if (
        model.outputs.size == 1
        and model.outputs.names[0] in known
        and model.observations.error == "normal"
    ):
        unit = known[model.outputs.names[0]]
        units |= {qualified(prefix, name): unit for name in ("noise_sd", "discrepancy_sd")}
    return units
