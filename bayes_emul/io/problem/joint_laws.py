"""Joint laws as a problem file states them: a table with `names` and one kind of law."""

from pathlib import Path
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Copula, JointLaw, as_joint
from bayes_emul.data.laws.joint import Dirichlet
from bayes_emul.data.laws.joint_conversion import multivariate_normal
from bayes_emul.data.times import is_time
from bayes_emul.io.problem.laws import read_law
from bayes_emul.io.problem.section import Section
from bayes_emul.io.problem.sources import read_source, source_files

_KINDS = ("multivariate_normal", "dirichlet", "copula", "draws")


def is_joint(value: Any) -> bool:
    """Whether a value in a table of laws is a joint law. Its own key is then only a label."""
    return isinstance(value, dict) and any(key in value for key in ("names", *_KINDS))


def read_input_laws(section: Section) -> dict[Any, Any]:
    """The law of each name or tuple of names, as `inputs=` takes them."""
    return dict(
        read_joint(section, key)
        if is_joint(value)
        else (key, _time_range(value) or read_law(section, key))
        for key, value in section.values.items()
    )


def _time_range(law: Any) -> tuple[str, ...]:
    """The ends of a uniform law between two dates, times or durations, if it is one."""
    ends = law.get("uniform") if isinstance(law, dict) and len(law) == 1 else None
    texts = tuple(map(str, ends)) if isinstance(ends, list) else ()
    return texts if len(texts) == 2 and all(map(is_time, texts)) else ()


def draws_files(section: Section) -> list[Path]:
    """The files of draws that a table of laws names."""
    joints = (section.section(key) for key, value in section.values.items() if is_joint(value))
    return [path for joint in joints for path in source_files(joint, "draws")]


def read_joint(section: Section, key: str) -> tuple[tuple[str, ...], JointLaw]:
    """The names and the law at `key`, such as `{names = ["a", "b"], dirichlet = [1, 1]}`."""
    law = section.section(key).allow(("names", *_KINDS))
    law.require("names", list)
    names, kinds = tuple(law.items_of("names", str)), [kind for kind in _KINDS if kind in law]
    if len(kinds) != 1:
        raise DataError(f"{law.place} needs exactly one of {', '.join(_KINDS)}.")
    return names, as_joint(_build(law, kinds[0], names), names)


def _build(law: Section, kind: str, names: tuple[str, ...]) -> Any:
    size = len(names)
    if kind == "draws":
        return read_source(law, kind).select(names)
    if kind == "dirichlet":
        concentrations = _array(law, kind, size)
        if size < 2 or not np.all(concentrations > 0):
            raise DataError(f"{law.where(kind)} needs two or more positive numbers.")
        return Dirichlet(concentrations)
    if kind == "multivariate_normal":
        given = law.section(kind).allow(("mean", "cov"))
        return multivariate_normal(_array(given, "mean", size), _array(given, "cov", size, size))
    given = law.section(kind).allow(("margins", "correlation"))
    given.require("margins", list)
    listed = given.items_of("margins", dict)
    margins = given.nested("margins", {str(j + 1): each for j, each in enumerate(listed)})
    correlation = given.require("correlation", list, float)
    return Copula([read_law(margins, key) for key in margins], correlation)


def _array(section: Section, key: str, *shape: int) -> Floats:
    value = section.require(key, list)
    try:
        array = np.array(value, dtype=float)
    except TypeError, ValueError:
        array = np.empty(0)
    if array.shape != shape or not np.isfinite(array).all():
        wanted = " by ".join(map(str, shape))
        raise DataError(f"{section.where(key)} is {value}. Give {wanted} numbers, as in names.")
    return array
