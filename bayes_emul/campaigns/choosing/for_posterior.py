"""The runs that most lower the emulator's error where it matters to a posterior.

An error matters in proportion to the posterior's density there, and to the measurements'
precision. Once it is larger than their own error, more of it matters no more. That is the
information that a run gives about the likelihood, averaged over the posterior.
"""

from typing import NamedTuple

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.experiment import ExperimentModel, Site
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values, count_of, take
from bayes_emul.campaigns.choosing.batches import choose_batch
from bayes_emul.data.fidelity import TOP_LEVEL

_TARGETS, _CANDIDATES = 400, 600
_FEWEST_DRAWS, _MOST_DRAWS = 40, 100
_PRIOR_DRAWS, _PLAUSIBLE_SHARE = 2_000, 0.03
_EXPLORING_EVERY = 4


class Stakes(NamedTuple):
    """What the emulator's error does at B draws and m cells, which lie at `x` (B, S, inputs).

    Attributes:
        errors: (B, m) its variance over that of the cell's measurements.
        precisions: (B, m) of the measurements, on the emulator's scale.
        residuals: (B, N) of the emulator's mean, in sds of each measured value.
    """

    x: Floats
    errors: Floats
    precisions: Floats
    residuals: Floats

    @classmethod
    def of(cls, experiment: ExperimentModel, values: Values) -> Stakes:
        """Precisions come from the residuals' slopes, so that counts and limits need no rule."""
        response = EmulatorResponse([Site(experiment, experiment.cells)], repeated=True)
        law, field = response(values), experiment.field
        variances = measurement_variances(experiment, values, law.noise_variance)
        sd = np.sqrt(law.variance) + 1e-9 * np.abs(law.mean) + 1e-150
        with np.errstate(all="ignore"):
            below, middle, above = (
                experiment.law.residuals(field.per_value(law.mean + side * sd), variances)
                for side in (-1, 0, 1)
            )
            errors = np.nan_to_num(field.per_cell((above - below) ** 2 / 4), posinf=1e100)
        precisions = errors * (law.slope / sd) ** 2
        return cls(response.inputs[0].coded(values), errors, precisions, middle)

    @property
    def weights(self) -> Floats:
        """(B, m) what a fall in the emulator's variance is worth."""
        return self.precisions / (1 + self.errors)


def measurement_variances(
    experiment: ExperimentModel, values: Values, noise: Floats | None = None
) -> Floats:
    """(B or 1, N) with a simulator's `noise`. Of correlated errors, the part that is each's own."""
    variances, covariance = experiment.variances(values, noise), experiment.field.covariance
    return (
        variances if covariance is None else variances + 1 / np.linalg.pinv(covariance).diagonal()
    )


def plausible_values(model: Model, count: int, rng: np.random.Generator) -> Values:
    """The best-fitting few of many draws from the prior: where another mode would be."""
    values = model.prior_values(_PRIOR_DRAWS + 10 * count, rng)
    with np.errstate(all="ignore"):
        order = np.argsort(-model.log_likelihood_at(values))
    return take(values, rng.permutation(order[: int(_PLAUSIBLE_SHARE * len(order)) + 2 * count]))


def propose_for_posterior(
    model: Model,
    experiment: ExperimentModel,
    draws: Values,
    count: int,
    costs: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Ints]:
    """Rows like the emulator's `x`, and their levels. Every fourth looks beyond the `draws`."""
    exploring = np.arange(1, count + 1) % _EXPLORING_EVERY == 0
    shuffled, refining = take(draws, rng.permutation(count_of(draws))), int(np.sum(~exploring))
    near, near_levels = choose_at_settings(experiment, shuffled, shuffled, refining, rng, costs)
    chosen, levels = np.empty((count, near.shape[1])), np.empty(count, dtype=np.int64)
    chosen[~exploring], levels[~exploring] = near, near_levels
    if exploring.any():
        others = plausible_values(model, count, rng)
        chosen[exploring], levels[exploring] = choose_at_settings(
            experiment, others, others, count - refining, rng, costs, near
        )
    return chosen, levels


def choose_at_settings(
    experiment: ExperimentModel,
    draws: Values,
    candidates: Values,
    count: int,
    rng: np.random.Generator,
    costs: Floats = TOP_LEVEL,
    planned: Floats | None = None,
) -> tuple[Floats, Ints]:
    """The best `count` pairs of a candidate and a field setting, and their levels.

    The `draws` are in random order.
    """
    emulator, cells = experiment.emulator, experiment.cells
    assert emulator is not None
    settings = len(cells.design)
    wanted = int(np.clip(_TARGETS // settings, _FEWEST_DRAWS, _MOST_DRAWS)) + count
    stakes = Stakes.of(experiment, take(draws, slice(wanted)))
    response = EmulatorResponse([Site(experiment, cells)], repeated=False)
    weights = np.zeros((settings, len(stakes.x), len(emulator.surrogates)))
    for k, loadings in enumerate(response.loadings):
        np.add.at(weights[:, :, k], cells.setting, (stakes.weights * loadings**2).T)
    draw, setting = _some_pairs(len(stakes.x), settings, _TARGETS + count, rng)
    size = _CANDIDATES + 2 * count
    points = response.inputs[0].coded(take(candidates, slice(size // min(settings, 4))))
    points = points[_some_pairs(len(points), settings, size, rng)]
    if emulator.stochastic:
        points = np.vstack([points, _repeatable(experiment, response)[-_CANDIDATES:]])
    targets, weights = stakes.x[draw, setting], weights[setting, draw].T
    rows, levels = choose_batch(emulator, targets, weights, points, count, costs, planned)
    return points[rows], levels


def _some_pairs(rows: int, columns: int, most: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    return np.divmod(rng.choice(rows * columns, min(most, rows * columns), replace=False), columns)


def _repeatable(experiment: ExperimentModel, response: EmulatorResponse) -> Floats:
    """The runs that were made at one of the field's settings, with its fixed inputs."""
    inputs, runs = response.inputs[0], response.emulator.x
    held = ~np.isin(inputs.space.names, experiment.experiment.parameters)
    known = set(map(tuple, inputs.held[:, held]))
    return runs[[tuple(row) in known for row in runs[:, held]]]
