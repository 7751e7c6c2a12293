"""The process for many runs."""

from bayes_emul.emulators.members.vecchia import Trend, Vecchia
from bayes_emul.io.storage.kinds.members import TERMS
from bayes_emul.io.storage.schema import Field, Kind

KINDS = [
    Kind(
        "vecchia",
        Vecchia,
        "A `trend`, plus the kriging of its residuals `r` at the nearest runs, whose correlation "
        "matrix with `ratios` on the diagonal is `A`. The variance is the kriging's times "
        "`gain (r' A^-1 r / neighbours + floor)`.",
        {
            "trend": Field("The `trend`"),
            "family": Field("The radial correlation function, as `GaussianProcess` names it"),
            "rates": Field("Multiply the trend's coordinates, for all distances", listed=float),
            "points": Field("The standardised runs", "point input"),
            "residuals": Field("The runs less the trend", "point"),
            "ratios": Field("What each run's noise adds to the diagonal", "point"),
            "neighbours": Field("How many runs a prediction uses"),
            "gain": Field("See above"),
            "floor": Field("See above"),
            "error_length": Field("Of the errors' squared-exponential correlation"),
            "nugget": Field("The variance of a run about the function"),
        },
    ),
    Kind(
        "trend",
        Trend,
        "A polynomial plus `k(z, centres) @ weights`. Its coordinates are the warped inputs over "
        "their finite lengths. Before that division, a category becomes one for each level, 0 or "
        "`1 / sqrt(2)`, and a periodic input a point on its circle.",
        {
            "basis": Field("The `basis`"),
            "terms": TERMS,
            "coefficients": Field("Of the terms", "term"),
            "kernel": Field("The `kernel`, `k`"),
            "centres": Field("Some of the standardised runs", "centre input"),
            "weights": Field("For each centre", "centre"),
        },
    ),
]
