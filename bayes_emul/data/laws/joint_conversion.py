"""From the ways that users state the law of a tuple of names to a `JointLaw`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.columns import as_frame, describe_rows, numbers, suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws.copulas import Copula
from bayes_emul.data.laws.from_rows import joint_law_of
from bayes_emul.data.laws.joint import Dirichlet, JointLaw
from bayes_emul.data.laws.kinds import Named
from bayes_emul.data.limits import MAX_JOINT_INPUTS, check_limit

FEWEST_DRAWS = 20

Joints = dict[tuple[str, ...], JointLaw]


def named_in(keys: Iterable[Any]) -> list[str]:
    """The names in the keys of a dict of laws, where a key is a name or a tuple of names."""
    return [str(name) for key in keys for name in (key if isinstance(key, tuple) else [key])]


def split_joints(laws: Mapping[Any, Any]) -> tuple[dict[str, Any], Joints]:
    """What is stated of each name alone, in order, and the joint laws of which some are margins."""
    names = named_in(laws)
    for name in (name for name in names if names.count(name) > 1):
        raise DataError(f"{name!r} is given two laws. Keep one.")
    single: dict[str, Any] = {}
    joints: Joints = {}
    for key, spec in laws.items():
        if isinstance(spec, pd.Series) and not isinstance(key, tuple):
            key, spec = (key,), spec.to_frame(str(key))
        if not isinstance(key, tuple):
            single[str(key)] = spec
            continue
        group = tuple(named_in([key]))
        law = as_joint(spec, group)
        single |= zip(group, law.margins, strict=True)
        if len(group) > 1:
            joints[group] = law
    return single, joints


def as_joint(spec: Any, names: tuple[str, ...]) -> JointLaw:
    """Convert a Copula, scipy's multivariate normal or Dirichlet law, or a table of draws."""
    check_limit(len(names), MAX_JOINT_INPUTS, "inputs in one joint law", "Split it into groups.")
    kind = type(spec).__name__
    if isinstance(spec, JointLaw):
        law = spec
    elif kind == "multivariate_normal_frozen" and len(spec.mean) > 1:
        law = multivariate_normal(spec.mean, spec.cov)
    elif kind == "dirichlet_frozen":
        law = Dirichlet(np.array(spec.alpha, dtype=float))
    elif names and (isinstance(spec, Mapping) or np.ndim(spec) == 2):
        law = joint_law_of(_draws(spec, names))
    else:
        raise DataError(
            f"The law of {names} is a {kind}. A tuple of names takes scipy.stats."
            "multivariate_normal or dirichlet, be.Copula, or a DataFrame of draws from any law."
        )
    if len(law.margins) != len(names):
        raise DataError(
            f"The law of {names} has {len(law.margins)} values for {len(names)} names. "
            "Name each one, in order."
        )
    return law


def multivariate_normal(mean: Floats, covariance: Floats) -> Copula:
    """The normal law, as normal margins and their correlation."""
    sds = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    if not (np.isfinite(mean).all() and np.all(sds > 0)):
        raise DataError("A multivariate normal law needs finite means and positive variances.")
    pairs = zip(mean.tolist(), sds.tolist(), strict=True)
    return Copula([Named("norm", (), *pair) for pair in pairs], covariance / np.outer(sds, sds))


def _draws(table: Any, names: tuple[str, ...]) -> Floats:
    what = f"the draws of {', '.join(names)}"
    if isinstance(table, Mapping):  # such as a posterior's (chain, draw) arrays
        table = {name: np.ravel(table[name]) for name in names if name in table}
    frame = as_frame(table, what, names)
    for name in (name for name in names if name not in frame.columns):
        raise DataError(f"Column {name!r} is missing from {what}. {suggest(name, frame.columns)}")
    rows = np.column_stack([numbers(frame[name], what) for name in names])
    if (wrong := ~np.isfinite(rows)).any():
        raise DataError(
            f"Column {names[wrong.any(axis=0).argmax()]!r} of {what} is missing or infinite in "
            f"{describe_rows(frame.index[np.flatnonzero(wrong.any(axis=1))])}. Leave those out."
        )
    if len(rows) < (fewest := max(FEWEST_DRAWS, 2 * len(names))):
        raise DataError(f"There are {len(rows)} of {what}, and {fewest} are the fewest. Add draws.")
    return rows
