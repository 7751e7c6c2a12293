"""A posterior of format 1, with the settings that it was made under written out.

Such a file holds normal scores `u` and none of its default priors. Its `posterior` group holds
the same draws in the user's units, so the ratio of the two gives each default prior's scale. The
numbers and rules here are those of the release that wrote the files, and never change.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.laws import Named
from bayes_emul.io.storage.schema import Record

_Fields = dict[str, Any]
_SD_PRIOR = Named("halfcauchy", (), 1e-7, 0.3)
_LENGTH_PRIOR = Named("lognorm", (0.9,), 0.0, 1.0)
_KNOTS = 2.0 * np.sinh(np.linspace(-1.0, 1.0, 8001) * np.arcsinh(37.0 / 2.0))
_MOST_SEPARATE_OUTPUTS = 12
_SCALES = ("noise_sd", "discrepancy_sd", "discrepancy_length")


def migrated_posterior(posterior: Record, arviz: h5py.Group) -> Record:
    """From the manifest's posterior and the file's `posterior` group."""
    old, statement = posterior.fields, posterior.fields["calibration"].fields
    recorded = old["run"].fields["chains"].fields["draws"]
    prior, u = old["prior"], recorded["u"]
    draws = {name: _variable(arviz, name) for name in prior}
    experiments = [
        _Experiment(name, each.fields, statement["parameters"], draws)
        for name, each in statement["experiments"].items()
    ]
    scores = _scores(u, experiments)
    resolved = {each.name: each.resolved(scores) for each in experiments}
    for each in experiments:
        each.mend_draws(scores, prior)
    statistics = {key: recorded[key] for key in ("acceptance_rate", "n_terms") if key in recorded}
    fields = {
        "calibration": Record("calibration", statement | {"experiments": resolved, "others": ()}),
        "draws": draws,
        "statistics": statistics | {"lp": recorded["log_likelihood"] - 0.5 * (u**2).sum(axis=2)},
        "polynomials": {
            key.removeprefix("emulator/"): values for key, values in recorded.items() if "/" in key
        },
        "function_values": {},
        "replicates": _replicates(old["replicates"], experiments, u.shape[:2]),
        "resume": None,
    }
    return Record("posterior", fields | {key: old[key] for key in ("seed", "prior", "findings")})


def _variable(group: h5py.Group, name: str) -> Floats:
    """A name lost its slashes, and gained a `_` if an axis of another group had it."""
    name = name.replace("/", "\N{DIVISION SLASH}") if name not in ("", ".") else "(unnamed)"
    return group[name if name in group else f"{name}_"][()]


@dataclass
class _Experiment:
    """An experiment's old `fields`, with the whole problem's `parameters` and `draws`."""

    name: str
    fields: _Fields
    parameters: _Fields
    draws: dict[str, Floats]

    def __post_init__(self) -> None:
        self.data: _Fields = self.fields["observations"].fields
        simulator = self.fields["simulator"]
        self.emulator = simulator.fields if simulator.kind == "emulator" else None
        self.group_names, self.groups, self.axes = _outputs(self.data, self.emulator)

    def qualified(self, name: str) -> str:
        return f"{self.name}_{name}" if self.name else name

    def sizes(self, names: Any) -> Iterator[tuple[str, int]]:
        """The full name and the number of scores of each of these unknowns that was sampled."""
        for name in map(self.qualified, names):
            if name in self.draws and name not in self.parameters:
                yield name, self.draws[name][0, 0].size

    def local_sizes(self) -> Iterator[tuple[str, int]]:
        """Likewise for the unknowns of single observations."""
        yield from self.sizes([*self.data["uncertain"], *self.data["x_sd"]])
        correlated = self.emulator or self.fields["discrepancy"] or self.data["cov"] is not None
        if self.data["dof"] is not None and correlated:
            yield self.qualified("noise_weight"), int(np.sum(~np.isnan(self.data["y"])))

    def resolved(self, scores: dict[str, Floats]) -> Record:
        """The experiment, as it would be stated today."""
        simulator, discrepancy = self.fields["simulator"], self.fields["discrepancy"]
        if self.emulator is None:
            simulator = Record("function", simulator.fields | {"vectorized": False})
        if discrepancy is not None:
            discrepancy = Record(discrepancy.kind, self._discrepancy(discrepancy.fields, scores))
        observations = Record("observations", self.data | self._errors(scores))
        parts = {"simulator": simulator, "observations": observations, "discrepancy": discrepancy}
        return Record("experiment", self.fields | parts)

    def mend_draws(self, scores: dict[str, Floats], prior: dict[str, Floats]) -> None:
        """Add the hidden weights of Student-t errors, and drop a length that had no effect."""
        name, length = self.qualified("noise_weight"), self.qualified("discrepancy_length")
        if name in scores:
            half = self.data["dof"] / 2
            self.draws[name] = _tabulated(Named("invgamma", (half,), 0.0, half), scores[name])
        if self._has_idle_axis and length in scores:
            count = scores[length].shape[-1] - 1
            for draws in (self.draws, prior):
                values = draws.pop(length)
                if count:
                    draws[length] = values[..., 0] if count == 1 else values[..., :-1]

    @property
    def _has_idle_axis(self) -> bool:
        """Outputs that each have their own unit lie along no axis, though their emulator's may."""
        return (
            bool(self.axes)
            and self.groups is not None
            and len(self.groups) == len(self.group_names)
        )

    def _errors(self, scores: dict[str, Floats]) -> _Fields:
        data, emulator = self.data, self.emulator
        log = emulator is not None and emulator["options"].fields["transform"] == "log"
        noise = data["noise_sd"]
        if noise is True:
            noise = self._defaults("noise_sd", _SD_PRIOR, self.group_names, scores)
        return {
            "noise_sd": noise and _by_name(noise, self.group_names),
            "error": "lognormal" if log else "normal",
            "absolute_sd": log and (data["sd"] is not None or data["cov"] is not None),
            "realisations": np.inf if emulator and emulator["stochastic"] else 1.0,
            "autocorrelation": False,
            "output_groups": self.groups,
            **dict.fromkeys(["trials", "below", "above"]),
        }

    def _discrepancy(self, stated: _Fields, scores: dict[str, Floats]) -> _Fields:
        variance, length, sd = stated["variance"], stated["length"], None
        if variance is None:
            sd = self._defaults("discrepancy_sd", _SD_PRIOR, self.group_names, scores)
        else:
            variance = _by_name(variance, self.group_names)
        design = [*self.data["x"], *self.data["uncertain"]]
        named = list(length) if isinstance(length, dict) else []
        if isinstance(length, Record) and len(design) == 1 and not self.axes:
            named = design
        axes = [*(name for name in design if name in named or self._varies(name)), *self.axes]
        if not isinstance(length, Record):
            length = self._defaults("discrepancy_length", _LENGTH_PRIOR, axes, scores) | (
                length or {}
            )
        length = _by_name(length, axes[: len(axes) - self._has_idle_axis])
        return stated | {"sd": sd, "variance": variance, "length": length}

    def _varies(self, name: str) -> bool:
        column, law = self.data["x"].get(name), self.data["uncertain"].get(name)
        if self.emulator:
            inputs = self.emulator["inputs"].fields
            j = inputs["names"].index(name)
            if (
                inputs["highs"][j] > inputs["lows"][j]
                or inputs["laws"][j].kind == "categorical_law"
            ):
                return True
        if column is None:
            return law.kind != "finite_law" or len(law.fields["values"]) > 1
        inexact = np.any(self.data["x_sd"].get(name, 0.0))
        return bool(column.dtype.kind != "f" or np.ptp(column) > 0 or inexact)

    def _defaults(
        self, unknown: str, law: Named, names: list[str], scores: dict[str, Floats]
    ) -> dict[str, Record]:
        """For each element of an unknown, `law` on the scale that turns its scores into draws."""
        if (own := scores.get(self.qualified(unknown))) is None:
            return {}
        draws = self.draws[self.qualified(unknown)].reshape(own.shape)
        scales = np.median(draws / _tabulated(law, own), axis=(0, 1)).tolist()
        family = {"family": law.family, "shapes": law.shapes}
        return {
            name: Record("scipy_law", family | {"loc": law.loc * scale, "scale": law.scale * scale})
            for name, scale in zip(names, scales, strict=True)
        }


def _by_name(laws: Record | dict[str, Record], names: list[str]) -> dict[str, Record]:
    return {name: laws[name] if isinstance(laws, dict) else laws for name in names}


def _tabulated(law: Named, u: Floats) -> Floats:
    with np.errstate(all="ignore"):
        values = law.from_normal(_KNOTS)
    usable = np.abs(values) < 1e150
    return np.interp(u, _KNOTS[usable], values[usable])


def _scores(u: Floats, experiments: list[_Experiment]) -> dict[str, Floats]:
    """The experiments' own unknowns come last: first the scales, then the local ones."""
    sizes = dict(pair for each in experiments for pair in each.sizes(_SCALES))
    sizes |= (pair for each in experiments for pair in each.local_sizes())
    ends = u.shape[2] - sum(sizes.values()) + np.cumsum([0, *sizes.values()])
    return {name: u[:, :, ends[k] : ends[k + 1]] for k, name in enumerate(sizes)}


def _outputs(data: _Fields, emulator: _Fields | None) -> tuple[list[str], Ints | None, list[str]]:
    """The names of the groups of outputs, each output's group, and the axes that they lie along."""
    count, space = data["y"].shape[1], emulator["outputs"].fields if emulator else {}
    numbered = ("y",) if count == 1 else tuple(f"y{k + 1}" for k in range(count))
    known = space.get("names") or data["outputs"] or numbered
    own_axes = list(space.get("coordinate_names", ()))
    if coordinate := data["coordinate"]:
        given = [f"coordinate{name}" if name.isdigit() else name for name in coordinate]
        axes = own_axes or (["coordinate"] if given == ["coordinate0"] else given)
        order = axes if set(axes) == set(coordinate) else coordinate
        first = ", ".join(f"{coordinate[name][0]:.10g}" for name in order)
        return [first if own_axes else known[0]], None, axes
    by_name = len(known) > 1 and set(data["outputs"]) & set(known)
    columns = [known.index(name) for name in data["outputs"]] if by_name else list(range(count))
    if own_axes:
        return [known[columns[0]]], None, own_axes
    every = np.arange(len(known))
    if space.get("reduced"):
        # Neighbouring outputs that the emulator scaled together were taken for a curve.
        varying, starts = np.flatnonzero(space["scales"]), np.zeros(len(known), np.int64)
        starts[varying[1:]] = np.diff(space["scales"][varying]) != 0
        every = np.cumsum(starts)
    elif not emulator:
        lone_row = len(data["y"]) == 1 and not data["outputs"]
        every *= not (lone_row or count > _MOST_SEPARATE_OUTPUTS)
    _, firsts, groups = np.unique(every[columns], return_index=True, return_inverse=True)
    return (
        [known[columns[k]] for k in firsts],
        groups,
        ["position"] * int(every[-1] < len(known) - 1),
    )


def _replicates(
    stored: dict[str, Floats], experiments: list[_Experiment], shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """Each experiment's, as tables. They were sorted by unit, setting and output."""
    if not stored:
        return {}
    found, start = {"draws": np.arange(shape[1])}, 0
    for k, each in enumerate(experiments):
        y, (setting, unit) = each.data["y"], _settings_and_units(each.data)
        rows, columns = np.nonzero(~np.isnan(y))
        order = np.lexsort([columns, setting[rows], unit[rows]])
        table = np.full((*shape, *y.shape), np.nan)
        table[:, :, rows[order], columns[order]] = stored[str(k)].reshape(*shape, -1)
        densities = stored["log_likelihood"][:, start : (start := start + int(unit.max()) + 1)]
        found |= {f"posterior_{k}": table, f"log_likelihood_{k}": densities.reshape(*shape, -1)}
    return found


def _settings_and_units(data: _Fields) -> tuple[Ints, Ints]:
    """A unit is a setting, or all the settings that share uncertain inputs."""
    count, uncertain = len(data["y"]), bool(data["x_sd"] or data["uncertain"])
    unit = np.arange(count) if data["groups"] is None else data["groups"]
    setting = pd.factorize(pd.MultiIndex.from_arrays([unit * uncertain, *data["x"].values()]))[0]
    return setting, unit if uncertain else setting
