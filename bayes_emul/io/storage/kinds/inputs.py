"""Inputs and laws."""

from typing import Any

from bayes_emul.data.derived import Derived
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws.copulas import Copula, MixtureCopula
from bayes_emul.data.laws.joint import Combinations, Dirichlet
from bayes_emul.data.laws.kinds import Categorical, Finite, Named, Periodic, Tabulated
from bayes_emul.data.laws.recurrences import standardisation
from bayes_emul.data.times import TimeScale
from bayes_emul.io.storage.schema import Field, Kind


def _standardisations(inputs: InputSpace) -> list[Any]:
    forms = map(standardisation, inputs.laws)
    return [None if form.to_normal else [form.centre, form.width] for form in forms]


_COPULA = {
    "margins": Field("The law of each input alone"),
    "weights": Field("Of the Gaussians", listed=float),
    "means": Field("Likewise", "gaussian input"),
    "covariances": Field("Likewise", "gaussian input other"),
    "total": Field("If it is not null, each row is then scaled to add up to it"),
}

KINDS = [
    Kind(
        "inputs",
        InputSpace,
        "A simulator's inputs, in order. Categories are coded 0, 1, ... and times as seconds.",
        {
            "names": Field("Their names"),
            "laws": Field("The law of each"),
            "standardisation": Field(
                "For each, `[c, w]` if `z = (x - c) / w`, or null if `z` is the standard normal "
                "quantile of its law's distribution function",
                of=_standardisations,
            ),
            "lows": Field("Where the region that the runs cover begins", listed=float),
            "highs": Field("Where it ends", listed=float),
            "distinct": Field("How many values each takes in the runs", listed=int),
            "stated": Field("Whether the user gave its law", attribute="declared", listed=bool),
            "times": Field("The `time_scale` of each input that is a time, by name", absent={}),
            "joints": Field(
                "Laws that stand in for `laws` in draws and averages, by their tuples of names",
                absent={},
            ),
            "columns": Field("All the columns of the runs, even those left out", absent=()),
            "derived": Field("The `derived_column`s among those", absent=()),
        },
    ),
    Kind(
        "derived_column",
        Derived,
        "A column that follows from the inputs: the weighted sum of it and them is `total`.",
        {
            "names": Field("The column, then those inputs"),
            "logged": Field("Which enter as logarithms", listed=bool),
            "weights": Field("For each", listed=float),
            "total": Field("Their weighted sum"),
            "tolerance": Field("By how much a new point may miss it"),
        },
    ),
    Kind(
        "time_scale",
        TimeScale,
        "How times are coded as seconds.",
        {
            "dates": Field("True for seconds since the start of 1970, false for a duration"),
            "zone": Field("The time zone in which dates are shown, or null"),
        },
    ),
    Kind(
        "scipy_law",
        Named,
        "A law of `scipy.stats`.",
        {
            "family": Field("Its name there"),
            "shapes": Field("Its shape arguments"),
            "loc": Field("Its `loc`"),
            "scale": Field("Its `scale`"),
        },
    ),
    Kind(
        "periodic_law",
        Periodic,
        "A uniform law whose ends are the same point. Values are wrapped into it.",
        {"low": Field("Its lower end"), "high": Field("Its upper end")},
    ),
    Kind(
        "tabulated_law",
        Tabulated,
        "A continuous law, by monotone cubic (PCHIP) interpolation between quantiles.",
        {
            "scores": Field("Rising standard normal quantiles", "knot"),
            "values": Field("The law's quantiles at the same probabilities", "knot"),
            "low": Field("The least possible value"),
            "high": Field("The greatest"),
            "label": Field("Its description in summaries"),
        },
    ),
    Kind(
        "finite_law",
        Finite,
        "A law on a few numbers.",
        {
            "values": Field("The numbers, rising", listed=float),
            "probabilities": Field("Their probabilities", listed=float),
        },
    ),
    Kind(
        "categorical_law",
        Categorical,
        "A law on unordered levels.",
        {
            "levels": Field("The levels, in the order of their codes"),
            "probabilities": Field("Their probabilities"),
        },
    ),
    Kind("gaussian_copula", Copula, "A `mixture_copula` of one standardised Gaussian.", _COPULA),
    Kind(
        "mixture_copula",
        MixtureCopula,
        "A joint law. Each value is its margin's quantile at the rank of one coordinate of a "
        "vector that follows a mixture of Gaussians.",
        _COPULA,
    ),
    Kind(
        "dirichlet_law",
        Dirichlet,
        "A joint law of parts of a whole.",
        {"concentrations": Field("One for each part", listed=float), "total": Field("The whole")},
    ),
    Kind(
        "combinations_law",
        Combinations,
        "A joint law on a few rows of values.",
        {
            "rows": Field("The rows", "combination input"),
            "probabilities": Field("Their probabilities", "combination"),
        },
    ),
]
