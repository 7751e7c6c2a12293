"""Floors and checks that the Gaussian process and the fixed chaos expansions share."""

import numpy as np
from scipy.linalg import qr

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.protocol import Runs

# A Student-t law with fewer degrees of freedom has no variance.
FEWEST_DOF = 3.0
# No run is believed to better than this share of the output's variance.
NOISE_FLOOR = 1e-20
_SAME_RUN = 1e-9
_DEPENDENT = 1e-12


def distinct_runs(runs: Runs) -> tuple[Ints, Ints]:
    """The rows to keep, and for every row the position among them of the one that stands for it.

    A deterministic run that is repeated tells nothing new, but would pass for evidence that the
    fit is exact. Every run of a stochastic simulator counts.
    """
    first = np.arange(len(runs.y))
    if not runs.stochastic:
        table = np.column_stack([runs.z, runs.y])
        # Repeats lie side by side along any direction; this one is unlikely to tie other rows.
        order = np.argsort(table @ np.sin(1.0 + np.arange(table.shape[1])), kind="stable")
        fresh = np.append(True, np.abs(np.diff(table[order], axis=0)).max(axis=1) > _SAME_RUN)
        first[order] = np.minimum.reduceat(order, np.flatnonzero(fresh))[np.cumsum(fresh) - 1]
    kept, positions = np.unique(first, return_inverse=True)
    return kept, positions


def check_resolved(columns: Floats, spare: int, what: str, remedy: str) -> None:
    """Refuse polynomial `columns` (runs, terms) that the runs cannot tell apart."""
    count, size = columns.shape
    if count < size + spare:
        raise DataError(
            f"{what} has {size:,} terms, and needs at least {size + spare:,} distinct runs; "
            f"there are {count:,}. {remedy}"
        )
    if size:
        pivots = np.abs(qr(columns, mode="r", pivoting=True)[0].diagonal())
        rank = int(np.sum(pivots > _DEPENDENT * pivots[0]))
        if rank < size:
            raise DataError(
                f"{what} has {size:,} terms, and the runs' inputs tell only {rank:,} of them "
                f"apart. {remedy}"
            )
