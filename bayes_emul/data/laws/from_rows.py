"""The joint law of several inputs, from the rows that their runs or draws take."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import kolmogorov, ndtri, softmax

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.laws.copulas import JITTER, MixtureCopula, component_log_densities
from bayes_emul.data.laws.from_values import has_levels, law_of, level_probabilities
from bayes_emul.data.laws.joint import Combinations, Dirichlet, JointLaw
from bayes_emul.data.laws.kinds import Distribution

_MOST_ROWS = 4_000
_MOST_COMPONENTS = 12
_STEPS = 40
_MOST_COMBINATIONS = 500
_EVIDENT = 0.01
_ROUNDED_SUM = 0.1
"""Parts add up to a constant if their sum's sd is under this share of the second least part's."""


def joint_law_of(rows: Floats, categorical: Bools | None = None) -> JointLaw:
    """The combinations that occur if all are levels, else a Dirichlet law or a copula."""
    few = all(map(has_levels, rows.T)) and len(np.unique(rows, axis=0)) <= _MOST_COMBINATIONS
    if few or (categorical is not None and categorical.any()):
        return combinations_of(rows)
    total = common_total(rows)
    some = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
    if total is not None and (dirichlet := _dirichlet(some, total)):
        return dirichlet
    margins = tuple(map(law_of, rows.T))
    scores = np.column_stack(list(map(_scores, margins, some.T, strict=True)))
    return replace(_copula(some, scores), margins=margins, total=total)


def combinations_of(rows: Floats) -> Combinations:
    """The distinct rows, equally likely unless their counts plainly differ."""
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    return Combinations(distinct, level_probabilities(counts))


def common_total(rows: Floats) -> float | None:
    """What every row adds up to, but for rounding, if its values are parts of a whole."""
    sums, sds = rows.sum(axis=1), np.sort(rows.std(axis=0))
    if len(sds) < 2 or rows.min() < 0 or not sums.std() < _ROUNDED_SUM * sds[1]:
        return None
    simplest = (float(f"{sums.mean():.{digits}g}") for digits in range(1, 18))
    return next(total for total in simplest if abs(total - sums.mean()) <= sums.std())


def _dirichlet(rows: Floats, total: float) -> Dirichlet | None:
    """The Dirichlet law with the parts' means and whole variance, if they look like its draws."""
    count, size = rows.shape
    means = rows.mean(axis=0) / total
    precision = np.sum(means * (1 - means)) / np.sum(np.var(rows / total, axis=0, ddof=1)) - 1
    if not (precision > 0 and means.min() > 0):
        return None
    law = Dirichlet(precision * means, total)
    steps = (np.arange(count) + 0.5) / count
    columns = zip(law.margins, np.sort(rows, axis=0).T, strict=True)
    distance = max(np.abs(margin.cdf(column) - steps).max() for margin, column in columns)
    odds = np.sqrt(means / (1 - means))
    pairs = np.triu_indices(size, 1)
    with np.errstate(all="ignore"):
        misses = np.arctanh(np.asarray(np.corrcoef(rows.T))[pairs]) + np.arctanh(
            np.outer(odds, odds)[pairs]
        )
    tied_alike = size == 2 or np.abs(misses).max() * np.sqrt(count) < -ndtri(_EVIDENT / size**2)
    return law if tied_alike and kolmogorov(np.sqrt(count) * distance) > _EVIDENT / size else None


def _scores(margin: Distribution, values: Floats) -> Floats:
    """Normal scores. Ranks spread out an atom's, but would blur a narrow ridge."""
    ranked = ndtri((np.argsort(np.argsort(values, kind="stable")) + 0.5) / len(values))
    if margin.discrete or margin.mixed:
        return ranked
    return np.clip(margin.to_normal(values), ranked.min(), ranked.max())


def _copula(rows: Floats, scores: Floats) -> MixtureCopula:
    """The mixture with the best BIC, fitted to the values or to their normal scores.

    Scores straighten skewed margins, but close the gaps between separate modes.
    """
    count, size = rows.shape
    parameters = 1 + size + size * (size + 1) / 2
    judged = []
    for points in (scores, np.where(np.ptp(rows, axis=0) > 0, rows, scores)):
        merits: list[float] = []
        for law in _mixtures((points - points.mean(axis=0)) / points.std(axis=0)):
            penalty = len(law.weights) * parameters * np.log(count) / 2
            merits.append(law.log_density(scores).sum() - penalty)
            judged.append((merits[-1], law))
            if len(merits) - np.argmax(merits) > 2:
                break
    return max(judged, key=lambda pair: pair[0])[1]


def _mixtures(points: Floats) -> Iterator[MixtureCopula]:
    """Mixtures of 1, 2, ... Gaussians by EM, each from the last with its widest one split."""
    count, size = points.shape
    whole = points.T @ points / count
    weights, means, covariances = np.ones(1), np.zeros((1, size)), whole[None]
    yield MixtureCopula((), weights, means, covariances)
    for components in range(2, min(_MOST_COMPONENTS, count // (5 * (size + 1))) + 1):
        variances, axes = np.linalg.eigh(covariances)
        widest = int(np.argmax(weights * variances[:, -1]))
        step = 0.8 * np.sqrt(variances[widest, -1]) * axes[widest, :, -1]
        twice = np.append(np.arange(components - 1), widest)
        weights, means, covariances = weights[twice], means[twice], covariances[twice]
        weights[[widest, -1]] /= 2
        means[[widest, -1]] += [step, -step]
        covariances[[widest, -1]] -= np.outer(step, step)
        for _ in range(_STEPS):
            densities = component_log_densities(points, means, covariances + JITTER * np.eye(size))
            shares = softmax(np.log(weights)[:, None] + densities, axis=0)
            sizes = shares.sum(axis=1) + 1e-9
            weights, means = sizes / sizes.sum(), shares @ points / sizes[:, None]
            apart = points - means[:, None]
            # One imagined point keeps a component from collapsing on a few repeated rows.
            scatter = (shares[..., None] * apart).mT @ apart + whole / components**2
            covariances = scatter / (sizes + 1)[:, None, None]
        yield MixtureCopula((), weights, means, covariances)
