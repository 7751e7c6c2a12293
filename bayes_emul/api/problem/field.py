"""The field table, its errors, and the discrepancy, as a problem file states them."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.api.problem.simulators import read_coordinate_key
from bayes_emul.calibration.statement.discrepancy import (
    GPDiscrepancy,
    OrthogonalGPDiscrepancy,
    ScaledGPDiscrepancy,
)
from bayes_emul.calibration.statement.error_model import LINKS
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.data.columns import numbers
from bayes_emul.data.errors import DataError
from bayes_emul.io.problem.laws import names_a_law, read_laws, read_number_or_law
from bayes_emul.io.problem.section import Section
from bayes_emul.io.problem.sources import Source, read_source

_PER_VALUE = ("sd", "trials", "below", "above")
OBSERVATION_KEYS = (
    *("outputs", "coordinate", "cov", "noise_sd", "dof", "x_sd", "uncertain", "group", "error"),
    *("realisations", "autocorrelation", "absolute_sd", "output_groups", *_PER_VALUE),
)
DISCREPANCIES: dict[str, Any] = {
    "gp": GPDiscrepancy,
    "scaled": ScaledGPDiscrepancy,
    "orthogonal": OrthogonalGPDiscrepancy,
}


def read_observations(
    section: Section,
    field: Source,
    design: Sequence[str],
    outputs: Sequence[str],
    text: Collection[str],
) -> Observations:
    """The measurements of `outputs`, at the `design` columns of which `text` hold labels."""
    x, y = field.select(design, text), field.select(outputs)
    # Only as categories do labels such as 007 stay text in `Observations`.
    x = x.astype({name: "category" for name in design if name in text})
    errors, group = section.section("x_sd"), section.at_most_one("group")
    error = section.choice("error", tuple(LINKS), "normal")
    known = "sd" in section or "cov" in section or error in ("poisson", "binomial")
    if section.get("noise_sd", bool, dict, list) is False and not known:
        raise DataError(
            f"{section.where('noise_sd')} is false, but no error is stated. Give sd or cov."
        )
    return Observations(
        x if design else None,
        y,
        **{key: _per_value(section, key, field, y) for key in _PER_VALUE},
        cov=_covariance(section),
        noise_sd=_switch_or_prior(section, "noise_sd"),
        error=error,
        realisations=section.get("realisations", float) if "realisations" in section else 1,
        autocorrelation=_switch_or_prior(section, "autocorrelation"),
        absolute_sd=bool(section.get("absolute_sd", bool)),
        output_groups=section.items_of("output_groups", float, str) or None,
        dof=section.get("dof", float),
        x_sd={name: _error(errors.get(name, float, str), field, x[name]) for name in errors}
        or None,
        uncertain=read_laws(section.section("uncertain")) or None,
        coordinate=read_coordinate_key(section),
        groups=field.select(group, text=group).iloc[:, 0] if group else None,
    )


def error_columns(section: Section) -> list[str]:
    """The field columns that hold errors or groups, and so are not design variables."""
    given = [item for key in _PER_VALUE for item in section.items_of(key, float, str)]
    given += section.section("x_sd").values.values()
    names = [name for name in given if isinstance(name, str) and not name.endswith("%")]
    return names + section.items_of("group", str)


def _switch_or_prior(section: Section, key: str) -> Any:
    value = section.values.get(key)
    return value if value is None or isinstance(value, bool) else _setting(section, key)


def _per_value(section: Section, key: str, field: Source, y: pd.DataFrame) -> Any:
    """None, one number for all the measured values `y`, or an array in their shape."""
    given = section.items_of(key, float, str)
    is_relative = key == "sd" and section.values.get("error", "normal") != "normal"
    if is_relative and not section.values.get("absolute_sd"):
        # A percentage is of the measurement, and so already the sd of its logarithm.
        y = pd.DataFrame(1.0, y.index, y.columns)
    if len(given) == 1 and not isinstance(given[0], str):
        return float(given[0])
    if not given:
        return None
    if len(given) not in (1, y.shape[1]):
        raise DataError(
            f"{section.where(key)} has {len(given)} entries for {y.shape[1]} outputs. Give one, "
            "or one for each output. For one per row, name a column of the field table."
        )
    pairs = zip(given * (y.shape[1] // len(given)), y.items(), strict=True)
    return np.column_stack([_error(each, field, column) for each, (_, column) in pairs])


def _error(given: float | str, field: Source, measured: pd.Series) -> Floats:
    """An sd for each row, from a number, a percentage of the measurement, or a column's name."""
    if not isinstance(given, str):
        return np.full(len(measured), float(given))
    if given.endswith("%") and given[:-1].strip().replace(".", "", 1).isdigit():
        return float(given[:-1]) / 100 * np.abs(numbers(measured, field.label))
    return numbers(field.select([given])[given], field.label)


def _covariance(section: Section) -> Any:
    if isinstance(section.get("cov", list, str, dict), str | dict):
        source = read_source(section, "cov")
        return source.select(source.names).to_numpy()
    return section.values.get("cov")


def read_discrepancy(parent: Section) -> Any:
    """A discrepancy's settings, None, or "auto" to leave the choice to the calibration."""
    section = parent.section("discrepancy", shorthand="kind")
    kind = section.choice(
        "kind", ("auto", "none", *DISCREPANCIES), "gp" if section.values else "auto"
    )
    if kind not in DISCREPANCIES:
        section.allow(["kind"])
        return None if kind == "none" else kind
    model = DISCREPANCIES[kind]
    section.allow(["kind", *(field.name for field in dataclasses.fields(model))])
    return model(**{key: _setting(section, key) for key in section if key != "kind"})


def _setting(section: Section, key: str) -> Any:
    if key == "kernel":
        return section.get(key, str)
    value = section.values[key]
    if isinstance(value, dict) and not names_a_law(value):
        by_name = section.section(key)
        return {name: read_number_or_law(by_name, name) for name in by_name}
    return read_number_or_law(section, key)
