"""The statement of a calibration."""

from typing import Any

from bayes_emul.calibration.statement.constraints import Constraint
from bayes_emul.calibration.statement.discrepancy import (
    GPDiscrepancy,
    OrthogonalGPDiscrepancy,
    ScaledGPDiscrepancy,
)
from bayes_emul.calibration.statement.experiment import Experiment
from bayes_emul.calibration.statement.function import FunctionSimulator
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.priors import Population
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.io.storage.schema import Field, Kind


def _function_name(owner: Any) -> str | None:
    function = owner.function
    return None if function is None else getattr(function, "__name__", type(function).__name__)


def _by_value(meaning: str) -> Field:
    return Field(meaning, "observation output", read_only=True)


_DISCREPANCY = {
    "kernel": Field("The correlation function's name"),
    "sd": Field("Its prior for each group of outputs, or null if `variance` has that"),
    "variance": Field("Likewise"),
    "length": Field("Its prior for each design variable and axis along which it varies"),
}

KINDS = [
    Kind(
        "calibration",
        Statement,
        "The problem, with every default written out.",
        {
            "experiments": Field("Each `experiment`, by name; a lone one's name is empty"),
            "parameters": Field("Each parameter's prior: a law, or a `population`"),
            "constraints": Field("Each `constraint`"),
            "coupling": Field('"modular" or "joint"'),
            "others": Field('The parameters that `others="uncertain"` added'),
            "joints": Field("The joint priors, by tuples of names", absent={}),
        },
    ),
    Kind(
        "experiment",
        Experiment,
        "A simulator and its measurements.",
        {
            "simulator": Field("An `emulator` or a `function`"),
            "observations": Field("The `observations`"),
            "discrepancy": Field("The discrepancy, or null"),
            "fixed": Field("The inputs that are held at a value, by name"),
            "parameters": Field("The parameters that the simulator takes"),
            "unused": Field("Columns of the field data that it does not take"),
        },
    ),
    Kind(
        "function",
        FunctionSimulator,
        "A simulator that is the user's code, which the file does not hold.",
        {
            "function": Field("The function's name", of=_function_name),
            "name": Field("Its name in summaries"),
            "arguments": Field("Its arguments"),
            "required": Field("Those with no default"),
            "takes_any": Field("Whether it takes other keywords too"),
            "vectorized": Field("Whether it takes a batch of parameters"),
        },
        build=FunctionSimulator,
    ),
    Kind(
        "observations",
        Observations,
        "Measurements, and what is known of their errors.",
        {
            "x": Field("The design variables, by name", "observation", read_only=True),
            "y": _by_value("The measurements; NaN is a gap"),
            "sd": _by_value("Their known errors, or null"),
            "cov": Field("Their errors' covariance, or null", "value other_value", read_only=True),
            "absolute_sd": Field("Whether a lognormal error's `sd` or `cov` is in `y`'s units"),
            "noise_sd": Field("The prior of a learned error for each group of outputs, or false"),
            "autocorrelation": Field("The prior of that error's correlation length, or false"),
            "error": Field("The errors' law, as `Observations` names it"),
            "trials": _by_value("Of binomial counts, or null"),
            "below": _by_value("Lower detection limits, or null"),
            "above": _by_value("Upper ones"),
            "realisations": Field("How many runs of a noisy simulator a value averages"),
            "output_groups": Field(
                "Labels shared by outputs of one unit, or null with a coordinate. A group is named "
                "after its first output",
                "output",
            ),
            "dof": Field("The degrees of freedom of Student-t errors, or null"),
            "x_sd": Field("The errors of design variables", "observation", read_only=True),
            "uncertain": Field("The priors of design variables that were not recorded"),
            "groups": Field("Labels shared by rows with the same such values", "observation"),
            "coordinate": Field("Where the outputs lie, by axis", "output"),
            "rows": Field("The rows' labels", "observation", read_only=True),
            "outputs": Field("The outputs' names, if they have any"),
            "named_x": Field("Whether the design variables came with names"),
            "flat": Field("Whether `y` came as one column"),
        },
    ),
    Kind("GPDiscrepancy", GPDiscrepancy, "`be.GPDiscrepancy`.", _DISCREPANCY),
    Kind(
        "ScaledGPDiscrepancy",
        ScaledGPDiscrepancy,
        "`be.ScaledGPDiscrepancy`.",
        _DISCREPANCY
        | {
            "shrinkage": Field(
                "The weight of the mean square, or null for half the distinct values"
            )
        },
    ),
    Kind(
        "OrthogonalGPDiscrepancy",
        OrthogonalGPDiscrepancy,
        "`be.OrthogonalGPDiscrepancy`.",
        _DISCREPANCY | {"domain": Field("The law of a design variable, if not the data's range")},
    ),
    Kind(
        "population",
        Population,
        "The normal law from which each experiment draws its value of a parameter.",
        {
            "mean": Field("The prior of its mean"),
            "sd": Field("The prior of its sd"),
            "log": Field("Whether it is the law of the logarithm"),
        },
    ),
    Kind(
        "constraint",
        Constraint,
        "A condition on the parameters.",
        {
            "text": Field("The inequality, or the call of a function"),
            "names": Field("The parameters that it may use"),
            "function": Field("The function's name, or null", of=_function_name),
        },
        build=Constraint,
    ),
]
