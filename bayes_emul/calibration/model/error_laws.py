"""The law of a measured value, given the signal on the link's scale.

Each holds N values. Its methods take the `signal` (B, N), and the errors' `variance` (B or 1, N),
which for a negative binomial is that of its mean, relative to the mean's square.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.mixture import student_cdf, student_log_density
from bayes_emul.calibration.model.field import LOG_TWO_PI
from bayes_emul.calibration.statement.observations import Observations

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_LOG_WEIGHTS = np.log(_WEIGHTS) + _NODES**2 / 2
_NEWTON_STEPS = 5
_LARGEST_COUNT = 1e15

Tilted = tuple[Floats, Floats, Floats]
"""The log integral of the density times a Gaussian law of the signal, and the mean and variance."""


class ErrorLaw(ABC):
    """What the likelihood and its checks need of a kind of error."""

    @abstractmethod
    def log_density(self, signal: Floats, variance: Floats) -> Floats:
        """Of each value."""

    @abstractmethod
    def residuals(self, signal: Floats, variance: Floats) -> Floats:
        """Signed roots of twice the log density that each value loses by its distance."""

    @abstractmethod
    def probabilities(self, signal: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The distribution function at the two ends of what each value stands for."""

    @abstractmethod
    def tilted(self, mean: Floats, spread: Floats, variance: Floats) -> Tilted:
        """For a signal with this `mean`, and `spread` as its variance."""

    @abstractmethod
    def precision(self, variance: Floats) -> Floats:
        """Roughly, what each value tells of its signal."""

    def scores(self, signal: Floats, variance: Floats, rng: np.random.Generator) -> Floats:
        """Residuals that are standard normal if the law is right (Dunn and Smyth)."""
        low, high = self.probabilities(signal, variance)
        return special.ndtri(np.clip(low + (high - low) * rng.random(low.shape), 1e-15, 1 - 1e-15))


@dataclass(frozen=True, eq=False)
class Continuous(ErrorLaw):
    """Student-t errors, Gaussian if `dof` is inf. A value on a `side` of `y` is censored."""

    y: Floats
    sides: Floats
    dof: float = np.inf

    def log_density(self, signal: Floats, variance: Floats) -> Floats:
        errors = self.y - signal
        if np.isinf(self.dof):
            logs = -0.5 * (errors**2 / variance + (np.log(variance) + LOG_TWO_PI))
        else:
            logs = student_log_density(errors, np.sqrt(variance), self.dof)
        if (beyond := self.sides != 0).any():
            depths = (-self.sides * errors / np.sqrt(variance))[:, beyond]
            is_normal = np.isinf(self.dof)
            logs[:, beyond] = (
                special.log_ndtr(depths) if is_normal else np.log(special.stdtr(self.dof, depths))
            )
        return logs

    def residuals(self, signal: Floats, variance: Floats) -> Floats:
        if np.isinf(self.dof) and not self.sides.any():
            return (self.y - signal) / np.sqrt(variance)
        peak = self.log_density(self.y + 0 * variance, variance) * (self.sides == 0)
        signs = np.where(self.sides, self.sides, np.sign(self.y - signal))
        return signs * np.sqrt(2 * np.abs(peak - self.log_density(signal, variance)))

    def probabilities(self, signal: Floats, variance: Floats) -> tuple[Floats, Floats]:
        share = student_cdf((self.y - signal) / np.sqrt(variance), np.array(self.dof))
        return np.where(self.sides < 0, 0.0, share), np.where(self.sides > 0, 1.0, share)

    def tilted(self, mean: Floats, spread: Floats, variance: Floats) -> Tilted:
        total = spread + variance
        logs, scores = self.log_density(mean, total), (self.y - mean) / np.sqrt(total)
        hazard = np.exp(-0.5 * (scores**2 + LOG_TWO_PI) - np.where(self.sides, logs, 0.0))
        pull = np.where(self.sides, self.sides * hazard, scores)
        learned = np.where(self.sides, np.clip(pull * (pull - scores), 0.0, 1.0), 1.0)
        left = spread * (variance + spread * (1 - learned)) / total
        return logs, mean + spread * pull / np.sqrt(total), left

    def precision(self, variance: Floats) -> Floats:
        return 1 / variance


@dataclass(frozen=True, eq=False)
class Counts(ErrorLaw):
    """Counts `y`, whose log density is concave in the signal and highest near `level`."""

    y: Floats
    level: Floats

    @abstractmethod
    def kernel(self, signal: Floats, variance: Floats) -> Floats:
        """The log density, less `constant`."""

    @abstractmethod
    def constant(self, variance: Floats) -> Floats:
        """The part of the log density that is free of the signal."""

    @abstractmethod
    def slopes(self, signal: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The log density's derivative, and minus its second derivative."""

    @abstractmethod
    def cdf(self, counts: Floats, signal: Floats, variance: Floats) -> Floats:
        """The probability of so many or fewer."""

    @property
    def best(self) -> Floats:
        """The signal at which each count is likeliest."""
        return np.log(np.maximum(self.y, 1e-30))

    def log_density(self, signal: Floats, variance: Floats) -> Floats:
        return self.kernel(signal, variance) + self.constant(variance)

    def residuals(self, signal: Floats, variance: Floats) -> Floats:
        lost = self.kernel(self.best, variance) - self.kernel(signal, variance)
        return np.sign(self.best - signal) * np.sqrt(2 * np.abs(lost))

    def probabilities(self, signal: Floats, variance: Floats) -> tuple[Floats, Floats]:
        fewer = self.cdf(np.maximum(self.y - 1, 0), signal, variance) * (self.y > 0)
        return fewer, self.cdf(self.y, signal, variance)

    def precision(self, variance: Floats) -> Floats:
        return self.slopes(self.level[None], variance)[1]

    def tilted(self, mean: Floats, spread: Floats, variance: Floats) -> Tilted:
        """By Gauss-Hermite quadrature about the product's mode."""
        weight = self.precision(variance) * spread
        shift = (self.level - mean) * weight / (1 + weight)
        for _ in range(_NEWTON_STEPS):
            slope, bend = self.slopes(mean + shift, variance)
            shift += np.clip((slope * spread - shift) / (1 + bend * spread), -2.0, 2.0)
        width = np.sqrt(spread / (1 + bend * spread))
        apart = shift + width * _NODES[:, None, None]
        logs = self.kernel(mean + apart, variance) - apart**2 / (2 * spread)
        logs += _LOG_WEIGHTS[:, None, None]
        top = logs.max(axis=0)
        total, first, second = np.tensordot(np.vander(_NODES, 3, True).T, np.exp(logs - top), 1)
        scale = top + np.log(total * width) - 0.5 * (np.log(spread) + LOG_TWO_PI)
        moments = (
            mean + shift + width * first / total,
            width**2 * (second / total - (first / total) ** 2),
        )
        return scale + self.constant(variance), *moments


class Poisson(Counts):
    """The signal is the logarithm of the mean."""

    def kernel(self, signal: Floats, variance: Floats) -> Floats:
        return self.y * signal - np.exp(signal)

    def constant(self, variance: Floats) -> Floats:
        return -special.gammaln(self.y + 1)

    def slopes(self, signal: Floats, variance: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(signal)
        return self.y - mean, mean

    def cdf(self, counts: Floats, signal: Floats, variance: Floats) -> Floats:
        return special.pdtr(counts, np.exp(signal))


class NegativeBinomial(Counts):
    """A Poisson count whose mean is gamma distributed, with the shape `1 / variance`."""

    def kernel(self, signal: Floats, variance: Floats) -> Floats:
        return self.y * signal - (self.y + 1 / variance) * np.log1p(variance * np.exp(signal))

    def constant(self, variance: Floats) -> Floats:
        ways = -special.betaln(1 / variance, self.y + 1) - np.log(self.y + 1 / variance)
        return ways + self.y * np.log(variance)

    def slopes(self, signal: Floats, variance: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(signal)
        wider = 1 + variance * mean
        return (self.y - mean) / wider, mean / wider * (1 + variance * self.y) / wider

    def cdf(self, counts: Floats, signal: Floats, variance: Floats) -> Floats:
        return special.betaincc(counts + 1, 1 / variance, special.expit(signal + np.log(variance)))


@dataclass(frozen=True, eq=False)
class Binomial(Counts):
    """The signal is the log odds of success in each of so many `trials`."""

    trials: Floats

    @property
    def best(self) -> Floats:
        return super().best - np.log(np.maximum(self.trials - self.y, 1e-30))

    def kernel(self, signal: Floats, variance: Floats) -> Floats:
        return self.y * signal - self.trials * np.logaddexp(0.0, signal)

    def constant(self, variance: Floats) -> Floats:
        return -special.betaln(self.y + 1, self.trials - self.y + 1) - np.log1p(self.trials)

    def slopes(self, signal: Floats, variance: Floats) -> tuple[Floats, Floats]:
        chance = special.expit(signal)
        return self.y - self.trials * chance, self.trials * chance * (1 - chance)

    def cdf(self, counts: Floats, signal: Floats, variance: Floats) -> Floats:
        return special.bdtr(counts, self.trials.astype(np.int64), special.expit(signal))


def count_law(error: str, y: Floats, level: Floats, trials: Floats | None) -> Counts:
    """The law of counts under the `error` of that name."""
    if trials is not None:
        return Binomial(y, level, trials)
    return (Poisson if error == "poisson" else NegativeBinomial)(y, level)


def error_law(
    observations: Observations, rows: Ints, columns: Ints, level: Floats, dof: float | None
) -> ErrorLaw:
    """For the listed values, which suggest a signal at `level`."""
    if observations.error in ("normal", "lognormal"):
        return Continuous(level, observations.sides[rows, columns], dof or np.inf)
    trials = None if observations.trials is None else observations.trials[rows, columns]
    return count_law(observations.error, observations.y[rows, columns], level, trials)


def draw_counts(
    error: str, signal: Floats, variance: Floats, trials: Floats | None, rng: np.random.Generator
) -> Floats:
    """New counts, with NaN where the signal is."""
    level = np.nan_to_num(signal)
    if trials is not None:
        return rng.binomial(trials.astype(np.int64), special.expit(level)) + 0 * signal
    mean = np.exp(np.minimum(level, np.log(_LARGEST_COUNT)))
    if error == "negative_binomial":
        mean = rng.gamma(1 / variance, variance * mean)
    return rng.poisson(np.minimum(mean, _LARGEST_COUNT)) + 0 * signal


def to_link(error: str, values: Floats) -> Floats:
    """A simulator's values on the link's scale, with NaN for those that it cannot take.

    A mean count or a probability may be 0, and a solver may leave it a hair beyond.
    """
    if error == "normal":
        return values
    if error == "lognormal":
        return np.log(np.where(values > 0, values, np.nan))
    logs = _log_of_count(values)
    return logs - _log_of_count(1 - values) if error == "binomial" else logs


def _log_of_count(values: Floats) -> Floats:
    return np.log(np.where(values > -1e-6, np.maximum(values, 1e-30), np.nan))
