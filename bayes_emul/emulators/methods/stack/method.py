"""The default method: several emulators, weighted by how well they predict held-out runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.checks import check_whole
from bayes_emul.data.errors import DataError
from bayes_emul.data.folds import assign_folds
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.fronts import Fronts
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.protocol import Method, Runs, stack_settings
from bayes_emul.emulators.methods.stack.blending import blend, choose_spread, choose_weights
from bayes_emul.emulators.methods.stack.out_of_fold import cross_validate, is_exact
from bayes_emul.mcmc.running.execution import Execution

_MAX_MEMBERS = 8
_FEWEST_GROUPS = 8
_MINOR_WEIGHT = 0.3
"""Below this weight, a member's own disagreement between chains hardly shows in the mixture."""


@dataclass(frozen=True, init=False)
class Stack:
    """A weighted mixture of `members`, by default a chaos, a Gaussian process and `Fronts()`.

    The weights, and one factor on the width of all intervals, come from cross-validation in
    `folds` folds: by default 5, or 10 below 60 runs. A member that earns no weight is dropped.

    >>> method = be.Stack([be.AdaptiveChaos(noise="student"), be.GaussianProcess()])
    """

    members: tuple[Method, ...] = (AdaptiveChaos(), GaussianProcess(), Fronts())
    folds: int | None = None

    def __init__(self, members: Sequence[Method] = members, *, folds: int | None = None) -> None:
        valid = isinstance(members, Sequence) and 1 <= len(members) <= _MAX_MEMBERS
        if not valid or any(isinstance(m, type) or not isinstance(m, Method) for m in members):
            raise DataError(
                f"A Stack takes a list of 1 to {_MAX_MEMBERS} methods, "
                "as in Stack([AdaptiveChaos(), GaussianProcess()])."
            )
        if folds is not None:
            check_whole("folds", folds, 2)
        object.__setattr__(self, "members", tuple(members))
        object.__setattr__(self, "folds", folds)

    def fit(self, runs: Runs, execution: Execution) -> Surrogate:
        """Weigh the members on held-out runs, then fit them to all the runs."""
        methods = self._affordable(runs)
        rng, groups = execution.child(0).rng(), len(np.unique(runs.groups))
        if groups < _FEWEST_GROUPS:
            methods = tuple(m for m in methods if not stack_settings(m).screen) or methods
            weights = np.full(len(methods), 1 / len(methods))
            return _fit_and_join(methods, weights, 1.0, runs, execution.child(2))
        fold_of = assign_folds(runs.groups, self.folds or (10 if groups < 60 else 5), rng)
        tried, errors, sds = cross_validate(methods, runs, fold_of, execution.child(1))

        weights = choose_weights(errors * runs.root_precisions, runs.groups, rng)
        law = blend(weights, errors, sds)
        # A nugget that the user fixed must come out as it went in.
        fixed = any(getattr(method, "nugget", None) for method in methods)
        spread = 1.0 if fixed else choose_spread(law, runs.groups)
        # Neither a grid nor rounding error can show that intervals may be narrower.
        if runs.inputs.gridded(len(runs.y)).any() or is_exact(law.mean * runs.root_precisions):
            spread = max(spread, 1.0)

        every_weight = np.zeros(len(methods))
        every_weight[tried] = weights
        stack = _fit_and_join(methods, every_weight, spread, runs, execution.child(2))
        held_out = {
            "out_of_fold_errors": -law.mean,
            "out_of_fold_sd": spread * np.sqrt(law.variance),
        }
        return replace(stack, details=stack.details | held_out)

    def _affordable(self, runs: Runs) -> tuple[Method, ...]:
        affordable = (m for m in self.members if len(runs.y) <= stack_settings(m).most_runs)
        return tuple(affordable) or self.members


def _fit_and_join(
    methods: Sequence[Method], weights: Floats, spread: float, runs: Runs, execution: Execution
) -> Surrogate:
    """Fit the members to all the runs, and make one surrogate of those with weight."""
    fits = []
    for m, (method, weight) in enumerate(zip(methods, weights, strict=True)):
        settings = stack_settings(method)
        cheaper = settings.minor if weight > 0 else settings.unweighted
        chosen = method if weight >= _MINOR_WEIGHT else cheaper
        if chosen is not None:
            fits.append((weight, type(method).__name__, chosen.fit(runs, execution.child(m))))
    kept = [(weight, label, fit) for weight, label, fit in fits if weight > 0]
    stack = Surrogate(
        members=tuple(member for _, _, fit in kept for member in fit.members),
        weights=np.concatenate([weight * fit.weights for weight, _, fit in kept]),
        spread=spread,
        labels=tuple(label for _, label, fit in kept for _ in fit.members),
        notes=tuple(note for weight, _, fit in kept if weight == 1 for note in fit.notes),
    )
    sampled = [(weight, fit) for weight, _, fit in fits if "probe_points" in fit.details]
    if not sampled:
        return replace(stack, probes={k: v for _, _, fit in kept for k, v in fit.probes.items()})
    weight, leader = max(sampled, key=lambda pair: pair[0])
    draws = {
        key: spread * values if key == "noise_sd" else values
        for key, values in leader.draws.items()
        if weight >= 0.5 or "noise_sd" not in key
    }
    others = [(w, fit) for w, _, fit in kept if fit is not leader]
    probes = _mixed_probes(leader, others, execution.child(len(methods)).rng())
    return replace(stack, draws=draws, probes=probes)


def _mixed_probes(
    leader: Surrogate, others: list[tuple[float, Surrogate]], rng: np.random.Generator
) -> dict[str, Floats]:
    """Make chains of the stack's own predictions, in which each draw comes from one member."""
    predictions = leader.probes["predictions"].copy()
    choice, taken = rng.random(predictions.shape[:2]), 0.0
    for weight, fit in others:
        own = (taken <= choice) & (choice < taken + weight)
        if own.any():
            predictions[own] = fit.sample(
                leader.details["probe_points"], int(own.sum()), rng, False
            )
        taken += weight
    return {k: v for _, fit in others for k, v in fit.probes.items()} | {"predictions": predictions}
