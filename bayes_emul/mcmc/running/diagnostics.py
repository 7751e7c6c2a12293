"""Convergence of Markov chains: rank-normalised split R-hat and effective sample sizes.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as in ArviZ.
Draws are (chain, draw, ...), and each result has the shape of the remaining axes. A quantity
that never moves has no R-hat, and gets NaN.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import special

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.columns import shortened

_FEWEST_DRAWS = 4
_NAMED = 5


def rhat(draws: np.ndarray) -> Floats:
    """The larger of the rank-normalised split R-hats of location and of spread."""

    def both(chains: Floats) -> float:
        halves = _split(chains)
        folded = np.abs(halves - np.median(halves))
        return float(np.fmax(_rhat(_normal_scores(halves)), _rhat(_normal_scores(folded))))

    return _each_quantity(both, draws)


def ess_bulk(draws: np.ndarray) -> Floats:
    """The effective sample size for the centre of the posterior."""
    return _each_quantity(lambda chains: _ess(_normal_scores(_split(chains))), draws)


def ess_tail(draws: np.ndarray) -> Floats:
    """The smaller of the effective sample sizes for the 5% and 95% quantiles."""

    def smaller(chains: Floats) -> float:
        ends = np.quantile(chains, [0.05, 0.95])
        return min(_ess(_split((chains <= end).astype(float))) for end in ends)

    return _each_quantity(smaller, draws)


def convergence_table(
    quantities: Mapping[str, np.ndarray], *, typical: bool = False
) -> pd.DataFrame:
    """Columns r_hat, ess_bulk and ess_tail, with a row per quantity.

    A quantity with further axes is judged by its worst element, or by the median if `typical`.
    """
    rows = {}
    for name, draws in quantities.items():
        figures = pd.DataFrame(
            {
                "r_hat": rhat(draws).ravel(),
                "ess_bulk": ess_bulk(draws).ravel(),
                "ess_tail": ess_tail(draws).ravel(),
            }
        )
        worst = figures.agg({"r_hat": "max", "ess_bulk": "min", "ess_tail": "min"})
        rows[name] = figures.median() if typical else worst
    return pd.DataFrame.from_dict(rows, orient="index", columns=["r_hat", "ess_bulk", "ess_tail"])


def convergence_notes(
    table: pd.DataFrame, remedy: str, *, most_rhat: float = 1.01, fewest_effective: float = 400
) -> tuple[str, ...]:
    """What is wrong with a `convergence_table`, if anything, followed by `remedy`."""
    disagreeing = table["r_hat"][table["r_hat"] > most_rhat].sort_values(ascending=False)
    effective = table[["ess_bulk", "ess_tail"]].min(axis="columns")
    scarce = effective[effective < fewest_effective].sort_values()
    if len(disagreeing):
        return (
            f"The chains disagree: R-hat is {_listed(disagreeing, '.3f')}, "
            f"where {most_rhat} or less is wanted. {remedy}",
        )
    if len(scarce):
        return (
            f"There are too few effective draws: {_listed(scarce, '.0f')}, "
            f"where {fewest_effective:.0f} or more are wanted. {remedy}",
        )
    return ()


def _listed(values: pd.Series, style: str) -> str:
    return shortened([f"{value:{style}} for {name}" for name, value in values.items()], _NAMED)


def _each_quantity(statistic: Callable[[Floats], float], draws: np.ndarray) -> Floats:
    values = np.asarray(draws, dtype=float)
    result = np.full(values.shape[2:], np.nan)
    if values.shape[1] >= _FEWEST_DRAWS:
        for index in np.ndindex(result.shape):
            chains = values[(..., *index)]
            if not np.isnan(chains).any():
                result[index] = statistic(chains)
    return result


def _split(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _normal_scores(chains: Floats) -> Floats:
    _, position, ties = np.unique(chains, return_inverse=True, return_counts=True)
    doubled_ranks = 2 * np.cumsum(ties) - (ties - 1)
    return _scores_by_doubled_rank(chains.size)[doubled_ranks][position].reshape(chains.shape)


@lru_cache(maxsize=2)
def _scores_by_doubled_rank(count: int) -> Floats:
    """Tied draws share their mean rank, which may end in a half."""
    return special.ndtri((np.arange(2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


def _rhat(chains: Floats) -> float:
    if np.ptp(chains) == 0:
        return np.nan
    draws = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean()
    between = chains.mean(axis=1).var(ddof=1)
    with np.errstate(divide="ignore"):
        return float(np.sqrt((draws - 1) / draws + between / within))


def _ess(chains: Floats) -> float:
    """Geyer's initial monotone sequence estimate, pooled over the chains."""
    if np.ptp(chains) == 0:
        return float(chains.size)
    correlation = _autocorrelation(chains)
    count = max((len(correlation) - 1) // 2, 1)
    pairs = correlation[: 2 * count].reshape(count, 2).sum(axis=1)
    last = int(np.argmax(pairs <= 0)) if (pairs <= 0).any() else count - 1
    leftover = correlation[2 * last] if pairs[last] >= 0 else max(correlation[2 * last], 0.0)
    time = -1 + 2 * np.minimum.accumulate(pairs[:last]).sum() + leftover
    return float(chains.size / max(time, 1 / np.log10(chains.size)))


def _autocorrelation(chains: Floats) -> Floats:
    draws = chains.shape[1]
    means = chains.mean(axis=1)
    power = np.abs(np.fft.rfft(chains - means[:, None], 2 * draws)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0), 2 * draws)[:draws] / draws
    within = covariance[0] * draws / (draws - 1)
    correlation = 1 - (within - covariance) / (covariance[0] + means.var(ddof=1))
    correlation[0] = 1.0
    return correlation
