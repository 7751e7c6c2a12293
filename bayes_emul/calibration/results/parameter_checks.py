"""Findings about the parameters: against their priors, in combination, and in separate modes."""

from collections.abc import Iterator

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values
from bayes_emul.calibration.results.findings import Finding
from bayes_emul.calibration.results.geometry import combinations, separate_modes
from bayes_emul.data.columns import shortened
from bayes_emul.data.laws import Categorical, Distribution

_BEYOND = 2.0
"""How many standard errors past a bound the data must want a parameter before that is said."""
_LISTED = 6


def parameter_findings(
    model: Model, posterior: Values, prior: Values, scores: Floats
) -> Iterator[Finding]:
    """Check the parameters, given posterior and prior draws, and the former's normal `scores`."""
    draws, before = (model.unknowns.elements(each, ("parameter",)) for each in (posterior, prior))
    smooth = {
        name: own
        for name, own in draws.items()
        if np.ptp(own) > 0 and not (name in model.laws and model.laws[name].discrete)
    }
    modes = separate_modes(smooth)
    if len(modes) > 1:
        yield _about_modes(smooth, modes)
    heaviest = {name: own[modes[0]] for name, own in smooth.items()}
    tied = combinations(heaviest, before)
    for found in tied:
        yield Finding(
            "combination",
            ", ".join(found.names),
            f"The data fix {found.text} (at {found.mean:.4g}, with sd {found.sd:.2g}), but hardly "
            "its parameters one by one, whose intervals come mostly from the priors. Fix one of "
            "them, or measure something that tells them apart.",
        )
    for finding in _against_priors(model, posterior, prior, scores):
        if finding.kind != "uninformed" or not any(finding.subject in each.names for each in tied):
            yield finding


def _about_modes(draws: dict[str, Floats], modes: list[np.ndarray]) -> Finding:
    within = {name: np.mean([own[mode].std() for mode in modes]) for name, own in draws.items()}
    names = [name for name, own in draws.items() if own.std() > 1.5 * within[name]] or list(draws)
    total = sum(map(len, modes))
    listed = [
        f"{len(mode) / total:.0%} near "
        + ", ".join(f"{n} = {np.median(draws[n][mode]):.3g}" for n in names[:4])
        for mode in modes
    ]
    more = f"; and {len(modes) - _LISTED} more" * (len(modes) > _LISTED)
    return Finding(
        "modes",
        shortened(names, _LISTED),
        f"The posterior has {len(modes)} separate modes: {'; '.join(listed[:_LISTED])}{more}. Its "
        "mean may lie between them, so read them one by one. If a parameter is an angle, give it "
        "the prior Periodic(low, high).",
    )


def _against_priors(
    model: Model, posterior: Values, prior: Values, scores: Floats
) -> Iterator[Finding]:
    """Parameters that press on their priors, or that the data left as they were."""
    for unknown in model.unknowns.reported:
        name, law = unknown.name, unknown.laws[0]
        if (
            unknown.role not in ("parameter", "population")
            or unknown.fixed
            or unknown.dim
            or name in model.statement.others
        ):
            continue
        # A population's sd near zero only says that the experiments agree.
        may_vanish = unknown.role == "population" and name.endswith("_sd")
        is_joint = any(name in names for names in model.statement.joints)
        bound = None if law.period or is_joint else _pressed_bound(law, posterior[name], may_vanish)
        if bound is not None and (
            law.discrete or unknown.role == "population" or _pull(model, name, scores) > _BEYOND
        ):
            side = "lower" if bound == law.support[0] else "upper"
            yield Finding(
                "bound",
                name,
                f"The posterior of {name!r} is piled on its prior's {side} bound, {bound:g}. "
                "The data may want a value beyond it: widen the prior (and the runs), or look "
                "for a discrepancy.",
            )
        elif not may_vanish and _in_far_tail(law, posterior[name]):
            yield Finding(
                "prior_conflict",
                name,
                f"The posterior of {name!r} lies far out in the tail of its prior, "
                f"{law.describe()}. Check the prior and the units.",
            )
        if _alike(posterior[name], prior[name]):
            yield Finding(
                "uninformed",
                name,
                f"The data say little about {name!r}: its posterior is much the same as its "
                "prior. Measure something that depends on it, or report it as undetermined.",
            )


def _pressed_bound(law: Distribution, draws: Floats, may_vanish: bool) -> float | None:
    """A bound at which the posterior is at its densest, and well above the prior."""
    if isinstance(law, Categorical):
        return None
    quantiles = None if law.discrete else law.cdf(draws)
    for upper, bound in enumerate(law.support):
        if not np.isfinite(bound) or (may_vanish and not upper):
            continue
        if quantiles is None:
            if len(law.nodes()[0]) > 3 and np.mean(draws == bound) > 0.9:
                return bound
            continue
        depths, gaps = 1 - quantiles if upper else quantiles, np.abs(draws - bound)
        # Of draws that are flat up to the bound, 0.095 lie in the nearest tenth of their reach.
        if np.median(depths) < 0.25 and np.mean(gaps <= 0.1 * np.quantile(gaps, 0.95)) > 0.125:
            return bound
    return None


def _in_far_tail(law: Distribution, draws: Floats) -> bool:
    low, high = law.ppf([0.001, 0.999])
    first, last = law.support
    middle = np.median(draws)
    return bool((middle < low and np.isinf(first)) or (middle > high and np.isinf(last)))


def _alike(posterior: Floats, prior: Floats) -> bool:
    """Whether less than a tenth of the probability has moved between the prior's deciles."""
    if len(prior) < 100 or np.ptp(prior) == 0:
        return False
    marks = np.quantile(prior, np.linspace(0.1, 0.9, 9))
    shares = [
        np.bincount(np.searchsorted(marks, d), minlength=10) / len(d) for d in (posterior, prior)
    ]
    return bool(np.abs(shares[0] - shares[1]).sum() / 2 < 0.1)


def _pull(model: Model, name: str, scores: Floats) -> float:
    """How far from its draws the likelihood alone would put a parameter, in standard errors."""
    j, u = model.unknowns.places[name].start, scores[:: 1 + len(scores) // 12]
    steps = np.tile(0.01 * scores[:, : model.shared].std(axis=0) + 1e-12, (len(u), 1))
    slopes, information = model.curvature(u, steps)
    # The other unknowns keep their priors, and are free to follow it.
    precision = (
        information
        + np.diag(np.arange(model.shared) != j)
        + 1e-12 * information * np.eye(model.shared)
    )
    inverse = np.linalg.pinv(precision, hermitian=True)
    pulls = slopes - u[:, : model.shared] * (np.arange(model.shared) != j)
    return abs(
        float(np.nanmedian(np.sum(inverse[:, j] * pulls, axis=1) / np.sqrt(inverse[:, j, j])))
    )
