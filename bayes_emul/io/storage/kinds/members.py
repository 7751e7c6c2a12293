"""Members: posteriors over functions of the standardised inputs `z`."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.triangular import factorise_in_place, whiten_rows
from bayes_emul.basis.polynomials import Basis
from bayes_emul.emulators.members.ensemble import Ensemble
from bayes_emul.emulators.members.process import Local, Process
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.io.storage.schema import Field, Kind
from bayes_emul.kernels.kernel import Kernel, Warp
from bayes_emul.mcmc.running.execution import single_threaded_blas

_MORE_JITTER = (0, 1, 4, 16, 64, 256)
"""Another processor's rounding can leave a nearly singular matrix without a factor."""


def _factor(kernel: Kernel, points: Floats, diagonal: Floats, jitter: float) -> Floats:
    kernel = replace(kernel, extrapolation_sd=0.0) if isinstance(kernel, Kernel) else kernel
    for more in _MORE_JITTER:
        matrix = kernel.matrix(points, points)
        matrix *= np.tri(len(points), dtype=bool)
        np.fill_diagonal(matrix, diagonal * (1 + more * jitter))
        if np.isfinite(factorise_in_place(matrix)[0, 0]):
            return matrix
    raise ValueError("The kernel matrix is not positive definite.")


def _process(local: dict[str, Any] | None, **trend: Any) -> Process:
    if local is None:
        return Process(**trend)
    columns = trend["basis"].columns(local["points"], trend["terms"])
    with single_threaded_blas():
        factor = _factor(local["kernel"], local["points"], local["diagonal"], local["jitter"])
        whitened = whiten_rows(factor, columns).T
    return Process(**trend, local=Local(**local, cholesky=factor, whitened_trend=whitened))


TERMS = Field("Each term's index in each input's family of the `basis`", "term input")

KINDS = [
    Kind(
        "mixture",
        Surrogate,
        "The model of one latent output: a weighted mixture of members.",
        {
            "members": Field("The members"),
            "weights": Field("Their weights, which sum to 1", listed=float),
            "spread": Field("Multiplies every deviation from the overall mean, the nugget's too"),
            "labels": Field("A name for each member"),
            "draws": Field("Sampled quantities for ArviZ, by `name` or `group/name`", "chain draw"),
            "probes": Field("The quantities on which convergence is judged", "chain draw"),
            "details": Field(
                "What else the method reports, such as each run's `out_of_fold_errors` and "
                "`out_of_fold_sd`, or its `leave_one_out` error and `leave_one_out_sd`"
            ),
            "notes": Field("Warnings about the fit"),
        },
    ),
    Kind(
        "polynomial_draws",
        Ensemble,
        "Posterior draws of a polynomial, as the rows of a compressed sparse row matrix.",
        {
            "basis": Field("The `basis`"),
            "terms": TERMS,
            "mean": Field("The posterior mean of each coefficient", "term", attribute="centre"),
            "pointers": Field("Where each draw's entries begin and end", "boundary"),
            "positions": Field("Each entry's term", "entry"),
            "values": Field("Each entry's coefficient", "entry"),
            "squared_noise_scales": Field("Of each draw", "sample", attribute="nuggets"),
            "noise_dof": Field("The noise is Student-t with these degrees of freedom"),
        },
    ),
    Kind(
        "process",
        Process,
        "A Student-t process: a polynomial trend, with or without a kernel part.",
        {
            "basis": Field("The `basis`"),
            "terms": TERMS,
            "coefficients": Field("The posterior mean of the trend's coefficients", "term"),
            "factor": Field("`F`, where `variance F F'` is their covariance", "term direction"),
            "variance": Field("Multiplies the covariance", attribute="scale_variance"),
            "nugget": Field("The variance of a run about the function; NaN if it is unknown"),
            "dof": Field("The degrees of freedom"),
            "kernel_part": Field("The `kernel_part`, or null", attribute="local"),
        },
        build=_process,
    ),
    Kind(
        "kernel_part",
        Local,
        "It adds `k(z, points) @ weights` to the mean. `A = L L'` is the points' kernel matrix, "
        "with `diagonal` on its diagonal. With `w = L^-1 k(points, z)` and "
        "`r = F' (terms(z) - terms(points) L'^-1 w)`, the process's covariance is "
        "`variance (k - w'w + r'r)`.",
        {
            "kernel": Field("The `kernel`, `k`"),
            "points": Field("The standardised runs", "point input"),
            "weights": Field("`A^-1` times the runs' residuals from the trend", "point"),
            "diagonal": Field("That of `A`, which holds the nugget", "point"),
            "jitter": Field("This share of `k(z, z)` is added to the variance, for rounding"),
        },
        build=dict,  # The process completes it, since that has the trend.
        derived=("cholesky", "whitened_trend"),
    ),
    Kind(
        "kernel",
        Kernel,
        "With warped inputs `w`, the gap `g = |w - w'| / length` is `1 / length` between two "
        "categories. The kernel is `s(w) s(w')` times the product of "
        "`offset + (1 - offset) rho(g)` over the inputs, or times `rho(|g|)` if it is radial, "
        "where `log s(w)` is the sum of `tilt w + arch w^2`.",
        {
            "family": Field("The correlation function `rho`, as `GaussianProcess` names it"),
            "radial": Field("Whether it is a function of one distance"),
            "power": Field("Of a power-exponential `rho`"),
            "categorical": Field("Which inputs are categories", listed=bool),
            "lengths": Field("For each input; infinite if it has no effect", listed=float),
            "offsets": Field("For each input", listed=float),
            "tilts": Field("For each input", listed=float),
            "arches": Field("For each input", listed=float),
            "periodic": Field(
                "Null, or the inputs whose `|w - w'|` is a chord of a circle `sqrt(12)` round",
                listed=bool,
                absent=None,
            ),
            "warp": Field("The `warp`"),
            "extrapolation_sd": Field(
                "Scales a further variance, beyond the runs in a warped input"
            ),
        },
    ),
    Kind(
        "warp",
        Warp,
        "`w = gain asinh((z - centre) / width) - shift`, or `w = z` where the width is infinite.",
        {
            **dict.fromkeys(
                ["centres", "widths", "gains", "shifts"], Field("For each input", listed=float)
            ),
            "lows": Field("Where the runs begin", listed=float),
            "highs": Field("Where they end", listed=float),
        },
    ),
    Kind(
        "basis",
        Basis,
        "Each input's orthonormal functions: `p[0] = 1`, and "
        "`scales[k] p[k+1] = (z - shifts[k]) p[k] - scales[k-1] p[k-1]`.",
        {
            "shifts": Field("Of that recurrence", "input degree"),
            "scales": Field("Likewise", "input degree"),
            "contrasts": Field("The functions of a categorical input", "input contrast level"),
            "categorical": Field("Which inputs those are", listed=bool),
            "top": Field("Each input's highest index", listed=int),
            "bounds": Field("The lower and the upper bound of each input", listed=float),
            "free_degrees": Field("Higher degrees are constant beyond the bounds", listed=int),
            "periodic": Field(
                "Null, or the inputs whose functions are instead `sqrt(2)` times `cos t`, `sin t`, "
                "`cos 2t`, ..., with `t = pi z / sqrt(3)`",
                listed=bool,
                absent=None,
            ),
        },
    ),
]
