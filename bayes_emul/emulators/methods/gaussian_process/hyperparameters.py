"""The kernel's hyperparameters as one unconstrained vector, and their prior.

The vector is a (6, d) table, row by row, followed by one number for the nugget. The table's rows
are each input's log length, two warp coordinates, the logit of its offset, and its envelope's
tilt and arch.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from bayes_emul._numerics.arrays import Bools, Floats, Ints
from bayes_emul.kernels.kernel import Kernel, Warp

LENGTH, WARP_ALONG, WARP_ACROSS, OFFSET, TILT, ARCH = range(6)
KINDS = 6

_LOWEST = (-6.0, -6.0, -4.0, -8.0, -3.0, -4.0)
_HIGHEST = (14.0, 6.0, 4.0, 16.0, 3.0, 1.0)
_STRIDES = (1.0, 0.4, 0.4, 2.0, 0.3, 0.2)
# The prior sd of each input's own departure, and of the level that all inputs share.
_OWN_SD = (1.3, 0.6, 0.6, 2.0, 0.25, 0.1)
_SHARED_SD = (1.0, 0.0, 0.0, 3.0, 0.0, 0.3)
_LENGTH_CENTRE = 1.6
_WARP_SOFTENING = 1e-6
_DIFFERENCE_STEP = 1e-5
_VERY_SKEWED = 1.5


@dataclass(frozen=True, eq=False)
class Structure:
    """Which hyperparameters are ``free`` (6, d), and all else that fixes a kernel.

    ``z`` (n, d) are the runs, on which each warped input has mean 0 and variance 1, and
    ``lows`` and ``highs`` (d,) bound the region that they cover. An input without a free length
    has the one in ``fixed_lengths``, which is inf if it is inert. ``last_prior`` is the mean and
    sd of the vector's last number, or None if that is fixed. ``leanings`` is the prior mean of
    each input's first warp coordinate. A ``vague`` prior is too wide to matter.
    """

    family: str
    radial: bool
    power: float
    categorical: Bools
    z: Floats
    lows: Floats
    highs: Floats
    free: Bools
    fixed_lengths: Floats
    last_prior: tuple[float, float] | None
    leanings: Floats | float = 0.0
    vague: bool = False
    periodic: Bools | None = None

    @cached_property
    def positions(self) -> Ints:
        """Where the free hyperparameters lie in the vector."""
        return np.flatnonzero(np.append(self.free.ravel(), self.last_prior is not None))

    @property
    def description(self) -> str:
        """The kernel and its extensions, in words."""
        name = f"radial {self.family}" if self.radial else self.family
        if self.family == "power_exponential":
            name += f" {self.power:g}"
        words = {WARP_ALONG: "warps", OFFSET: "offsets", TILT: "tilts", ARCH: "arches"}
        extras = [word for kind, word in words.items() if self.free[kind].any()]
        return f"{name} with {', '.join(extras)}" if extras else name

    def with_free(self, kinds: tuple[int, ...], inputs: Bools) -> Structure:
        """This structure with some more rows of the table set free for ``inputs``."""
        free = self.free.copy()
        free[list(kinds)] |= inputs
        return replace(self, free=free)

    def with_coordinates(self, count: int) -> Structure:
        """Return this unwarped structure with `count` more inputs, each with a free length."""

        def padded(name: str, value: float) -> np.ndarray:
            array = getattr(self, name)
            more = np.full((*array.shape[:-1], count), value, array.dtype)
            return np.concatenate([array, more], axis=-1)

        values = {"categorical": 0, "z": 0, "lows": 0, "highs": 0, "free": 0, "fixed_lengths": 1}
        arrays: dict[str, Any] = {name: padded(name, value) for name, value in values.items()}
        arrays["free"][LENGTH, -count:] = True
        arrays["periodic"] = None if self.periodic is None else padded("periodic", 0)
        return replace(self, **arrays, leanings=0.0)

    def without(self, inputs: Ints) -> Structure:
        """This structure with ``inputs`` made inert."""
        free = self.free.copy()
        free[:, inputs] = False
        return replace(self, free=free)

    def kernel(self, vector: Floats) -> Kernel:
        """The kernel that ``vector`` stands for."""
        values, free = table(vector), self.free
        return Kernel(
            self.family,
            self.radial,
            self.power,
            self.categorical,
            lengths=np.where(free[LENGTH], np.exp(values[LENGTH]), self.fixed_lengths),
            offsets=np.where(free[OFFSET], expit(values[OFFSET]), 0.0),
            tilts=np.where(free[TILT], values[TILT], 0.0),
            arches=np.where(free[ARCH], values[ARCH], 0.0),
            warp=self._warp(values[WARP_ALONG], values[WARP_ACROSS]),
            periodic=self.periodic,
        )

    def warp_slopes(self, vector: Floats) -> Floats:
        """The derivatives (2, d, n) of the warped runs in the two warp coordinates."""
        slopes = np.zeros((2, *self.z.T.shape))
        warped = self.free[WARP_ALONG]
        if warped.any():
            nudges = _DIFFERENCE_STEP * np.array([[1, 0, -1, 0], [0, 1, 0, -1]])
            nudged = table(vector)[[WARP_ALONG, WARP_ACROSS], None] + nudges[:, :, None]
            above, below = np.split(self._bend(*nudged)[-1], 2)
            slopes[:, warped] = (above - below) / (2 * _DIFFERENCE_STEP)
        return slopes

    @cached_property
    def prior_mean(self) -> Floats:
        """The Gaussian prior's mean, for the whole vector."""
        mean = np.zeros(self.free.shape)
        # Distances grow as the root of the number of inputs, and so should the lengths.
        mean[LENGTH] = np.log(_LENGTH_CENTRE * np.sqrt(max(self.free[LENGTH].sum(), 1)))
        mean[WARP_ALONG] = self.leanings
        return np.append(mean, self.last_prior[0] if self.last_prior else 0.0)

    @cached_property
    def prior_precision(self) -> Floats:
        """The Gaussian prior's precision, for the free hyperparameters."""
        kinds = self.positions // self.free.shape[1]
        own = np.append(_OWN_SD, self.last_prior[1] if self.last_prior else 1.0)[kinds]
        shared = np.append(_SHARED_SD, 0.0)[kinds]
        covariance = np.diag(own**2) + (kinds[:, None] == kinds) * shared**2
        return np.linalg.inv(covariance * (1e6 if self.vague else 1.0))

    def penalty(self, vector: Floats) -> tuple[float, Floats]:
        """Minus the log prior, up to a constant, and its gradient in the free hyperparameters."""
        gap = (vector - self.prior_mean)[self.positions]
        pull = self.prior_precision @ gap
        return 0.5 * float(gap @ pull), pull

    @cached_property
    def limits(self) -> Floats:
        """The lowest and highest values of the free hyperparameters, and a long step for each."""
        centre = self.prior_mean[-1]
        columns = np.column_stack([[_LOWEST, _HIGHEST, _STRIDES], [centre - 40, centre + 40, 3.0]])
        return columns[:, self.positions // self.free.shape[1]]

    def _warp(self, along: Floats, across: Floats) -> Warp:
        warp, warped = Warp.identity(len(along)), self.free[WARP_ALONG]
        if warped.any():
            fields = (warp.centres, warp.widths, warp.gains, warp.shifts)
            for field, values in zip(fields, self._bend(along, across), strict=False):
                field[warped] = values
            warp.lows[warped], warp.highs[warped] = self.lows[warped], self.highs[warped]
        return warp

    def _bend(self, along: Floats, across: Floats) -> tuple[Floats, ...]:
        """Centres, widths, gains, shifts and warped runs, of the inputs that have a warp.

        asinh((z - centre) / width) has a branch point at centre + i width. The two coordinates
        place it on an ellipse round the runs' range: at the origin it is infinitely far, which
        is the identity; large ``along`` brings it to an end, and large ``across`` to the middle.
        """
        warped = self.free[WARP_ALONG]
        along, across = along[..., warped], np.sqrt(across[..., warped] ** 2 + _WARP_SOFTENING)
        half = (self.highs - self.lows)[warped] / 2
        strength = np.hypot(along, across)
        centres = self.lows[warped] + half * (1 + along / strength / np.tanh(2 * strength))
        widths = half * across / strength / np.sinh(2 * strength)
        raw = np.arcsinh((self.z.T[warped] - centres[..., None]) / widths[..., None])
        means = raw.mean(axis=-1)
        raw -= means[..., None]
        gains = 1 / np.sqrt(np.mean(raw**2, axis=-1))
        return centres, widths, gains, gains * means, gains[..., None] * raw


def find_leanings(z: Floats, lows: Floats, highs: Floats) -> Floats:
    """The logarithmic warps (d,) that make very skewed runs symmetric, and 0 for other inputs.

    Runs spread over decades were put there because the output varies over decades.
    """
    leanings, strengths = np.zeros(z.shape[1]), np.arange(0.5, 5.6, 0.25)
    for j, skew in enumerate(_skewness(z.T)):
        if abs(skew) > _VERY_SKEWED:
            inside = z[:, j] - lows[j] if skew > 0 else highs[j] - z[:, j]
            beyond = (highs[j] - lows[j]) / np.expm1(4 * strengths)
            left = np.abs(_skewness(np.log(np.abs(inside) + beyond[:, None])))
            leanings[j] = -np.sign(skew) * strengths[np.argmax(left <= left.min() + 0.1)]
    return leanings


def _skewness(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.mean(centred**3, axis=1) / (np.mean(centred**2, axis=1) ** 1.5 + 1e-30)


def table(vector: Floats) -> Floats:
    """A view of the vector's (6, d) table."""
    return vector[:-1].reshape(KINDS, -1)
