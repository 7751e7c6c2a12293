"""A fitted model of one standardised output: a weighted set of members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats, Ints, Terms
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.basis.polynomials import merge_terms
from bayes_emul.emulators.members.moments import Moments
from bayes_emul.emulators.members.protocol import Member

LEAST_NUGGET = 1e-14
"""The least learned nugget, as a share of the output's variance. Below it, rounding decides."""
MOST_PROBE_RHAT = 1.05
"""The convergence check's limit on the median R-hat of a surrogate's probes."""


@dataclass(frozen=True, eq=False)
class Surrogate(Member):
    """The weighted mixture of its members, and itself a `Member`.

    Attributes:
        members: The posteriors that are mixed.
        weights: (members,), summing to 1.
        spread: Multiplies every deviation from the overall mean, the nugget's too.
        labels: A name for each member.
        draws: (chain, draw[, input]) arrays for `idata.posterior`; `noise_sd` is standardised.
            Keys that start with "prior/" or "sample_stats/" go to those groups.
        probes: (chain, draw, ...) arrays on which convergence is judged.
        details: Whatever else the method reports.
        notes: Warnings to raise after the fit, and to show in summaries.
    """

    members: tuple[Member, ...]
    weights: Floats
    spread: float = 1.0
    labels: tuple[str, ...] = ()
    draws: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    probes: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    details: dict[str, Any] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()

    @property
    def nugget(self) -> float:  # type: ignore[override]
        """The variance of a new run about the latent function."""
        return float(self.spread**2 * (self.weights @ [member.nugget for member in self.members]))

    @property
    def needs_test_runs(self) -> bool:
        """Whether the method could not estimate its own error, as in spectral projection."""
        return bool(self.details.get("needs_test_runs", False))

    @property
    def held_out_errors(self) -> Floats | None:
        """(runs,) each run less its prediction from other runs, if the method made those."""
        return self.details.get("out_of_fold_errors", self.details.get("leave_one_out"))

    def mean(self, z: Floats) -> Floats:
        """The posterior mean, (points,)."""
        return self.weights @ np.array([member.mean(z) for member in self.members])

    def at(self, z: Floats) -> Moments:
        return self._mixed([member.at for member in self.members], z)

    def slopes(self, z: Floats, j: int) -> Moments:
        return self._mixed([partial(member.slopes, j=j) for member in self.members], z)

    def restricted(self, z: Floats, varying: Bools) -> Callable[[Floats], Moments]:
        return partial(self._mixed, [member.restricted(z, varying) for member in self.members])

    def noise(self, z: Floats) -> Floats:
        return self.spread**2 * (self.weights @ [member.noise(z) for member in self.members])

    @property
    def joint_dof(self) -> float | None:
        return self.members[0].joint_dof if len(self.members) == 1 else None

    def mixture(self, z: Floats, noise: bool) -> Mixture:
        """The predictive law at each point, of a new run when `noise` is true."""
        parts = [member.mixture(z, noise) for member in self.members]
        return Mixture.combine(parts, self.weights).widened(self.spread)

    def sample(self, z: Floats, count: int, rng: np.random.Generator, noise: bool) -> Floats:
        """Joint draws, (count, points)."""
        draws = np.empty((count, len(z)))
        for member, rows in self.allocate(count, rng):
            draws[rows] = member.sample(z, len(rows), rng, noise)
        return self.widen(draws, z)

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        """`count` posterior functions, as one callable from `z` to (count, points)."""
        parts = [(member.paths(len(rows), rng), rows) for member, rows in self.allocate(count, rng)]

        def evaluate(z: Floats) -> Floats:
            values = np.empty((count, len(z)))
            for functions, rows in parts:
                values[rows] = functions(z)
            return self.widen(values, z)

        return evaluate

    def coefficient_draws(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Terms, Floats] | None:
        """Terms (K, inputs) and coefficients (count, K), if every member is a polynomial."""
        parts = []
        for member, rows in self.allocate(count, rng):
            drawn = member.coefficient_draws(len(rows), rng)
            if drawn is None:
                return None
            parts.append((rows, *drawn))
        terms, positions = merge_terms([own_terms for _, own_terms, _ in parts])
        coefficients = np.zeros((count, len(terms)))
        for (rows, _, values), columns in zip(parts, positions, strict=True):
            coefficients[np.ix_(rows, columns)] = values
        centre = coefficients.mean(axis=0)
        return terms, centre + self.spread * (coefficients - centre)

    def allocate(self, count: int, rng: np.random.Generator) -> list[tuple[Member, Ints]]:
        """Which of `count` draws each member supplies, in proportion to its weight."""
        evenly_spaced = (rng.permutation(count) + rng.random()) / count
        owner = np.searchsorted(np.cumsum(self.weights)[:-1], evenly_spaced, side="right")
        return [(self.members[m], np.flatnonzero(owner == m)) for m in np.unique(owner)]

    def widen(self, values: Floats, z: Floats) -> Floats:
        """Members' draws (count, points) at `z`, with the spread factor applied."""
        if self.spread == 1:
            return values
        return self.spread * values + (1 - self.spread) * self.mean(z)

    def _mixed(self, members: Sequence[Callable[[Floats], Moments]], z: Floats) -> Moments:
        return Moments.mixed([member(z) for member in members], self.weights, self.spread)
