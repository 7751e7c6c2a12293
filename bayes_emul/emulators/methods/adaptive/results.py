"""From the chains' records to a `Surrogate`."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.basis.pool import pool_size, to_dense
from bayes_emul.data.dependence import among_runs
from bayes_emul.data.inputs import InputSpace
from bayes_emul.emulators.members.ensemble import Ensemble
from bayes_emul.emulators.members.surrogate import Surrogate
from bayes_emul.emulators.methods.adaptive.between_levels import widen_between_levels
from bayes_emul.emulators.methods.adaptive.prior_draws import draw_basis_set, draw_noise_variances
from bayes_emul.emulators.methods.adaptive.sampler import JumpSampler
from bayes_emul.mcmc.running.chain import Record

_PROBE_POINTS = 40
_PRIOR_DRAWS = (20, 200)
_CALLED_FOR, _SPARE_DEGREES = 0.5, 3
_HARMLESS_ROUNDING = 1e-4
"""In sds of the nugget. Even with a million runs, a coefficient's own sd is ten times this."""


def summarise(
    sampler: JumpSampler, inputs: InputSpace, record: Record, rng: np.random.Generator
) -> Surrogate:
    """The posterior of the (chain, draw, ...) arrays in `record`, with what is reported on it."""
    sampled = to_ensemble(sampler, record)
    ensemble = _bound_rare_degrees(
        widen_between_levels(sampled, inputs, sampler.z, rng), inputs, sampler.z
    )
    n_terms, shape = record["sizes"] - 1, record["sizes"].shape
    sd_per_scale = (1 - 2 / ensemble.noise_dof) ** -0.5
    # A short run, such as a fold, would otherwise spend much of its time on the prior.
    model, prior_count = sampler.model, int(np.clip(n_terms.size // 5, *_PRIOR_DRAWS))
    prior_terms = [
        len(draw_basis_set(model, sampler.max_terms, rng).terms) for _ in range(prior_count)
    ]
    prior_noise = np.full(prior_count, sampler.noise_variance)
    if not model.noise_fixed:
        prior_noise = draw_noise_variances(model, prior_count, rng)
    draws = {
        "noise_sd": sd_per_scale * np.sqrt(record["noise_variance"]),
        "n_terms": n_terms,
        "sample_stats/acceptance_rate": record["acceptance_rate"],
        "prior/noise_sd": sd_per_scale * np.sqrt(prior_noise)[None],
        "prior/n_terms": np.array([prior_terms]),
    }
    points = probe_points(sampler, _PROBE_POINTS, rng)
    return Surrogate(
        (_in_single_precision(ensemble),),
        np.ones(1),
        labels=("AdaptiveChaos",),
        draws=draws,
        probes={"predictions": sampled.evaluate(points).reshape(*shape, -1)},
        details={"max_terms": sampler.max_terms, "probe_points": points},
        notes=_cap_notes(sampler, n_terms),
    )


def to_ensemble(sampler: JumpSampler, record: Record) -> Ensemble:
    """The draws, chain by chain, over the union of their terms. The constant comes first."""
    sizes = record["sizes"]
    used = np.arange(record["terms"].shape[-2]) < sizes[..., None]
    codes = np.sort(record["terms"][used], axis=1)
    _, first, positions = np.unique(sampler.hashes(codes), return_index=True, return_inverse=True)
    return Ensemble(
        basis=sampler.basis,
        terms=to_dense(codes[first], len(sampler.basis.top)),
        pointers=np.concatenate([[0], np.cumsum(sizes)]),
        positions=positions,
        values=record["coefficients"][used],
        centre=np.bincount(positions, record["means"][used]) / sizes.size,
        nuggets=record["noise_variance"].ravel(),
        noise_dof=float(sampler.model.noise_dof),
    )


def _bound_rare_degrees(ensemble: Ensemble, inputs: InputSpace, z: Floats) -> Ensemble:
    """Stop the degrees that the runs do not call for from growing beyond the laws' bounds.

    Otherwise one tiny term of degree 30, in one draw of a thousand, would decide the mean there.
    """
    inclusion = np.bincount(ensemble.positions) / len(ensemble.nuggets)
    called_for = ensemble.terms[inclusion > _CALLED_FOR].max(axis=0).astype(np.int64)
    lows, highs = inputs.standardise(np.array([law.support for law in inputs.laws]).T)
    bounds = np.array([np.minimum(lows, z.min(axis=0)), np.maximum(highs, z.max(axis=0))])
    basis = replace(ensemble.basis, bounds=bounds, free_degrees=called_for + _SPARE_DEGREES)
    return replace(ensemble, basis=basis)


def _in_single_precision(ensemble: Ensemble) -> Ensemble:
    """Drop the digits of the draws that mean nothing, which are half of a saved file."""
    rounded = ensemble.values.astype(np.float32).astype(np.float64)
    error = np.abs(rounded - ensemble.values).max()
    harmless = error <= _HARMLESS_ROUNDING * np.sqrt(ensemble.nuggets.min())
    return replace(ensemble, values=rounded) if harmless else ensemble


def probe_points(sampler: JumpSampler, count: int, rng: np.random.Generator) -> Floats:
    """New points among the runs. At the runs themselves, all chains agree."""
    points = np.empty((count, sampler.z.shape[1]))
    for j, column in enumerate(sampler.z.T):
        method: Any = "nearest" if sampler.basis.categorical[j] else "linear"
        points[:, j] = np.quantile(column, rng.random(count), method=method)
    return among_runs(sampler.z, points, rng)


def _cap_notes(sampler: JumpSampler, n_terms: np.ndarray) -> tuple[str, ...]:
    cap = sampler.max_terms
    share = float(np.mean(n_terms == cap))
    if share < 0.05 or cap >= pool_size(sampler.model.pool):
        return ()
    return (
        f"{share:.0%} of the draws have max_terms = {cap} terms, so the cap limits the fit. "
        f"Try AdaptiveChaos(max_terms={2 * cap}), which takes longer.",
    )
