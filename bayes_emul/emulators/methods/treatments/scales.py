"""The transforms worth trying on some outputs, and the score on which fits compete."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul._numerics.mixture import student_log_density
from bayes_emul.data.transforms import Transform

_LEAST_RATIO = 3.0  # over a narrower range, a logarithm is nearly a straight line
_KNEE = 0.25  # the quantile of the outputs' sizes at which asinh first turns logarithmic
_LEAST_REACH = 10.0  # and how far beyond that the greatest must be
_SCORE_DOF = 5.0  # tails heavy enough that no one run decides
_EXACT = 1e-7  # in sds of the output; smaller errors count as equal
_TOLERATED_RATIO, _DOUBTFUL_RATIO = 1.05, 2.0
CLEAR_GAIN = 0.9
"""A gain in log score for each run that lasts. On smooth functions, a richer method than the pilot
made up for gains of 0.2 to 0.75, and for none over 1."""


def rival_transforms(plain: Transform, y: Floats) -> list[Transform]:
    """Other scales for the values `y`, of any shape, that share the limits of `plain`.

    A bound is an asymptote if no run reaches it. Without bounds, 0 and 1 may be.
    """
    floor, ceiling = plain.floors.min(), plain.ceilings.max()
    least, most = y.min(), y.max()
    low = floor if np.isfinite(floor) else 0.0
    high = ceiling if np.isfinite(ceiling) else 0.0 if most < 0 else 1.0
    near_low = low < least and most - low > _LEAST_RATIO * (least - low)
    near_high = most < high and high - least > _LEAST_RATIO * (high - most)
    kinds = [("log", low, 1.0)] * bool(near_low)
    if near_high and low < least:
        kinds.append(("logit", low, high - low))
    elif near_high and (np.isfinite(ceiling) or most < 0):  # 1 is a bound only for a share
        kinds.append(("log_below", high, 1.0))
    sizes = np.abs(y[y != low] - low)
    if len(sizes) and sizes.max() > _LEAST_REACH * (knee := np.quantile(sizes, _KNEE)):
        kinds.append(("asinh", low, float(f"{knee:.1g}")))
    named = (Transform.named(kind, len(plain.kinds), *place) for kind, *place in kinds)
    return [transform.between(plain.floors, plain.ceilings) for transform in named]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions of `y` (n, p) from other runs, as `means` and `sds` on the modelled scale."""

    transform: Transform
    y: Floats
    means: Floats
    sds: Floats

    def rows(self, rows: Bools) -> HeldOut:
        """Those of some of the runs."""
        return replace(self, y=self.y[rows], means=self.means[rows], sds=self.sds[rows])

    def log_scores(self) -> Floats:
        """(n,) each run's log density in the user's units, averaged over its outputs."""
        modelled, sides = self.transform.forward(self.y), self.transform.sides(self.y)
        sds = np.maximum(self.sds, _EXACT * np.nanstd(modelled, axis=0) + 1e-300)
        errors, scales = modelled - self.means, sds * np.sqrt(1 - 2 / _SCORE_DOF)
        density = student_log_density(errors, scales, _SCORE_DOF) + self.transform.log_slope(self.y)
        mass = np.log(special.stdtr(_SCORE_DOF, -sides * errors / scales) + 1e-300)
        return np.nanmean(np.where(sides == 0, density, mass), axis=1)

    def errors(self) -> Floats:
        """(n,) each run's mean absolute error, in the user's units."""
        with np.errstate(over="ignore", invalid="ignore"):
            means, _ = self.transform.moments(self.means, self.sds**2)
        errors = np.abs(np.nan_to_num(means, nan=np.inf) - self.y)
        return np.nanmean(errors, axis=1) + _EXACT * np.nanstd(self.y)

    def gain_over(self, other: HeldOut) -> tuple[float, float]:
        """How much higher the log score is, for each run, and the standard error of that.

        A transform can win on the smallest values while its means explode among the largest.
        So a fit with greater errors gains nothing, unless chance explains them and it wins by far.
        """
        gains, own, others = self.log_scores() - other.log_scores(), self.errors(), other.errors()
        ratio = own.mean() / others.mean()
        if not ratio <= _TOLERATED_RATIO:
            doubtful = ratio <= _DOUBTFUL_RATIO and np.mean(own - others) < 2 * _error(own - others)
            if not (doubtful and gains.mean() > CLEAR_GAIN):
                return -np.inf, 0.0
        return float(gains.mean()), _error(gains)


def _error(values: Floats) -> float:
    """The standard error of their mean."""
    return float(values.std() / np.sqrt(len(values)))
