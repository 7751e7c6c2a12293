"""The fit to more runs than can be conditioned on exactly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from bayes_emul._numerics.arrays import Floats, Ints, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.emulators.members.surrogate import LEAST_NUGGET
from bayes_emul.emulators.members.vecchia import Kriging, Trend, Vecchia, krige
from bayes_emul.emulators.methods.classical import NOISE_FLOOR
from bayes_emul.emulators.methods.gaussian_process.likelihood import Data, Fit, condition_surely

_MOST_HELD_OUT, _HELD_OUT_SHARE = 400, 0.1
"""The trend does not see these runs, so that they can show its errors."""
_CANDIDATES = 8
"""The trend's centres are picked from this many times as many runs."""
_NOISY = 10.0
"""Averaging the runs is worth a try if the trend's squared error is under this many nuggets."""
_NEIGHBOURS, _TUNING_NEIGHBOURS = 100, 40
"""A prediction costs the cube of its neighbours. Fewer are enough to find the lengths."""
_FAMILIES = ("matern32", "squared_exponential")
_STEPS = 15
"""Evaluations in each tuning. The score is flat near its best, so a few are enough."""
_LOG_RATIO_RANGE, _LOG_FLOOR_RANGE = (-23.0, 7.0), (-9.0, 4.0)
_LOG_RATE_SD = 1.5


def fit_vecchia(
    data: Data,
    order: Ints,
    pilot: Fit,
    polynomial: tuple[Basis, Terms],
    exact_runs: int,
    check_stop: Callable[[], None],
) -> Vecchia:
    """Return the process given all of `data`, under the kernel that `pilot` found on a part.

    `order` is a random order of the runs, the last of which are held out of the trend.
    """
    settings = np.unique(data.z, axis=0, return_inverse=True)[1].ravel()
    seen, held_out = _hold_out(settings, order)
    coordinates = _trend(pilot, *polynomial).coordinates(data.z)
    candidates = seen[: _CANDIDATES * exact_runs]
    places = _far_apart(coordinates[candidates], exact_runs)
    centres = seen[places]
    exact = condition_surely(data.subset(centres), pilot.structure, pilot.vector)
    trend, noise = _trend(exact, *polynomial), data.relative_noise * np.ones(len(order))
    residuals = data.y - trend(data.z)
    squares = np.mean((residuals**2 / noise)[held_out])
    if squares < _NOISY * exact.variance * exact.ratio:
        cells = KDTree(coordinates[centres]).query(coordinates[seen])[1]
        cells[places] = np.arange(len(centres))
        averaged = _averaged(exact, residuals[centres], cells, residuals[seen], 1 / noise[seen])
        rival = _trend(averaged, *polynomial)
        errors = data.y[held_out] - rival(data.z[held_out])
        if np.mean(errors**2 / noise[held_out]) < squares:
            trend, residuals = rival, data.y - rival(data.z)
    targets = partial(_Targets.of, coordinates, residuals, noise, settings, held_out)

    size = coordinates.shape[1]
    offsets = targets(np.zeros(size), _TUNING_NEIGHBOURS).offsets
    reach = np.sqrt(np.mean(offsets**2) * size) + 1e-12
    vector = np.append(np.full(size, -np.log(reach)), [-5.0, -1.0])
    vector = targets(vector[:size], _TUNING_NEIGHBOURS).tuned(_FAMILIES[0], vector)
    # The new lengths give new neighbours.
    tuning, rivals = targets(vector[:size], _TUNING_NEIGHBOURS), {}
    for family in _FAMILIES:
        check_stop()
        rivals[family] = tuning.tuned(family, vector)
    final = targets(vector[:size], _NEIGHBOURS)
    family = min(rivals, key=lambda family: final.score(family, rivals[family])[0])

    rates, (ratio, share) = np.split(np.exp(rivals[family]), [size])
    final = targets(np.log(rates), _NEIGHBOURS)
    local, errors, scales, variances = final.predict(family, rivals[family])
    gain = float(np.mean(errors**2 / (scales * variances))) + NOISE_FLOOR
    # An error is shared as far as the runs that had a real part in the prediction.
    effective = np.median(1 / np.maximum(np.sum(local.weights**2, axis=1), 1e-12))
    count = final.offsets.shape[1]
    farthest = final.offsets[:, int(np.clip(effective, 1, count)) - 1] * rates
    error_length = float(np.sqrt(np.mean(farthest**2) * size)) + 1e-12
    nugget = max(float(gain * ratio * scales.mean()), LEAST_NUGGET)
    runs = data.z, residuals, ratio * noise, count
    floor = float(share * local.energy.mean())
    return Vecchia(trend, family, rates, *runs, gain, floor, error_length, nugget)


@dataclass(frozen=True, eq=False)
class _Targets:
    """B held-out runs, and for each the m nearest other runs, at `offsets` (B, m, D).

    `values` and `noise` (B, m + 1) have the run itself first. A vector of hyperparameters holds
    the D log rates, the log of the nugget's ratio, and that of the floor's share of the energy.
    """

    offsets: Floats
    values: Floats
    noise: Floats

    @classmethod
    def of(
        cls,
        points: Floats,
        values: Floats,
        noise: Floats,
        settings: Ints,
        rows: Ints,
        log_rates: Floats,
        count: int,
    ) -> _Targets:
        scaled = points * np.exp(log_rates)
        # A new point has no replicates to learn from, so a target's are passed over.
        replicates = int(np.bincount(settings)[settings[rows]].max())
        found = min(count + replicates, len(points))
        nearest = KDTree(scaled).query(scaled[rows], found)[1]
        others = np.argsort(settings[nearest] == settings[rows, None], axis=1, kind="stable")
        near = np.take_along_axis(nearest, others[:, : found - replicates], axis=1)
        both = np.column_stack([rows, near])
        return cls(points[near] - points[rows, None], values[both], noise[both])

    def predict(self, family: str, vector: Floats) -> tuple[Kriging, Floats, Floats, Floats]:
        """Return the kriging, its errors, and the two factors of their variances but the gain."""
        rates, (ratio, share) = np.split(np.exp(vector), [-2])
        local = krige(family, self.offsets * rates, self.values[:, 1:], ratio * self.noise[:, 1:])
        scales = local.energy + share * local.energy.mean() + NOISE_FLOOR
        variances = local.variance + ratio * self.noise[:, 0]
        return local, self.values[:, 0] - local.mean, scales, variances

    def score(self, family: str, vector: Floats) -> tuple[float, Floats]:
        """Return minus twice the log density of the runs under the best gain, and its gradient.

        With `a = (1, -weights)` and `u = (0, solved)`, a change `dA` in the covariance moves the
        variance by `a' dA a`, the error by `-a' dA u` and the energy by `-u' dA u / m`.
        """
        rates, (ratio, share) = np.split(np.exp(vector), [-2])
        local, errors, scales, variances = self.predict(family, vector)
        squares = errors**2 / (scales * variances)
        gain = squares.mean() + NOISE_FLOOR
        slack = 1 - squares / gain
        by_scale, by_error = slack / scales, 2 * errors / (gain * scales * variances)
        by_energy = (by_scale + share * by_scale.mean()) / self.offsets.shape[1]
        a = np.pad(-local.weights, ((0, 0), (1, 0)), constant_values=1.0)
        u = np.pad(local.solved, ((0, 0), (1, 0)))
        on_a = (slack / variances)[:, None] * a - by_error[:, None] / 2 * u
        on_u = -by_error[:, None] / 2 * a - by_energy[:, None] * u
        by_matrix = np.stack([a, u], axis=-1) @ np.stack([on_a, on_u], axis=1)
        by_ratio = ratio * np.sum(np.einsum("bii->bi", by_matrix) * self.noise)
        pulls, points = (
            by_matrix * local.decays,
            np.pad(self.offsets * rates, ((0, 0), (1, 0), (0, 0))),
        )
        by_rates = 2 * np.sum(
            points * (pulls @ points - pulls.sum(axis=2)[..., None] * points), (0, 1)
        )
        by_share = share * local.energy.mean() * by_scale.sum()
        cost = np.log(gain * scales * variances).sum()
        return float(cost), np.append(by_rates, [by_ratio, by_share])

    def tuned(self, family: str, vector: Floats) -> Floats:
        """Improve `vector`, under a prior that keeps the rates in the trend's proportions."""

        def cost(vector: Floats) -> tuple[float, Floats]:
            value, gradient = self.score(family, vector)
            apart = (vector[:-2] - vector[:-2].mean()) / _LOG_RATE_SD
            gradient[:-2] += 2 * apart / _LOG_RATE_SD
            return float(value + apart @ apart) / len(self.values), gradient / len(self.values)

        bounds = [*np.add.outer(vector[:-2], [-5, 5]), _LOG_RATIO_RANGE, _LOG_FLOOR_RANGE]
        options = {"maxfun": _STEPS, "ftol": 1e-4}
        return minimize(cost, vector, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def _hold_out(settings: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Return the rows that the trend sees, and one row at each of the settings that it does not."""
    firsts = order[np.sort(np.unique(settings[order], return_index=True)[1])]
    held_out = firsts[-min(_MOST_HELD_OUT, int(np.ceil(_HELD_OUT_SHARE * len(firsts)))) :]
    return order[~np.isin(settings[order], settings[held_out])], held_out


def _averaged(fit: Fit, own: Floats, cells: Ints, residuals: Floats, precisions: Floats) -> Fit:
    """Condition again, with each centre's `own` residual replaced by the mean of those in its cell.

    That lets every noisy run count, where the nearest few could average little away.
    """
    totals = np.bincount(cells, precisions)
    y = fit.data.y - own + np.bincount(cells, precisions * residuals) / totals
    data = replace(fit.data, y=y, relative_noise=1 / totals)
    return condition_surely(data, fit.structure, fit.vector)


def _trend(fit: Fit, basis: Basis, terms: Terms) -> Trend:
    coefficients = np.linalg.solve(fit.triangle, fit.projection).astype(float)
    return Trend(basis, terms, coefficients, fit.kernel, fit.data.z, fit.weights)


def _far_apart(points: Floats, count: int) -> Ints:
    """Choose `count` of the `points` (n, D), each the farthest from those before it."""
    if count >= len(points):
        return np.arange(len(points))
    norms, gaps, chosen = np.sum(points**2, axis=1), np.full(len(points), np.inf), [0]
    for _ in range(count - 1):
        np.minimum(gaps, norms - points @ (2 * points[chosen[-1]]) + norms[chosen[-1]], out=gaps)
        gaps[chosen[-1]] = -np.inf
        chosen.append(int(np.argmax(gaps)))
    return np.array(chosen)
