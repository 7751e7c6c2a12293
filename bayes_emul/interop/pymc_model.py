"""A calibration as a PyMC model: its priors, and our own likelihood as one operation."""

from dataclasses import replace

import numpy as np
import pymc as pm

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.inference.refinement import is_reducible
from bayes_emul.calibration.inference.sampling import start_run
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.data.frozen import changed
from bayes_emul.interop.arviz import variable_name
from bayes_emul.interop.pymc_priors import declare_unknowns
from bayes_emul.interop.pytensor_op import NumpyOp
from bayes_emul.mcmc.running.execution import Execution
from bayes_emul.mcmc.samplers.target import finite

_STEP = 1e-5
"""The step of the central differences, as a share of each value's own scale."""


def to_pymc(model: Model) -> pm.Model:
    """A model whose posterior is this one's, with modular coupling."""
    model = replace(model, statement=changed(model.statement, coupling="modular"))
    if any(map(is_reducible, model.likelihoods)):
        # A form of low rank is chosen, and checked, where the posterior lies.
        model = start_run(model, Execution.create(0), 2, 100).model
    density = _Density(model)
    with pm.Model() as exported:
        values = declare_unknowns(model)
        operation = NumpyOp(density.value, (0,), density.gradient)
        name = variable_name("log_likelihood", exported.named_vars)
        pm.Potential(name, operation(*(values[name] for name in density.names)))
    return exported


class _Density:
    """The log likelihood in the user's units, as a function of the unknowns in `names`."""

    def __init__(self, model: Model) -> None:
        self.model, self.names = model, list(model.unknowns.places)
        self.jacobian = sum(each.field.log_jacobian.sum() for each in model.experiments)
        u = np.random.default_rng(0).standard_normal((200, model.size))
        draws, ends = model.values(u), model.values(np.outer([-30.0, 30.0], np.ones(model.size)))
        self.spreads = {
            name: np.ptp(np.quantile(draws[name], [0.25, 0.75], axis=0), axis=0)
            for name in self.names
        }
        self.ends = {name: ends[name] for name in self.names}
        self.smooth = [
            name
            for name in self.names
            if not all(law.discrete for law in model.unknowns.named[name].laws)
        ]

    def value(self, *arrays: Floats) -> tuple[Floats]:
        return (self.model.log_likelihood_at(self._values(arrays))[0] + self.jacobian,)

    def gradient(self, *arrays: Floats) -> list[Floats]:
        values, named = self._values(arrays[:-1]), self.model.unknowns.named
        steps = {name: self._step(name, values[name]) for name in self.smooth}
        slopes = {name: np.zeros(values[name].shape) for name in self.names}
        shared = [
            (n, k) for n in self.smooth if named[n].owners is None for k in range(named[n].size)
        ]
        nudged = {name: np.repeat(own, 2 * len(shared) + 1, axis=0) for name, own in values.items()}
        for i, (name, k) in enumerate(shared):
            nudged[name].reshape(len(nudged[name]), -1)[2 * i : 2 * i + 2, k] += steps[name].flat[
                k
            ] * np.array([1, -1])
        logs = self.model.log_likelihood_at(nudged)
        # Beside a constraint, only one of the two sides may be possible.
        rises = (logs[:-1] - logs[-1]).reshape(-1, 2) * [1, -1]
        rises = finite(rises).sum(axis=1) / np.maximum(np.isfinite(rises).sum(axis=1), 1)
        for (name, k), rise in zip(shared, rises, strict=True):
            slopes[name].flat[k] = rise / steps[name].flat[k]
        if self.model.blocks and np.isfinite(logs[-1]):
            local = {name: step for name, step in steps.items() if named[name].owners is not None}
            above, below = (
                self.model.local_rises(
                    values, values | {n: values[n] + s * step for n, step in local.items()}
                )
                for s in (1, -1)
            )
            slopes |= {
                name: (above[name] - below[name]) / (2 * step) for name, step in local.items()
            }
        return [arrays[-1] * finite(slopes[name][0]) for name in self.names]

    def _values(self, arrays: tuple[Floats, ...]) -> Values:
        pairs = zip(self.names, arrays, strict=True)
        return self.model.unknowns.completed({name: array[None] for name, array in pairs})

    def _step(self, name: str, value: Floats) -> Floats:
        """Small beside the prior's spread, the value itself, and its distance from a bound."""
        spread, (low, high) = self.spreads[name], self.ends[name]
        room = np.minimum(np.abs(value - low), np.abs(high - value))
        return _STEP * np.minimum(np.minimum(spread, room), np.abs(value) + 1e-2 * spread) + 1e-300
