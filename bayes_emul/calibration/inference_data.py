"""A posterior as the six groups that ArviZ reads."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.pointwise import pointwise
from bayes_emul.calibration.unknowns import batches, qualified
from bayes_emul.data.laws import Categorical
from bayes_emul.interop.arviz import make_groups
from bayes_emul.mcmc.running.execution import single_threaded_blas
from bayes_emul.mcmc.samplers.target import log_prior

if TYPE_CHECKING:
    from bayes_emul.calibration.posterior import Posterior


def replicate(posterior: "Posterior") -> dict[str, Floats]:
    """`log_likelihood` (draws, units), and under its number each experiment's data (draws, N)."""
    model, rng = posterior.calibration.model, np.random.default_rng([posterior.seed, 3])
    densities, replicates = [], {}
    with single_threaded_blas(), np.errstate(all="ignore"):
        for number, each in enumerate(map(model.working, posterior.likelihoods)):
            parts = [
                pointwise(
                    each, model.own_values(each, batch), rng, model.solved_with_others(each, batch)
                )
                for batch in batches(posterior.values, 2 * model.numbers)
            ]
            own, replicates[str(number)] = map(np.concatenate, zip(*parts, strict=True))
            densities.append(own)
    return {"log_likelihood": np.hstack(densities), **replicates}


def posterior_groups(posterior: "Posterior") -> dict[str, xr.Dataset]:
    """posterior, prior, posterior_predictive, log_likelihood, observed_data and sample_stats."""
    model, recorded = posterior.calibration.model, posterior.run.chains.draws
    shape = recorded["u"].shape[:2]
    replicates = posterior.replicates or replicate(posterior)
    dims = {u.name: [u.dim] if u.dim else [] for u in model.layout.reported}
    coords: dict[str, Any] = {u.dim: u.labels for u in model.layout.reported if u.dim}
    observed, predicted = {}, {}
    units: dict[str, str] = {}
    for number, each in enumerate(model.likelihoods):
        table = each.experiment.observations.y
        again = each.field.as_table(replicates[str(number)].reshape(*shape, -1), table.shape)
        for name, (columns, axes) in _variables(each, coords).items():
            observed[name], predicted[name], dims[name] = (
                table[:, columns],
                again[..., columns],
                axes,
            )
        units |= _units(each)
    name, axis = _likelihood_labels(model.likelihoods, list(observed), coords)
    scores = recorded["u"].reshape(-1, model.size)
    statistics: dict[str, Any] = {
        key: recorded[key] for key in ("acceptance_rate", "n_terms") if key in recorded
    }
    statistics["lp"] = recorded["log_likelihood"] + log_prior(scores).reshape(shape)
    groups = make_groups(
        {
            "posterior": posterior.draws,
            "prior": {name: draws[None] for name, draws in posterior.prior.items()},
            "posterior_predictive": predicted,
            "log_likelihood": {name: replicates["log_likelihood"].reshape(*shape, -1)},
            "observed_data": observed,
            "sample_stats": statistics,
        },
        dims=dims | {f"log_likelihood/{name}": [axis]},
        coords=coords,
        units=units,
    )
    for name, prior in model.priors.items():
        if isinstance(prior, Categorical):
            groups["posterior"][name].attrs["levels"] = [str(level) for level in prior.levels]
    return groups


def _variables(likelihood: Likelihood, coords: dict[str, Any]) -> dict[str, tuple[Any, list[str]]]:
    """Each variable's columns and axes: one for a curve, or else one per output."""
    grid, prefix = likelihood.grid, likelihood.name
    rows, labels = qualified(prefix, "observation"), likelihood.experiment.observations.rows
    coords[rows] = labels if len(np.unique(labels)) == len(labels) else np.arange(len(labels))
    if not grid.axes:
        return {qualified(prefix, name): (k, [rows]) for k, name in enumerate(grid.names)}
    axis = qualified(prefix, grid.axes[0] if len(grid.axes) == 1 else "position")
    coords[axis] = grid.positions[:, 0] if len(grid.axes) == 1 else np.arange(grid.size)
    return {qualified(prefix, "y"): (slice(None), [rows, axis])}


def _likelihood_labels(
    likelihoods: list[Likelihood], variables: list[str], coords: dict[str, Any]
) -> tuple[str, str]:
    """All experiments share one variable, so that `loo` and `compare` need not be told which."""
    name, first = variables[0] if len(variables) == 1 else "y", likelihoods[0]
    if len(likelihoods) > 1 or first.name:
        units = ((each.name, len(each.field.unit_starts)) for each in likelihoods)
        coords["setting"] = [f"{prefix} {k}" for prefix, count in units for k in range(count)]
    elif len(first.field.unit_starts) == len(first.design):
        return name, "observation"
    return name, "setting"


def _units(likelihood: Likelihood) -> dict[str, str]:
    if likelihood.emulator is None:
        return {}
    known, prefix = likelihood.emulator.units, likelihood.name
    units = known | {qualified(prefix, name): unit for name, unit in known.items()}
    if likelihood.grid.size == 1 and likelihood.grid.names[0] in known and not likelihood.log:
        unit = known[likelihood.grid.names[0]]
        units |= {qualified(prefix, name): unit for name in ("noise_sd", "discrepancy_sd")}
    return units
