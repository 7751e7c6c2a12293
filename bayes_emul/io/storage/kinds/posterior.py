"""Posteriors."""

from typing import Any

from bayes_emul.calibration.calibration import Calibration
from bayes_emul.calibration.findings import Finding
from bayes_emul.calibration.posterior import Posterior
from bayes_emul.calibration.sampling import Run
from bayes_emul.calibration.statement.constraints import Constraint
from bayes_emul.calibration.statement.discrepancy import (
    GPDiscrepancy,
    OrthogonalGPDiscrepancy,
    ScaledGPDiscrepancy,
)
from bayes_emul.calibration.statement.experiment import Experiment, FunctionSimulator
from bayes_emul.calibration.statement.observations import Observations
from bayes_emul.calibration.statement.priors import Population
from bayes_emul.io.storage.schema import Field, Kind
from bayes_emul.mcmc.running.chain import ChainEnd
from bayes_emul.mcmc.running.driver import Chains
from bayes_emul.mcmc.samplers.annealing import Tuning
from bayes_emul.mcmc.samplers.proposal import Proposal


def _function_name(owner: Any) -> str | None:
    function = owner.function
    return None if function is None else getattr(function, "__name__", type(function).__name__)


def _sampler_state(name: str, cls: type, fields: str) -> Kind:
    return Kind(name, cls, "The sampler's state.", dict.fromkeys(fields.split(), Field("Internal")))


_DISCREPANCY = {
    "kernel": Field("The correlation function's name"),
    "variance": Field("Its prior, or one by output"),
    "length": Field("Its prior, or one by design variable"),
}

KINDS = [
    Kind(
        "posterior",
        Posterior,
        "The result of a calibration.",
        {
            "calibration": Field("The `calibration`"),
            "run": Field("The chains"),
            "seed": Field("Repeats the sampling"),
            "prior": Field("Draws of each unknown from its prior", "prior_draw", read_only=True),
            "findings": Field("Each `finding`"),
            "replicates": Field("Pointwise log likelihoods and replicated data, for a function"),
        },
    ),
    Kind(
        "calibration",
        Calibration,
        "The problem.",
        {
            "experiments": Field("Each `experiment`, by name; a lone one's name is empty"),
            "parameters": Field("Each parameter's prior: a law, or a `population`"),
            "constraints": Field("Each `constraint`"),
            "coupling": Field('"modular" or "joint"'),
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
        },
        build=FunctionSimulator,
    ),
    Kind(
        "observations",
        Observations,
        "Measurements, and what is known of their errors.",
        {
            "x": Field("The design variables, by name", "observation", read_only=True),
            "y": Field("The measurements; NaN is a gap", "observation output", read_only=True),
            "sd": Field("Their known errors, or null", "observation output", read_only=True),
            "cov": Field("Their errors' covariance, or null", "value other_value", read_only=True),
            "noise_sd": Field("The prior of a learned error, or whether there is one"),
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
        _DISCREPANCY | {"shrinkage": Field("The weight of the mean square")},
    ),
    Kind(
        "OrthogonalGPDiscrepancy",
        OrthogonalGPDiscrepancy,
        "`be.OrthogonalGPDiscrepancy`.",
        _DISCREPANCY | {"domain": Field("The law of each design variable")},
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
    Kind(
        "finding",
        Finding,
        "Something that the result should be read with.",
        {
            "topic": Field('Such as "convergence"', attribute="kind"),
            "subject": Field("The parameter, input or output concerned"),
            "message": Field("The fact, and what to do about it"),
            "experiment": Field("The experiment concerned"),
            "rows": Field("The positions of the observations concerned"),
            "outputs": Field("Those of the outputs"),
        },
    ),
    _sampler_state("sampling", Run, "tuning chains summaries"),
    _sampler_state("chains", Chains, "draws ends warmup"),
    _sampler_state("chain_end", ChainEnd, "state random_state sweeps"),
    _sampler_state("tuning", Tuning, "proposal steps repeats starts sweep_cost stages walkers"),
    _sampler_state("proposal", Proposal, "weights centres roots dof"),
]
