"""Bastos and O'Hagan's (2009) diagnostics, which allow for the correlation of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import solve_triangular

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul._numerics.triangular import pivoted_root
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.emulators.results.prediction import interval_levels
from bayes_emul.emulators.results.sources import EmulatorSource

_MOST_POINTS = 1_000  # from each fit; more are thinned at random
_REFERENCE_DRAWS = 1_000


@dataclass(frozen=True, eq=False)
class _Block:
    """One fit's points in pivoting order, with the Cholesky factor of their covariance.

    `y` is on that fit's own modelled scale.
    """

    rows: Ints
    y: Floats
    source: EmulatorSource
    cholesky: Floats

    def whiten(self, values: Floats) -> Floats:
        """(points, ...) uncorrelated errors from (..., points) values on the modelled scale."""
        errors = values - self.source.mean(slice(None))[:, 0]
        return solve_triangular(self.cholesky, errors.T, lower=True)

    @property
    def process_dof(self) -> float | None:
        """The degrees of freedom, if the predictions are exactly multivariate Student-t."""
        return None if self.source.outputs.reduced else self.source.surrogates[0].joint_dof


@dataclass(frozen=True, eq=False)
class JointErrors:
    """One output's errors, made uncorrelated within each fit. Folds are taken as independent."""

    blocks: tuple[_Block, ...]

    @classmethod
    def of(
        cls,
        fits: Sequence[FittedEmulator],
        rows: Sequence[Ints],
        x: Floats,
        y: Floats,
        rng: np.random.Generator,
    ) -> JointErrors:
        """From emulators of one output, each of which predicts its own `rows` of `x` and `y`."""
        blocks = []
        for fit, own in zip(fits, rows, strict=True):
            fit.require_error_estimate()
            some = np.sort(rng.permutation(own)[:_MOST_POINTS])
            if len(some) == 0:
                continue
            root, pivots = pivoted_root(fit.source(x[some]).covariance(0), 0.0)
            if len(pivots):
                kept = some[pivots]
                modelled = fit.outputs.forward(y[kept, None])[:, 0]
                blocks.append(_Block(kept, modelled, fit.source(x[kept]), root[pivots]))
        if not blocks:
            raise DataError(f"Output {fits[0].outputs.names[0]!r} is constant. Choose another.")
        return cls(tuple(blocks))

    def pivoted(self) -> pd.Series:
        """The errors by row, in order of falling conditional variance."""
        errors = np.concatenate([block.whiten(block.y) for block in self.blocks])
        rows = np.concatenate([block.rows for block in self.blocks])
        sds = np.concatenate([block.cholesky.diagonal() for block in self.blocks])
        series = pd.Series(errors, index=pd.Index(rows, name="row"), name="pivoted_error")
        return series.iloc[np.argsort(-sds, kind="stable")]

    def mahalanobis(self, probability: float, rng: np.random.Generator) -> pd.Series:
        """The sum of the squared errors, beside its law if the emulator were right.

        That is a scaled F law for one Student-t process (Owen's equation 4.9). For any other
        emulator it is simulated from the emulator's own joint draws.
        """
        errors, levels = self.pivoted().to_numpy(), interval_levels(probability)
        distance, size = float(errors @ errors), len(errors)
        dof = self.blocks[0].process_dof if len(self.blocks) == 1 else None
        if dof is not None:
            dof = min(dof, 1e9)
            scale = size * (dof - 2) / dof
            lower, upper = scale * special.fdtri(size, dof, levels)
            tail = min(f(size, dof, distance / scale) for f in (special.fdtr, special.fdtrc))
        else:
            reference = self._simulated_distances(rng)
            lower, upper = np.quantile(reference, levels)
            beyond = min(np.sum(reference <= distance), np.sum(reference >= distance))
            tail = (beyond + 1) / (len(reference) + 1)
        figures = {"distance": distance, "expected": size, "lower": lower, "upper": upper}
        return pd.Series(figures | {"p_value": min(2 * tail, 1.0)}, name="mahalanobis")

    def _simulated_distances(self, rng: np.random.Generator) -> Floats:
        total = np.zeros(_REFERENCE_DRAWS)
        for block in self.blocks:
            draws = block.source.sample(_REFERENCE_DRAWS, rng)[..., 0]
            total += np.sum(block.whiten(draws) ** 2, axis=0)
        return total
