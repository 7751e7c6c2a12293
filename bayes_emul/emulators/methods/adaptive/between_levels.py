"""Uncertainty between the levels of a grid, which no residual or held-out run can reveal.

On m levels, the polynomial of degree m that vanishes at all of them can be added to any fit
without changing it at the runs. Its coefficient therefore keeps its prior, which is scaled here
by the highest degrees that the runs do resolve.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.basis.polynomials import Basis
from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.members.ensemble import Ensemble

_MOST_SOURCES = 4
_DECAY = 0.65
"""The hidden coefficient's sd relative to a resolved one, for each degree between them."""


def widen_between_levels(
    ensemble: Ensemble, inputs: InputSpace, z: Floats, rng: np.random.Generator
) -> Ensemble:
    """The same draws at the runs `z`, with hidden terms added for each input on a grid."""
    gridded = inputs.gridded(len(z)) & (ensemble.basis.top == inputs.distinct - 1)
    if not gridded.any():
        return ensemble
    basis = Basis.from_laws(inputs.laws, ensemble.basis.top + gridded)
    hidden = [each for j in np.flatnonzero(gridded) for each in _hidden(ensemble, basis, z, int(j))]
    if not hidden:
        return ensemble
    count = len(ensemble.nuggets)
    # Opposite pairs keep the draws centred on the mean, which does not change.
    halves = rng.standard_normal((len(hidden), (count + 1) // 2))
    amounts = np.stack([halves, -halves], axis=-1).reshape(len(hidden), -1)[:, :count]
    added = [
        np.outer(amount, weights) for amount, (_, weights) in zip(amounts, hidden, strict=True)
    ]
    every_term = np.vstack([ensemble.terms, *(terms for terms, _ in hidden)])
    terms, position = np.unique(every_term, axis=0, return_inverse=True)
    merge = sparse.eye_array(len(terms), format="csr")[position.ravel()]
    draws = sparse.hstack([ensemble.matrix, sparse.csr_array(np.hstack(added))], "csr") @ merge
    return replace(
        ensemble,
        basis=basis,
        terms=terms,
        pointers=draws.indptr.astype(np.int64),
        positions=draws.indices.astype(np.int64),
        values=draws.data,
        centre=ensemble.centre @ merge[: len(ensemble.centre)],
    )


def _hidden(ensemble: Ensemble, basis: Basis, z: Floats, j: int) -> Iterator[tuple[Terms, Floats]]:
    """Functions that vanish on input `j`'s levels, as terms and coefficients of one prior sd."""
    levels = basis.top[j]
    values = basis.values(z[np.unique(z[:, j], return_index=True)[1]])[j, : levels + 1]
    vanishing = np.append(-np.linalg.lstsq(values[:-1].T, values[-1])[0], 1.0)
    vanishing /= np.linalg.norm(vanishing)
    gaps = levels - ensemble.terms[:, j].astype(np.int64)
    # Two degrees down too, since an odd or even response lacks every second degree.
    sds = np.abs(ensemble.centre) * _DECAY**gaps * ((gaps <= 2) & (gaps < levels))
    for source in np.argsort(-sds)[:_MOST_SOURCES]:
        if sds[source] > 0.1 * sds.max():
            terms = np.tile(ensemble.terms[source], (levels + 1, 1))
            terms[:, j] = np.arange(levels + 1)
            yield terms, sds[source] * vanishing
