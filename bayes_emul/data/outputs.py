"""A simulator's outputs, and how they are made from a few standardised latent outputs."""

from dataclasses import dataclass

import numpy as np

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError
from bayes_emul.data.transforms import Transform


@dataclass(frozen=True, eq=False)
class OutputSpace:
    """`y = mapping.backward(centre + latent @ loadings + truncation error)`.

    Attributes:
        names: One for each of the p outputs.
        centre: (p,).
        scales: (p,) the size of each output, in which errors are weighed; 0 if constant.
        loadings: (q, p), for q latent outputs. A constant output has a column of zeros, so q is 0
            when every output is constant.
        truncation: (r, p); the truncation error's covariance is `truncation.T @ truncation`.
        mapping: The transform from the modelled scale to the user's, with any floor or ceiling.
        reduced: Whether the latent outputs are principal components. If not, each is one output.
        coordinate: (p,) position of each output along a curve, or (p, axes) in a field.
        coordinate_names: The name of each axis of `coordinate`.
    """

    names: tuple[str, ...]
    centre: Floats
    scales: Floats
    loadings: Floats
    truncation: Floats
    mapping: Transform
    reduced: bool = False
    coordinate: Floats | None = None
    coordinate_names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """The number of outputs."""
        return len(self.names)

    @property
    def is_linear(self) -> bool:
        """Whether `backward` is the identity."""
        return bool(self.mapping.linear.all())

    @property
    def truncation_variance(self) -> Floats:
        """The variance of each output's truncation error, (p,)."""
        return np.einsum("rp,rp->p", self.truncation, self.truncation)

    @property
    def constant(self) -> Bools:
        """(p,) which outputs took one value in every run."""
        return self.scales == 0

    @property
    def latent_names(self) -> tuple[str, ...]:
        """A name for each latent output."""
        if self.reduced:
            return tuple(f"component {k + 1}" for k in range(len(self.loadings)))
        return tuple(self.names[j] for j in np.flatnonzero(~self.constant))

    @property
    def latent_scales(self) -> Floats:
        """(q,) the root mean square effect on the outputs of one unit of each latent output."""
        return np.linalg.norm(self.loadings, axis=1) / np.sqrt(self.size if self.reduced else 1)

    def forward(self, y: Floats) -> Floats:
        """The inverse of `backward`; at a floor, the greatest value that gives it."""
        return self.mapping.forward(y)

    def backward(self, values: Floats) -> Floats:
        """From modelled values (..., p) to the user's units, within any floor or ceiling."""
        return self.mapping.backward(values)

    def latent(self, y: Floats) -> Floats:
        """(n, q) latent outputs that come closest to (n, p) runs in the user's units."""
        deviations = divide(self.forward(y) - self.centre, self.scales)
        directions = divide(self.loadings, self.scales)
        if self.reduced:  # The components need not be orthogonal.
            return np.linalg.lstsq(directions.T, deviations.T)[0].T.astype(float)
        return deviations @ directions.T / np.sum(directions**2, axis=1)

    def draw(self, latent: Floats, rng: np.random.Generator) -> Floats:
        """(count, n, p) modelled outputs from (count, n, q) latent ones, with truncation error."""
        values = latent @ self.loadings
        values += self.centre
        for draw in values if len(self.truncation) else ():
            draw += rng.standard_normal((len(draw), len(self.truncation))) @ self.truncation
        return values

    def select(self, column: int) -> OutputSpace:
        """One output, with the latent outputs that it uses."""
        own = slice(column, column + 1)
        loadings = self.loadings[self.loadings[:, column] != 0, own]
        parts = self.centre[own], self.scales[own], loadings, self.truncation[:, own]
        return OutputSpace(self.names[own], *parts, self.mapping.select([column]), self.reduced)

    def index(self, output: str | int) -> int:
        """The position of an output that is given by name or by position."""
        if isinstance(output, int | np.integer) and -self.size <= output < self.size:
            return int(output) % self.size
        if output not in self.names:
            raise DataError(f"There is no output {output!r}. {suggest(str(output), self.names)}")
        return self.names.index(str(output))


def varying_columns(values: Floats) -> Bools:
    """(p,) which columns of (n, p) values differ by more than rounding or underflow."""
    return np.ptp(values, axis=0) > np.maximum(1e-14 * np.abs(values).max(axis=0), 1e-140)


def column_centres(values: Floats) -> Floats:
    """(p,) means, with a constant column's value kept to the last digit."""
    return np.where(varying_columns(values), values.mean(axis=0), values[0])


def divide(values: Floats, scales: Floats) -> Floats:
    """`values / scales`, with 0 where a scale is 0."""
    return values / np.where(scales > 0, scales, np.inf)
