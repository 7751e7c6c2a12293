"""From finished chains to a posterior with its findings."""

import numpy as np

from bayes_emul._numerics.arrays import read_only
from bayes_emul.calibration.inference.joint import POLYNOMIAL
from bayes_emul.calibration.inference.sampling import Run, continue_run, start_run
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.results.field_checks import field_findings
from bayes_emul.calibration.results.findings import convergence_findings
from bayes_emul.calibration.results.fingerprints import function_values
from bayes_emul.calibration.results.parameter_checks import parameter_findings
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.mcmc.running.execution import Execution, single_threaded_blas
from bayes_emul.mcmc.samplers.target import log_prior

_PRIOR_DRAWS = 4000


def draw_posterior(
    model: Model, execution: Execution, chains: int, draws: int | None
) -> SampledPosterior:
    """Sample the exact `model`, without raising the findings as warnings."""
    return _assemble(model, start_run(model, execution, chains, draws), execution, None)


def extend_posterior(
    earlier: SampledPosterior, execution: Execution, draws: int
) -> SampledPosterior:
    """Continue the `earlier` posterior for `draws` more in each chain."""
    model, (chains, done) = earlier.exact_model, earlier.shape
    if earlier.resume is None:
        run = start_run(model, execution.child(7, done), chains, draws)
    else:
        run = continue_run(model, earlier.resume, execution, draws)
    return _assemble(model, run, execution, earlier)


def _assemble(
    model: Model, run: Run, execution: Execution, earlier: SampledPosterior | None
) -> SampledPosterior:
    record, values = run.record, run.values
    shape, scores = record["u"].shape[:2], record["u"].reshape(-1, model.size)
    parts = {
        "sampled": {
            n: values[n].reshape(*shape, *values[n].shape[1:]) for n in model.unknowns.places
        },
        "statistics": {key: record[key] for key in ("acceptance_rate", "n_terms") if key in record}
        | {"lp": record["log_likelihood"] + log_prior(scores).reshape(shape)},
        "polynomials": {
            k.removeprefix(POLYNOMIAL): v for k, v in record.items() if k.startswith(POLYNOMIAL)
        },
    }
    if earlier is not None:
        parts = {
            part: {
                k: np.concatenate([getattr(earlier, part)[k], v], axis=1)
                for k, v in own.items()
                if k in getattr(earlier, part)
            }
            for part, own in parts.items()
        }
    prior = model.prior_values(_PRIOR_DRAWS, execution.child(2).rng())
    posterior = SampledPosterior(
        model.statement,
        parts["sampled"],
        parts["statistics"],
        execution.recorded_seed,
        {unknown.name: read_only(prior[unknown.name]) for unknown in model.unknowns.reported},
        polynomials=parts["polynomials"],
        resume=run.resume,
    )
    vars(posterior).update(exact_model=model, model=run.model)
    with single_threaded_blas(), np.errstate(all="ignore"):
        findings = convergence_findings(posterior.convergence, run.error)
        findings += parameter_findings(run.model, posterior.values, prior, scores)
        findings += field_findings(run.model, posterior.values, prior, execution.child(8).rng())
        return posterior.annotated(
            findings=tuple(findings), function_values=function_values(posterior)
        )
