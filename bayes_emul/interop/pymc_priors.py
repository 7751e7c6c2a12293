"""A calibration's unknowns as PyMC random variables, inside the current model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Unknown
from bayes_emul.calibration.statement.priors import is_fixed, score_map
from bayes_emul.data.laws import Distribution, Named
from bayes_emul.data.laws.joint import JointLaw
from bayes_emul.interop.arviz import variable_name
from bayes_emul.interop.pytensor_op import NumpyOp, Tensor

_Family = Callable[[Named], tuple[Any, ...]]
_PLACED: dict[str, _Family] = {
    "uniform": lambda law: (pm.Uniform, *law.support),
    "norm": lambda law: (pm.Normal, law.loc, law.scale),
}
_FROM_ZERO: dict[str, _Family] = {
    "halfnorm": lambda law: (pm.HalfNormal, law.scale),
    "lognorm": lambda law: (pm.LogNormal, np.log(law.scale), law.shapes[0]),
    "expon": lambda law: (pm.Exponential, 1 / law.scale),
    "gamma": lambda law: (pm.Gamma, law.shapes[0], 1 / law.scale),
    "invgamma": lambda law: (pm.InverseGamma, law.shapes[0], law.scale),
}


def declare_unknowns(model: Model) -> dict[str, Tensor]:
    """Every unknown, under the name that it has in a posterior's `idata`."""
    values, pooled = dict[str, Tensor](), {each.name: each.population for each in model.poolings}
    for names, law in model.statement.joints.items():
        values |= _declare_joint(names, law)
    for name, unknown in model.unknowns.named.items():
        if unknown.dim is not None:
            pm.modelcontext(None).add_coord(variable_name(unknown.dim), list(unknown.labels))
        if name not in pooled and name not in values:
            values[name] = _declare(unknown)
    for name, population in pooled.items():
        family, dim = pm.LogNormal if population.log else pm.Normal, model.unknowns.named[name].dim
        moments = values[f"{name}_mean"], values[f"{name}_sd"]
        values[name] = family(variable_name(name), *moments, dims=variable_name(str(dim)))
    return values


def _declare_joint(names: tuple[str, ...], law: JointLaw) -> dict[str, Tensor]:
    """Declare parameters with a joint law, as functions of independent normal scores."""
    steps = 1e-5 * np.eye(law.dimension)

    def gradient(scores: Floats, weights: Floats) -> tuple[Floats]:
        return (
            (law.from_normal(scores + steps) - law.from_normal(scores - steps)) @ weights / 2e-5,
        )

    scores = pm.Normal(variable_name("_".join([*names, "score"])), shape=law.dimension)
    drawn: Tensor = NumpyOp(lambda u: (law.from_normal(u),), (1,), gradient)(scores)
    return {name: pm.Deterministic(variable_name(name), drawn[k]) for k, name in enumerate(names)}


def _declare(unknown: Unknown) -> Tensor:
    name, laws = variable_name(unknown.name), unknown.laws
    dim = unknown.dim and variable_name(unknown.dim)
    if unknown.fixed:
        return pt.as_tensor(unknown.from_scores(np.zeros((1, unknown.size)))[0])
    plain = unknown.transform is None and np.all(unknown.shift == 0) and np.all(unknown.scale == 1)
    if len(laws) == 1:
        if plain:
            return _variable(name, laws[0], dim)
        draws = _variable(f"{name}_unscaled", laws[0], dim)
    else:
        pairs = zip(unknown.labels, laws, strict=True)
        draws = pt.stack(
            [_variable(variable_name(f"{name}_{label}"), law, None) for label, law in pairs]
        )
    values = unknown.finish(draws, pt)
    return pm.Deterministic(name, values if dim else pt.sum(values), dims=dim)


def _variable(name: str, law: Distribution, dim: str | None) -> Tensor:
    """PyMC's own family if it has the law, and else a function of a normal score."""
    if is_fixed(law):
        return pt.as_tensor(np.float64(law.support[0]))
    if law.discrete:
        atoms, probabilities = law.nodes()
        index = pm.Categorical(f"{name}_index", probabilities, dims=dim)
        return pm.Deterministic(name, pt.as_tensor(atoms)[index], dims=dim)
    if isinstance(law, Named):
        known = _PLACED | _FROM_ZERO if law.loc == 0 else _PLACED
        if law.family in known:
            family, *arguments = known[law.family](law)
            return family(name, *map(np.float64, arguments), dims=dim)
        if law.family == "halfcauchy":
            excess = pm.HalfCauchy(f"{name}_excess", np.float64(law.scale), dims=dim)
            return pm.Deterministic(name, np.float64(law.loc) + excess, dims=dim)
    table, scores = score_map(law), pm.Normal(f"{name}_score", dims=dim)
    return pm.Deterministic(name, _interpolate(scores, table.scores, table.values), dims=dim)


def _interpolate(at: Tensor, knots: Floats, values: Floats) -> Tensor:
    """The broken line through rising `knots`, continued beyond both ends."""
    slopes, fixed = np.diff(values) / np.diff(knots), pt.as_tensor
    piece = pt.searchsorted(fixed(knots[1:-1]), pt.atleast_1d(at)).reshape(at.shape, ndim=at.ndim)
    return fixed(values)[piece] + fixed(slopes)[piece] * (at - fixed(knots)[piece])
