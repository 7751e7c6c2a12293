"""Posteriors."""

import math
from typing import Any

import numpy as np

from bayes_emul import __version__
from bayes_emul.calibration.inference.refinement import Resolution
from bayes_emul.calibration.inference.sampling import Resume
from bayes_emul.calibration.results.findings import Finding
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.io.storage.pointwise import MOST_POINTWISE_VALUES
from bayes_emul.io.storage.schema import Field, Kind
from bayes_emul.mcmc.running.chain import ChainEnd
from bayes_emul.mcmc.samplers.moves import Walkers
from bayes_emul.mcmc.samplers.proposal import Components, Proposal
from bayes_emul.mcmc.samplers.warm_up import Tuning


def _replicates(posterior: SampledPosterior) -> dict[str, np.ndarray]:
    """The replicates to store: those already computed, if computing them needs a function."""
    found = vars(posterior).get("replicates", posterior.stored_replicates)
    if not (found and posterior.calibration.calls_functions):
        return {}
    size = sum(table.size for name, table in found.items() if name.startswith("posterior"))
    kept = slice(None, None, math.ceil(size / MOST_POINTWISE_VALUES))
    by_chain = [name for name in found if name.startswith(("posterior", "log_likelihood"))]
    return (
        found | {name: found[name][:, kept] for name in by_chain} | {"draws": found["draws"][kept]}
    )


def _resume(release: str, **state: Any) -> Resume | None:
    """Another release's sampler may give the same numbers another meaning."""
    return Resume(**state) if release == __version__ else None


def _sampler_state(name: str, cls: type, fields: str) -> Kind:
    internal = dict.fromkeys(fields.split(), Field("Any release may change these"))
    return Kind(name, cls, "A part of `resume`.", internal, build=cls)


KINDS = [
    Kind(
        "posterior",
        SampledPosterior,
        "The result of a calibration. A category is drawn as its code.",
        {
            "calibration": Field("The `calibration`"),
            "draws": Field(
                "Every unknown that is not fixed, by name, in the user's units",
                "chain draw",
                attribute="sampled",
            ),
            "statistics": Field("What the sampler recorded, by name", "chain draw"),
            "seed": Field("Repeats the sampling"),
            "prior": Field("Draws of each unknown from its prior", "prior_draw", read_only=True),
            "campaign": Field("The `campaign` that made its runs, or null", absent=None),
            "findings": Field("Each `finding`"),
            "polynomials": Field(
                "Under joint coupling, each draw's `noise_variance`, and the first `sizes` of its "
                "`terms` and `coefficients`. A term's factors are coded as 256 input + index",
                "chain draw",
            ),
            "function_values": Field("By experiment, a few values by which its function is known"),
            "replicates": Field(
                "If they need a function: the numbers of some `draws`, and for experiment k its "
                "`log_likelihood_k` and replicated data, `posterior_k` and `prior_k`",
                attribute="stored_replicates",
                of=_replicates,
            ),
            "resume": Field("The `resume`, or null", discardable=True),
        },
        build=SampledPosterior,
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
    Kind(
        "resume",
        Resume,
        "Lets the chains go on exactly. Another release discards it, and warms up again.",
        {
            "release": Field("The version of bayes_emul that wrote it", of=lambda _: __version__),
            **dict.fromkeys(
                ["tunings", "ends", "summaries", "resolutions"], Field("The sampler's state")
            ),
        },
        build=_resume,
    ),
    _sampler_state("tuning", Tuning, "proposal steps repeats starts"),
    _sampler_state("proposal", Proposal, "fitted"),
    _sampler_state("components", Components, "weights centres roots"),
    _sampler_state("walkers", Walkers, "u log_likelihood"),
    _sampler_state("chain_end", ChainEnd, "state random_state sweeps"),
    _sampler_state("resolution", Resolution, "draws rank degree reach"),
]
