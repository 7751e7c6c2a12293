"""The Gram matrix of an interpolation under the noise, without a product over all the cells.

Cells whose noise changes by nearly the same factor from draw to draw form a class. Within one,
the factor is taken to be the same, so the Gram matrix is a weighted sum of a few fixed ones.
"""

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.algebra import factorise, invert, log_volumes
from bayes_emul.calibration.model.noise import Noise

_ALLOWED = 0.03
"""The sd that sharing factors may give the log likelihood."""
_MOST_CLASSES, _MOST_NUMBERS = 128, 2e7


def exact_gram(noise: Noise, weights: Floats) -> tuple[Floats, Floats]:
    """The inverse (B or 1, R, R) of G, and half its log determinant, for `weights` (R, m)."""
    whitened = noise.whiten(weights[None])
    return _inverted(whitened @ whitened.mT)


class NoiseClasses:
    """For `weights` (R, m), from the `noise` at some draws; or just one `lone` class."""

    def __init__(self, noise: Noise, weights: Floats, lone: bool = False) -> None:
        logs = [np.log(part) for part in (noise.variance, noise.fall) if part is not None]
        self.typical = [np.exp(np.median(each, axis=0)) for each in logs]
        changes = [
            (each - np.log(own)) / np.sqrt(len(each))
            for each, own in zip(logs, self.typical, strict=True)
        ]
        most = int(np.clip(_MOST_NUMBERS / (3 * len(weights) ** 2), 1, _MOST_CLASSES))
        classes = _split(np.vstack(changes).T, 1 if lone else most)
        self.is_exact = len(classes) == 1 and np.ptp(np.vstack(changes), axis=1).max() < 1e-12
        self.label = np.empty(weights.shape[1], dtype=np.int64)
        for number, cells in enumerate(classes):
            self.label[cells] = number
        self.order = np.concatenate(classes)
        self.sizes = np.array([len(cells) for cells in classes])
        self.rank, sds = len(weights), np.sqrt(self.typical[0])
        # An innovation is `step + factor * lean`, where the factor is that of the class's fall.
        before = weights[:, noise.previous]
        lean = (before * self.typical[1] if noise.fall is not None else before) / sds
        step = (weights - before) / sds
        grams = [[lean[:, own] @ lean[:, own].T for own in classes]]
        if noise.fall is not None:
            mixed = [step[:, own] @ lean[:, own].T for own in classes]
            grams += [
                [each + each.T for each in mixed],
                [step[:, own] @ step[:, own].T for own in classes],
            ]
        self.grams = np.reshape(grams, (-1, self.rank**2))
        self.inverse = (
            _inverted(self.grams.reshape(1, self.rank, -1).copy()) if len(self.grams) == 1 else None
        )

    def gram(self, noise: Noise) -> tuple[Noise, Floats, Floats]:
        """The noise with its factors shared, and `exact_gram` under that."""
        factors = self._factors(noise.variance, self.typical[0])
        noise, shares = (
            noise._replace(variance=self._expanded(factors, self.typical[0])),
            1 / factors,
        )
        if self.inverse is not None:
            return (
                noise,
                self.inverse[0] * factors[:, :, None],
                self.inverse[1] - self.rank / 2 * np.log(factors[:, 0]),
            )
        if noise.fall is not None:
            falls = self._factors(noise.fall, self.typical[1])
            noise = noise._replace(fall=self._expanded(falls, self.typical[1]))
            shares = np.hstack([shares * falls**2, shares * falls, shares + 0 * falls])
        return noise, *_inverted((shares @ self.grams).reshape(-1, self.rank, self.rank))

    def _factors(self, values: Floats, typical: Floats) -> Floats:
        starts = np.cumsum(self.sizes) - self.sizes
        return np.add.reduceat((values / typical)[:, self.order], starts, axis=1) / self.sizes

    def _expanded(self, factors: Floats, typical: Floats) -> Floats:
        return typical * (factors if factors.shape[1] == 1 else factors[:, self.label])


def _inverted(grams: Floats) -> tuple[Floats, Floats]:
    factors = factorise(grams)
    return invert(factors), log_volumes(factors)


def _split(changes: Floats, most: int) -> list[Ints]:
    """Halve the class whose `changes` (m, any) differ most, until little difference is left."""

    def scatter(cells: Ints) -> Floats:
        return len(cells) * changes[cells].var(axis=0)

    classes = [np.arange(len(changes))]
    scatters = [scatter(classes[0])]
    while len(classes) < most and np.sum(scatters) / 2 > _ALLOWED**2:
        worst = int(np.argmax(np.sum(scatters, axis=1)))
        cells, along = classes.pop(worst), scatters.pop(worst).argmax()
        above = changes[cells, along] > changes[cells, along].mean()
        classes += [cells[above], cells[~above]]
        scatters += [scatter(cells[above]), scatter(cells[~above])]
    return classes
