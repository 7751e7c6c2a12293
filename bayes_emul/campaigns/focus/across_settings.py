"""A member for a simulator that gives its value at every setting of the design in one call.

With n calls and S settings, one process of n S runs would be too slow to sample. But the runs form
a grid, so `f(x, theta) = sum over k of profile_k(x) part_k(theta)`: each part is a process of n
runs, and the profiles are known at the settings and interpolated between them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial import KDTree

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.emulators.members.moments import Moments, flat
from bayes_emul.emulators.members.process import Local, Process
from bayes_emul.emulators.members.protocol import Member

_SAME_SETTING = 1e-9


@dataclass(frozen=True, eq=False)
class AcrossSettings(Member):
    """One output, over the design variables and the parameters.

    Attributes:
        parts: K members that depend on the parameters alone.
        design: Which inputs are design variables.
        settings: (S, design variables), standardised.
        profiles: (S, 1 + K) at the settings: a constant term, then the factor on each part.
        typical: A process of one typical call, over the design variables alone. Its kernel
            interpolates the profiles, and its variance is the error of doing so.
        noisy: Whether the parts' nuggets are noise. If not, they count in the covariance, since
            the settings of one call share them.
        nugget: The mean variance of that noise and of what the parts leave out.
    """

    parts: tuple[Member, ...]
    design: Bools
    settings: Floats
    profiles: Floats
    typical: Process
    noisy: bool
    nugget: float

    def at(self, z: Floats) -> Moments:
        profiles = self._profiles(flat(z))[0]
        means = [np.ones(len(profiles)), *(each.mean[0] for each in self._parts_at(flat(z)))]
        mean = np.sum(profiles * np.column_stack(means), axis=1).reshape(z.shape[:2])
        covariance: Any = _Covariance(self)
        return Moments(z, mean, kernels=((1.0, covariance),))

    def slopes(self, z: Floats, j: int) -> Moments:
        points = flat(z)
        if self.design[j]:
            factors, parts = self._profile_slopes(points, j), self._parts_at(points)
        else:
            factors = self._profiles(points)[0]
            parts = [part.slopes(points[None], j) for part in self.parts]
        means = [np.full(len(points), float(self.design[j])), *(each.mean[0] for each in parts)]
        mean = np.sum(factors * np.column_stack(means), axis=1).reshape(z.shape[:2])
        covariance: Any = _Covariance(self)
        return Moments(z, mean, kernels=((1.0, covariance),), along=j)

    def restricted(self, z: Floats, varying: Bools) -> Callable[[Floats], Moments]:
        profiles, between = self._profiles(z)
        shared = np.ptp(z[:, ~self.design & ~varying], axis=0).max(initial=0.0) == 0
        if between.any() or (varying & self.design).any() or not shared:
            return self.at

        def at(batch: Floats) -> Moments:
            parts = self._parts_at(batch[:, 0])
            means = np.column_stack([np.ones(len(batch)), *(each.mean[0] for each in parts)])
            variances = np.reshape([each.variance[0] for each in parts], (-1, len(batch)))
            sds = np.sqrt(variances.T + self._errors)
            return Moments(batch, means @ profiles.T, ((1.0, profiles[:, 1:] * sds[:, None, :]),))

        return at

    def noise(self, z: Floats) -> Floats:
        nuggets = np.array([self.noisy * part.nugget for part in self.parts])
        left = max(self.nugget - np.mean(self.profiles[:, 1:] ** 2 @ nuggets), 0.0)
        return left + self._profiles(z)[0][:, 1:] ** 2 @ nuggets

    def paths(self, count: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
        functions = [part.paths(count, rng) for part in self.parts]
        typical = self.typical.paths(count, rng)

        def evaluate(z: Floats) -> Floats:
            profiles, between = self._profiles(z)
            total = profiles[:, 0] + between * (typical(z) - self.typical.mean(z))
            for function, profile in zip(functions, profiles.T[1:], strict=True):
                total += profile * function(z)
            return total

        return evaluate

    def _parts_at(self, points: Floats) -> list[Moments]:
        return [part.at(points[None]) for part in self.parts]

    def _profiles(self, points: Floats) -> tuple[Floats, Bools]:
        """Their values (points, 1 + K), and which points lie between the settings."""
        distances, nearest = self._tree.query(points[:, self.design])
        values, between = self.profiles[nearest], distances > _SAME_SETTING
        if between.any():
            local, (levels, weights) = self._local, self._interpolation
            values[between] = levels + local.kernel.matrix(points[between], local.points) @ weights
        return values, between

    def _profile_slopes(self, points: Floats, j: int) -> Floats:
        local = self._local
        return local.kernel.slope(points, local.points, j) @ self._interpolation[1]

    @property
    def _local(self) -> Local:
        assert self.typical.local is not None
        return self.typical.local

    @cached_property
    def _errors(self) -> Floats:
        return np.array([0.0 if self.noisy else part.nugget for part in self.parts])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.settings)

    @cached_property
    def _interpolation(self) -> tuple[Floats, Floats]:
        """Each profile's level, and its weights on the kernel at the typical call's points."""
        local = self._local
        known = self.profiles[self._tree.query(local.points[:, self.design])[1]]
        whitened, trend = solve_triangular(local.cholesky, known, lower=True), local.whitened_trend
        levels = np.linalg.lstsq(trend, whitened)[0]
        residuals = whitened - trend @ levels
        return levels[0], solve_triangular(local.cholesky, residuals, lower=True, trans="T")


@dataclass(frozen=True, eq=False)
class _Covariance:
    """The member's posterior covariance, with the methods of a kernel that `Moments` calls."""

    member: AcrossSettings

    def diagonal(self, z: Floats) -> Floats:
        member = self.member
        profiles, between = member._profiles(z)
        total = profiles[:, 1:] ** 2 @ member._errors
        total[between] += member.typical.variance(z[between]) if between.any() else 0.0
        for part, profile in zip(member._parts_at(z), profiles.T[1:], strict=True):
            total += profile**2 * part.variance[0]
        return total

    def matrices(self, a: Floats, b: Floats) -> Floats:
        member = self.member
        (left, beyond_left), (right, beyond_right) = (self._batch(z) for z in (a, b))
        alike = np.all(a[:, :, None, ~member.design] == b[:, None, :, ~member.design], axis=3)
        total = alike * ((left[..., 1:] * member._errors) @ right[..., 1:].mT)
        factors: list[tuple[Member, np.ndarray, np.ndarray]]
        factors = [(part, left[..., k], right[..., k]) for k, part in enumerate(member.parts, 1)]
        if beyond_left.any() and beyond_right.any():
            factors.append((member.typical, 1.0 * beyond_left, 1.0 * beyond_right))
        for part, one, other in factors:
            crossed = part.at(a).covariance(None if a is b else part.at(b))
            total += one[:, :, None] * crossed * other[:, None, :]
        return total

    def slope(self, a: Floats, b: Floats, j: int) -> Floats:
        member = self.member
        (left, beyond_left), (right, beyond_right) = member._profiles(a), member._profiles(b)
        typical = member.typical.slopes(a[None], j).covariance(member.typical.at(b[None]))[0]
        total = np.outer(beyond_left, beyond_right) * typical
        left = member._profile_slopes(a, j) if member.design[j] else left
        for k, part in enumerate(member.parts, 1):
            own = part.at(a[None]) if member.design[j] else part.slopes(a[None], j)
            total += np.outer(left[:, k], right[:, k]) * own.covariance(part.at(b[None]))[0]
        return total

    def _batch(self, z: Floats) -> tuple[Floats, Bools]:
        profiles, between = self.member._profiles(flat(z))
        return profiles.reshape(*z.shape[:2], -1), between.reshape(z.shape[:2])
