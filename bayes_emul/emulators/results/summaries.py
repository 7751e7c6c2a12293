"""Tables and text that describe a fitted emulator."""

import html
from collections.abc import Sequence
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats, Terms
from bayes_emul.data.columns import shortened
from bayes_emul.data.errors import DataError
from bayes_emul.data.outputs import OutputSpace, divide
from bayes_emul.emulators.members.surrogate import MOST_PROBE_RHAT, Surrogate
from bayes_emul.emulators.methods.latents import MOST_COMPONENTS
from bayes_emul.emulators.results.choices import describe_choices
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.mcmc.running import diagnostics

_FEWEST_EFFECTIVE = 30
_REMEDY = (
    "The intervals may be too narrow or change with the seed. Raise the method's warmup and "
    "draws, and check the emulator with validate()."
)
_NOTABLE_TRUNCATION = 0.02
_LISTED = 8


def convergence_warnings(emulator: FittedEmulator) -> tuple[str, ...]:
    """One message for all latent outputs whose typical probe fails the check."""
    several = len(emulator.surrogates) > 1
    probes = {
        f"{name.replace('_', ' ')}{f' of {latent}' if several else ''}": draws
        for latent, surrogate in _by_name(emulator).items()
        for name, draws in surrogate.probes.items()
    }
    table = diagnostics.convergence_table(probes, typical=True)
    return diagnostics.convergence_notes(
        table, _REMEDY, most_rhat=MOST_PROBE_RHAT, fewest_effective=_FEWEST_EFFECTIVE
    )


def model_warnings(emulator: FittedEmulator) -> tuple[str, ...]:
    """The methods' own notes, each once, with the latent outputs that it concerns."""
    concerned: dict[str, list[str]] = {}
    for latent, surrogate in _by_name(emulator).items():
        for note in surrogate.notes:
            concerned.setdefault(note, []).append(latent)
    if len(emulator.surrogates) == 1:
        return (*emulator.notes, *concerned)
    notes = [f"For {_listed(names)}: {note}" for note, names in concerned.items()]
    return (*emulator.notes, *notes, *_truncation_notes(emulator.outputs))


def _truncation_notes(outputs: OutputSpace) -> list[str]:
    count = len(outputs.loadings)
    share = divide(outputs.truncation_variance, outputs.scales**2)[~outputs.constant]
    if count != MOST_COMPONENTS or share.mean() < _NOTABLE_TRUNCATION:
        return []
    return [
        f"{count} principal components leave {share.mean():.0%} of a new run's variance "
        f"unexplained. The intervals allow for that; components={2 * count} may narrow them."
    ]


def summary_table(emulator: FittedEmulator) -> pd.DataFrame:
    """A row per latent output, in the outputs' units (on the modelled scale under a transform)."""
    rows = {}
    scales = emulator.outputs.latent_scales
    for k, (latent, surrogate) in enumerate(_by_name(emulator).items()):
        scale = scales[k]
        row = {"sd": scale, "noise_sd": scale * np.sqrt(surrogate.nugget)}
        if (errors := surrogate.held_out_errors) is not None and np.isfinite(errors).any():
            errors = _errors_as_returned(emulator, k, errors)
            row["held_out_rmse"] = scale * np.sqrt(np.nanmean(np.square(errors)))
        if "n_terms" in surrogate.draws and "AdaptiveChaos" in _labels(emulator, surrogate):
            row["n_terms"] = surrogate.draws["n_terms"].mean()
        if surrogate.probes:
            table = diagnostics.convergence_table(surrogate.probes, typical=True)
            row |= {"r_hat": table["r_hat"].max(), "ess_bulk": table["ess_bulk"].min()}
        rows[latent] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("output")


def _errors_as_returned(emulator: FittedEmulator, latent: int, errors: Floats) -> Floats:
    """Held-out errors without the wild runs, and with predictions held within their limits."""
    outputs = emulator.outputs
    column = int(np.argmax(outputs.loadings[latent] != 0))
    if not outputs.reduced and (mapping := outputs.mapping.select([column])).limited.any():
        values, scale = mapping.forward(emulator.y[:, [column]]), outputs.scales[column]
        predicted = mapping.forward(mapping.backward(values - scale * errors[:, None]))
        errors = (values - predicted)[:, 0] / scale
    return errors if emulator.wild is None else errors[~emulator.wild[:, column]]


def weight_table(emulator: FittedEmulator) -> pd.DataFrame:
    """A row per latent output, and a column per kind of member."""
    rows = {}
    for latent, surrogate in _by_name(emulator).items():
        labels = _labels(emulator, surrogate)
        rows[latent] = pd.Series(surrogate.weights).groupby(list(labels), sort=False).sum()
    return pd.DataFrame(rows).T.fillna(0.0).rename_axis("output")


def term_count_table(emulator: FittedEmulator) -> pd.DataFrame:
    """Posterior probabilities: a row per number of terms, a column per latent output."""
    columns = {
        latent: pd.Series(surrogate.draws["n_terms"].ravel().astype(int)).value_counts(True)
        for latent, surrogate in _by_name(emulator).items()
        if "n_terms" in surrogate.draws
    }
    if not columns:
        raise DataError("This fit did not sample its terms. Use method=AdaptiveChaos().")
    return pd.DataFrame(columns).fillna(0.0).sort_index().rename_axis("n_terms")


def terms_table(emulator: FittedEmulator) -> pd.DataFrame:
    """A row per term, the most probable first; with several outputs, for each latent one."""
    tables = {}
    scales = emulator.outputs.latent_scales
    for (latent, surrogate), scale in zip(_by_name(emulator).items(), scales, strict=True):
        if (polynomial := _polynomial_draws(surrogate, emulator.seed)) is not None:
            tables[latent] = _terms(*polynomial, scale, emulator.inputs.names)
    if not tables:
        raise DataError("This fit has no polynomial member. Use method=AdaptiveChaos().")
    return pd.concat(tables, names=["output"]) if emulator.outputs.size > 1 else tables[latent]


def as_text(emulator: FittedEmulator, warnings: Sequence[str]) -> str:
    """The summary for a terminal."""
    title, *facts = _facts(emulator)
    lines = [title, *(f"  {fact}" for fact in facts)]
    if emulator.surrogates:
        lines += ["", summary_table(emulator).rename_axis(None).to_string(float_format=_short)]
    return "\n".join([*lines, *(f"Warning: {note}" for note in warnings)])


def as_html(emulator: FittedEmulator, warnings: Sequence[str]) -> str:
    """The summary for a notebook."""
    title, *facts = map(html.escape, _facts(emulator))
    items = "".join(f"<li>{fact}</li>" for fact in facts)
    table = summary_table(emulator).to_html(float_format=_short) if emulator.surrogates else ""
    notes = "".join(f"<p><b>Warning:</b> {html.escape(note)}</p>" for note in warnings)
    return f"<div><p><b>{title}</b></p>{notes}<ul>{items}</ul>{table}</div>"


def describe_method(method: Any) -> str:
    """The method's name, with the settings that are not its defaults."""
    changed = [
        f"{setting.name}={getattr(method, setting.name)!r}"
        for setting in (fields(method) if is_dataclass(method) else ())
        if repr(getattr(method, setting.name)) != repr(_default(setting))
    ]
    return f"{type(method).__name__}({', '.join(changed)})"


def _default(setting: Any) -> Any:
    return setting.default if setting.default_factory is MISSING else setting.default_factory()


def _facts(emulator: FittedEmulator) -> list[str]:
    outputs = emulator.outputs
    kind = "a noisy" if emulator.stochastic else "a"
    facts = [
        f"Emulator of {_listed([emulator.label(name) for name in outputs.names])}, "
        f"from {len(emulator.x):,} rows of {kind} simulator",
        f"Inputs: {_listed([emulator.label(name) for name in emulator.inputs.names])}",
        f"Method: {describe_method(emulator.method)}, seed {emulator.seed}"
        + (", on the log scale" if emulator.options.transform == "log" else ""),
        *describe_choices(emulator),
    ]
    if (weights := weight_table(emulator).mean()).size > 1:
        facts.append("Weights: " + ", ".join(f"{name} {w:.2f}" for name, w in weights.items()))
    if outputs.reduced:
        error = np.sqrt(outputs.truncation_variance.mean())
        facts.append(f"{len(outputs.loadings)} principal components; truncation error {error:.3g}")
    if outputs.constant.any():
        facts.append(f"Constant: {_listed(np.array(outputs.names)[outputs.constant].tolist())}")
    return [*facts, *emulator.remarks]


def _polynomial_draws(surrogate: Surrogate, seed: int) -> tuple[Terms, Floats] | None:
    """Coefficient draws of the polynomial member with the most weight."""
    for m in np.argsort(-surrogate.weights):
        drawn = surrogate.members[m].coefficient_draws(1_000, np.random.default_rng(seed))
        if drawn is not None:
            return drawn
    return None


def _terms(terms: Terms, draws: Floats, scale: float, names: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "inclusion": np.mean(draws != 0, axis=0),
            "coefficient": scale * draws.mean(axis=0),
            "coefficient_sd": scale * draws.std(axis=0),
            "degree": terms.sum(axis=1, dtype=int),
        },
        index=pd.Index([_term_name(term, names) for term in terms], name="term"),
    )
    order = np.lexsort([-table["coefficient"].abs(), -table["inclusion"]])
    return table.iloc[order].query("degree > 0 and inclusion > 0")


def _term_name(term: Terms, names: tuple[str, ...]) -> str:
    """As in `a * b^2`, for the product of a's first and b's second orthonormal polynomial."""
    return " * ".join(names[j] + (f"^{term[j]}" if term[j] > 1 else "") for j in term.nonzero()[0])


def _labels(emulator: FittedEmulator, surrogate: Surrogate) -> tuple[str, ...]:
    return surrogate.labels or (type(emulator.method).__name__,) * len(surrogate.members)


def _by_name(emulator: FittedEmulator) -> dict[str, Surrogate]:
    return dict(zip(emulator.outputs.latent_names, emulator.surrogates, strict=True))


def _listed(names: list[str]) -> str:
    return shortened(names, _LISTED)


def _short(value: float) -> str:
    return f"{value:.4g}"
