"""The output's distribution over the validation points, by the simulator and by the emulator.

Each function takes the simulator's values `y` (points,), bootstrap `counts` of them
(resamples, points), and the emulator's joint `draws` (draws, points).
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.results.prediction import interval_levels

_GRID_POINTS = 150
_BINS = 1_500


def bootstrap_counts(groups: Ints, resamples: int, rng: np.random.Generator) -> Floats:
    """How often each point occurs when whole groups are drawn with replacement."""
    labels, group_of = np.unique(groups, return_inverse=True)
    equal = np.full(len(labels), 1 / len(labels))
    return rng.multinomial(len(labels), equal, size=resamples)[:, group_of].astype(float)


def statistics(
    y: Floats, counts: Floats, draws: Floats, probability: float, thresholds: Sequence[float] | None
) -> pd.DataFrame:
    """Rows mean, sd and the probability of reaching each threshold."""
    if thresholds is None:
        limits = {f"P(y >= mean + {k} sd)": y.mean() + k * y.std() for k in (2, 3)}
    else:
        limits = {f"P(y >= {limit:.15g})": limit for limit in np.ravel(thresholds)}

    def figures(values: Floats, weights: Floats) -> Floats:
        mean = weights @ values
        sd = np.sqrt(weights @ (values - mean) ** 2)
        return np.array([mean, sd, *(weights @ (values >= limit) for limit in limits.values())])

    rows = pd.Index(["mean", "sd", *limits], name="statistic")
    return _side_by_side(figures, y, counts, draws, probability).set_axis(rows)


def density(y: Floats, counts: Floats, draws: Floats, probability: float) -> pd.DataFrame:
    """Gaussian kernel estimates, all with Silverman's bandwidth for the simulator's values."""
    if np.ptp(y) == 0:
        raise DataError("The output takes one value here, so it has no density. Choose another.")
    quartile_sd = float(np.diff(np.quantile(y, [0.25, 0.75]))[0]) / 1.34
    bandwidth = 0.9 * min(y.std(), quartile_sd or np.inf) * len(y) ** -0.2
    span = y.min() - 3 * bandwidth, y.max() + 3 * bandwidth
    grid = np.linspace(*span, _GRID_POINTS)
    edges = np.linspace(span[0] - 3 * bandwidth, span[1] + 3 * bandwidth, _BINS + 1)
    scores = (grid[:, None] - (edges[1:] + edges[:-1]) / 2) / bandwidth
    kernel = np.exp(-0.5 * scores**2) / (bandwidth * np.sqrt(2 * np.pi))

    def figures(values: Floats, weights: Floats) -> Floats:
        return kernel @ np.histogram(values, _BINS, (edges[0], edges[-1]), weights=weights)[0]

    table = _side_by_side(figures, y, counts, draws, probability)
    return table.set_axis(pd.Index(grid, name="value"))


def _side_by_side(
    figures: Callable[[Floats, Floats], Floats],
    y: Floats,
    counts: Floats,
    draws: Floats,
    probability: float,
) -> pd.DataFrame:
    """`figures(values, weights)` from both sources. A lone draw is a mean, with no interval."""
    levels, equal = interval_levels(probability), np.full(len(y), 1 / len(y))
    resampled = np.quantile([figures(y, count / count.sum()) for count in counts], levels, axis=0)
    emulated = np.quantile([figures(draw, equal) for draw in draws], [0.5, *levels], axis=0)
    if len(draws) == 1:
        emulated[1:] = np.nan
    names = [who + end for who in ("simulator", "emulator") for end in ("", "_lower", "_upper")]
    return pd.DataFrame(np.vstack([figures(y, equal), resampled, emulated]).T, columns=names)
