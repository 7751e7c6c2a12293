"""An emulator's posterior, prior, predictions and likelihood, as the groups that ArviZ reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul._numerics.chunking import chunks
from bayes_emul._numerics.mixture import student_cdf, student_log_density
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.interop.arviz import make_groups, variable_name

_INDEPENDENT_DRAWS = (4, 250)
_MOST_LIKELIHOOD_VALUES = 5_000_000
_MOST_PREDICTED_VALUES = 1_000_000
_SMALLEST_SCALE = 1e-15
_OWN_AXES = ("chain", "draw", "run", "group", "input", "component", "varying_output")


@dataclass(frozen=True)
class _RunLaw:
    """How one latent output's runs scatter about their predictions, for each posterior draw.

    A sampled polynomial gives that from its own draws. Any other fit passes through its runs, or
    nearly, so each run is predicted from the others, with the error's scale as the random part.
    """

    surrogate: Surrogate
    z: Floats
    y: Floats
    error_scales: Floats
    wild: Bools

    @property
    def sampled(self) -> bool:
        member, *others = self.surrogate.members
        alone = not others and self.surrogate.held_out_errors is None
        paired = np.size(self.surrogate.draws.get("noise_sd", ())) == self.error_scales.size
        return alone and paired and member.sampled_laws(self.z[:1], np.arange(1)) is not None

    @property
    def available(self) -> bool:
        errors = self.surrogate.held_out_errors
        return self.sampled or (errors is not None and bool(np.isfinite(errors).all()))

    def at(self, draws: Ints, rows: slice) -> tuple[Floats, Floats, float]:
        """The centres and scales, which broadcast to (draws, rows), and the degrees of freedom."""
        if self.sampled and (laws := self.surrogate.members[0].sampled_laws(self.z[rows], draws)):
            centres, scales, dof = laws
            return centres, np.where(self.wild[rows], abs(self.y[rows] - centres), scales), dof
        errors, details = np.asarray(self.surrogate.held_out_errors), self.surrogate.details
        sd = details.get(
            "out_of_fold_sd" if "out_of_fold_errors" in details else "leave_one_out_sd"
        )
        sd = np.sqrt(np.mean(errors**2)) if sd is None else sd[rows]
        scales = self.error_scales.ravel()[draws, None] * np.maximum(sd, _SMALLEST_SCALE)
        return self.y[rows] - errors[rows], scales, np.inf


def emulator_groups(emulator: FittedEmulator) -> dict[str, xr.Dataset]:
    """Every group that makes sense for this fit."""
    rng = np.random.default_rng(emulator.seed)
    outputs, runs = emulator.outputs, len(emulator.y)
    shared = _shared_draws(emulator.surrogates)
    shape = next((a.shape[:2] for key, a in shared.items() if "/" not in key), _INDEPENDENT_DRAWS)
    z, latent = emulator.inputs.standardise(emulator.x), outputs.latent(emulator.y)
    wild = np.zeros(emulator.y.shape, dtype=bool) if emulator.wild is None else emulator.wild
    wild = wild.T[~outputs.constant]
    laws = [
        _RunLaw(surrogate, z, y, np.sqrt(runs / rng.chisquare(runs, shape)), own)
        for surrogate, y, own in zip(emulator.surrogates, latent.T, wild, strict=False)
    ]
    arrays, dims = _parameter_groups(emulator, shared, laws, shape)
    name = outputs.names[0] if outputs.size == 1 else "y"
    axis = outputs.coordinate_names[0] if len(outputs.coordinate_names) == 1 else "output"
    axis = variable_name(axis, _OWN_AXES)
    dims[name] = ("run", axis)[: min(outputs.size, 2)]
    arrays["observed_data"] = {name: _squeeze(emulator.y)}
    arrays["constant_data"] = {k: np.array(v.tolist()) for k, v in _input_columns(emulator)}
    dims |= {f"constant_data/{column}": ("run",) for column in emulator.inputs.names}
    kept = {}
    if laws and all(law.available for law in laws):
        grouped = len(np.unique(emulator.groups)) < runs
        dims[f"log_likelihood/{name}"] = ("group" if grouped else "run",)
        kept["log_likelihood"] = draws = _thin(shape, runs, _MOST_LIKELIHOOD_VALUES, 25)
        arrays["log_likelihood"] = {name: _log_likelihood(emulator, laws, draws)}
        if emulator.y.size <= 2 * _MOST_PREDICTED_VALUES:
            # `loo_pit`, which is for one output, pairs the two groups draw by draw.
            if outputs.size > 1 or draws.size * runs > 2 * _MOST_LIKELIHOOD_VALUES:
                draws = _thin(shape, emulator.y.size, _MOST_PREDICTED_VALUES, 1)
            kept["posterior_predictive"] = draws
            arrays["posterior_predictive"] = {name: _replicates(emulator, laws, draws, rng)}
    groups = make_groups(
        arrays, dims=dims, coords=_coords(emulator, axis), units=_units(emulator, name)
    )
    return groups | {key: groups[key].assign_coords(draw=draws[0]) for key, draws in kept.items()}


def _shared_draws(surrogates: tuple[Surrogate, ...]) -> dict[str, np.ndarray]:
    """The draws that every latent output has, stacked along a last axis."""
    return {
        key: np.stack([surrogate.draws[key] for surrogate in surrogates], axis=-1)
        for key, first in (surrogates[0].draws.items() if surrogates else ())
        if all(np.shape(surrogate.draws.get(key, ())) == first.shape for surrogate in surrogates)
    }


def _parameter_groups(
    emulator: FittedEmulator,
    shared: dict[str, np.ndarray],
    laws: list[_RunLaw],
    shape: tuple[int, ...],
) -> tuple[dict[str, dict[str, Any]], dict[str, tuple[str, ...]]]:
    """The posterior, prior and sample_stats groups, and the axes of their variables."""
    if not laws:
        return {"posterior": {"noise_sd": np.zeros(shape)}}, {}
    draws = dict(shared)
    if not all(law.sampled for law in laws):
        draws["error_scale"] = np.stack([law.error_scales for law in laws], axis=-1)
        if not emulator.needs_test_runs:
            noise_sd = np.sqrt([surrogate.nugget for surrogate in emulator.surrogates])
            draws.setdefault("noise_sd", draws["error_scale"] * noise_sd)
    several = emulator.outputs.size > 1
    latent_axis = ("component" if emulator.outputs.reduced else "varying_output",) * several
    arrays: dict[str, dict[str, Any]] = {}
    dims = {}
    for key, values in draws.items():
        group, _, name = key.rpartition("/")
        values = values * emulator.outputs.latent_scales if name == "noise_sd" else values
        arrays.setdefault(group or "posterior", {})[name] = values if several else values[..., 0]
        by_input = values.shape[2:-1] == (emulator.inputs.size,)
        unnamed = [f"{name}_dim_{k}" for k in range(values.ndim - 3)]
        dims[f"{group or 'posterior'}/{name}"] = (
            *(["input"] if by_input else unnamed),
            *latent_axis,
        )
    return arrays, dims


def _thin(shape: tuple[int, ...], size: int, most_values: int, fewest: int) -> Ints:
    """(chain, draw) positions among all draws, thinned so that `size` values each will fit."""
    chains, draws = shape
    step = -(-draws // max(most_values // (chains * size), fewest))
    return np.arange(chains * draws).reshape(shape)[:, ::step]


def _log_likelihood(emulator: FittedEmulator, laws: list[_RunLaw], draws: Ints) -> Floats:
    """(chain, draw, group) density of each run's rows and outputs, in the user's units."""
    outputs = emulator.outputs
    pointwise = np.full((draws.size, len(emulator.y)), -np.log(outputs.latent_scales).sum())
    varying, limited = ~outputs.constant, not outputs.reduced and outputs.mapping.limited.any()
    sides = outputs.mapping.sides(emulator.y)[:, varying] * limited
    slopes = outputs.mapping.log_slope(emulator.y)[:, varying]
    pointwise += np.where(emulator.set_aside[:, varying] | (sides != 0), 0.0, slopes).sum(axis=1)
    for k, law in enumerate(laws):
        for rows in chunks(len(emulator.y)):
            centres, scales, dof = law.at(draws.ravel(), rows)
            errors = law.y[rows] - centres
            density = student_log_density(errors, scales, dof)
            if limited:  # A run at a floor has a probability, which needs no unit.
                side = sides[rows, k]
                mass = (
                    student_cdf(-side * errors / scales, np.array(dof)) * outputs.latent_scales[k]
                )
                density = np.where(side == 0, density, np.log(mass + _SMALLEST_SCALE**2))
            pointwise[:, rows] += density
    order = np.argsort(emulator.groups, kind="stable")
    _, starts = np.unique(emulator.groups[order], return_index=True)
    if len(starts) < len(order):
        pointwise = np.add.reduceat(pointwise[:, order], starts, axis=1)
    return pointwise.reshape(*draws.shape, -1)


def _replicates(
    emulator: FittedEmulator, laws: list[_RunLaw], draws: Ints, rng: np.random.Generator
) -> Floats:
    """(chain, draw, run[, output]) new runs at the same inputs."""
    outputs = emulator.outputs
    latent = np.empty((draws.size, len(emulator.y), len(laws)))
    for k, law in enumerate(laws):
        for rows in chunks(len(emulator.y)):
            centres, scales, dof = law.at(draws.ravel(), rows)
            errors = rng.standard_t(min(dof, 1e12), (draws.size, rows.stop - rows.start))
            latent[:, rows, k] = centres + scales * errors
    values = outputs.backward(outputs.draw(latent, rng))
    return _squeeze(values.reshape(*draws.shape, *emulator.y.shape))


def _input_columns(emulator: FittedEmulator) -> Any:
    table = emulator.inputs.decode(emulator.x)
    labels = dict.fromkeys(table.columns[emulator.inputs.categorical], str)
    for j, name in enumerate(emulator.inputs.names):
        if scale := emulator.inputs.times.get(name):
            table[name] = scale.to_numpy(emulator.x[:, j])  # netCDF has no time zones.
    return table.astype(labels).items()


def _coords(emulator: FittedEmulator, axis: str) -> dict[str, Any]:
    outputs = emulator.outputs
    return {
        "input": emulator.inputs.names,
        "component": np.arange(len(outputs.loadings)) + 1,
        "varying_output": outputs.latent_names,
        axis: outputs.coordinate if len(outputs.coordinate_names) == 1 else outputs.names,
    }


def _units(emulator: FittedEmulator, name: str) -> dict[str, str]:
    """The user's units, and the outputs' for what is measured in them, if they share one."""
    own = {emulator.units.get(name) for name in emulator.outputs.names}
    unit = own.pop() if len(own) == 1 else None
    units = {f"constant_data/{column}": stated for column, stated in emulator.units.items()}
    if unit is not None:
        measured = [f"observed_data/{name}", f"posterior_predictive/{name}"]
        scales = (
            []
            if emulator.outputs.mapping.curved.any()
            else ["posterior/noise_sd", "prior/noise_sd"]
        )
        units |= dict.fromkeys(measured + scales, unit)
    return units


def _squeeze(values: Floats) -> Floats:
    return values[..., 0] if values.shape[-1] == 1 else values
