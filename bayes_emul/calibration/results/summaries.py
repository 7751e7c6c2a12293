"""A posterior as a table, as text and as HTML."""

import html

import numpy as np
import pandas as pd

from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.data.laws import Categorical
from bayes_emul.emulators.results.prediction import interval_levels

NOTES = {
    "bound": "piled on a bound",
    "prior_conflict": "in the prior's tail",
    "uninformed": "not informed",
    "posterior_outside": "outside the runs",
    "combination": "fixed only in combination",
    "modes": "several modes",
}
"""How a finding about a parameter is marked in tables and plots."""
_MOST_SHOWN_INPUTS = 12


def summary_table(posterior: SampledPosterior, probability: float) -> pd.DataFrame:
    """Columns mean, sd, lower, upper, r_hat, ess_bulk, ess_tail and note.

    A categorical parameter has a row per level, whose mean is that level's probability.
    """
    model, levels, rows = posterior.exact_model, interval_levels(probability), {}
    for name, draws in model.unknowns.elements(posterior.values).items():
        shared = {**posterior.convergence.loc[name], "note": note_on(posterior, name)}
        law, parts = posterior.calibration.parameters.get(name), {name: draws}
        if isinstance(law, Categorical):
            parts = {f"{name}[{level}]": 1.0 * (draws == k) for k, level in enumerate(law.levels)}
        for label, part in parts.items():
            lower, upper = np.quantile(part, levels, method="inverted_cdf")
            rows[label] = {
                "mean": part.mean(),
                "sd": part.std(),
                "lower": lower,
                "upper": upper,
            } | shared
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")


def note_on(posterior: SampledPosterior, name: str) -> str:
    """The findings about a parameter, in a few words."""
    kinds = (
        finding.kind
        for finding in posterior.findings
        if name in (finding.subject, *finding.subject.split(", "))
    )
    return ", ".join(dict.fromkeys(NOTES[kind] for kind in kinds if kind in NOTES))


def as_text(posterior: SampledPosterior) -> str:
    """The summary for a terminal."""
    title, *facts = _facts(posterior)
    lines = [title, *(f"  {fact}" for fact in facts), "", _shown(posterior).to_string()]
    return "\n".join([*lines, *(f"Warning: {note}" for note in posterior.warnings)])


def as_html(posterior: SampledPosterior) -> str:
    """The summary for a notebook."""
    title, *facts = map(html.escape, _facts(posterior))
    notes = "".join(f"<p><b>Warning:</b> {html.escape(note)}</p>" for note in posterior.warnings)
    items = "".join(f"<li>{fact}</li>" for fact in facts)
    return f"<div><p><b>{title}</b></p>{notes}{_shown(posterior).to_html()}<ul>{items}</ul></div>"


def _facts(posterior: SampledPosterior) -> list[str]:
    (chains, draws), verdict = posterior.shape, "" if posterior.converged else "NOT "
    title = f"Posterior from {chains} chains of {draws:,} draws, seed {posterior.seed}"
    runs = [repr(posterior.campaign)] if posterior.campaign else []
    return [f"{title}: {verdict}converged", *runs, *posterior.calibration.describe()]


def _shown(posterior: SampledPosterior) -> pd.DataFrame:
    """The table as text, with enough digits to tell each interval's ends apart."""
    table = summary_table(posterior, 0.9)
    inputs = [u for u in posterior.exact_model.unknowns.reported if u.role == "input"]
    if sum(unknown.size for unknown in inputs) > _MOST_SHOWN_INPUTS:
        table = table.drop([f"{u.name}[{label}]" for u in inputs for label in u.labels])
    with np.errstate(all="ignore"):
        digits = np.nan_to_num(np.log10(table["mean"].abs() / table["sd"]), posinf=0.0)
    places = np.clip(digits + 3, 3, 12).astype(int)
    shown = {
        heading: [f"{value:.{n}g}" for value, n in zip(table[column], places, strict=True)]
        for heading, column in {"mean": "mean", "5%": "lower", "95%": "upper"}.items()
    }
    shown["sd"] = [f"{value:.3g}" for value in table["sd"]]
    shown["r_hat"] = [f"{value:.3f}" for value in table["r_hat"]]
    shown["ess_bulk"] = [f"{value:.0f}" for value in table["ess_bulk"]]
    if table["note"].any():
        shown["note"] = list(table["note"])
    return pd.DataFrame(shown, index=list(table.index))
