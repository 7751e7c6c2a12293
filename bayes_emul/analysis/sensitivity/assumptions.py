"""What an integral over the inputs assumes, and whether the runs bear that out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.columns import shortened
from bayes_emul.data.errors import DataError, ExtrapolationWarning, ModelWarning, warn
from bayes_emul.data.inputs import InputSpace
from bayes_emul.data.laws import named_in
from bayes_emul.data.outputs import divide
from bayes_emul.emulators.results.fitted import FittedEmulator

_NOTABLE_CORRELATION = 0.3
_FALSE_ALARM_RATE = 0.002
_NOTABLE_MASS = 0.1
_NOTABLE_SHARE = 0.02
_MOST_ROWS = 5_000
_LISTED = 8


def state_assumptions(
    table: pd.DataFrame, emulator: FittedEmulator, columns: list[int], cautions: Sequence[str] = ()
) -> pd.DataFrame:
    """Label `table` with what it assumes, in `attrs["notes"]`, and warn where the runs disagree."""
    correlated, uncovered = [*cautions, *_correlation_notes(emulator)], _coverage_notes(emulator)
    for note in correlated:
        warn(note, ModelWarning)
    for note in uncovered:
        warn(note, ExtrapolationWarning)
    table.columns.name = f"{'' if emulator.inputs.dependent else 'in'}dependent inputs"
    unexplained = _unexplained_notes(emulator, columns)
    table.attrs["notes"] = (_laws_note(emulator), *correlated, *uncovered, *unexplained)
    return table


def unexplained_variance(emulator: FittedEmulator) -> Floats:
    """(outputs,) the nuggets and truncation error, on the modelled scale; 0 where unknown."""
    return np.nan_to_num(emulator.source(emulator.x).mean_noise_variance)


def dependence_notes(inputs: InputSpace, pairs: bool) -> list[str]:
    """Refuse Sobol indices under a stated joint law, and qualify them under one from the runs."""
    if not (names := named_in(inputs.dependent)):
        return []
    note = (
        f"The inputs {shortened(names, _LISTED)} are dependent, so Sobol indices do not share out "
        "the variance. Use shapley(), or the command of that name, whose effects do."
    )
    if pairs or inputs.declared[inputs.positions(names)].any():
        raise DataError(note)
    return [
        f"{note} Here, first counts all that an input tells of the output, and total only what "
        "no other input tells."
    ]


def _laws_note(emulator: FittedEmulator) -> str:
    inputs = emulator.inputs
    note = "These figures are for independent inputs with the stated laws."
    if inputs.dependent:
        groups = "; ".join(shortened(names, _LISTED) for names in inputs.dependent)
        note = f"These figures follow the joint law of the dependent inputs: {groups}."
    if inputs.declared.all():
        return note
    return f"{note} An input with no stated law follows its runs."


def _correlation_notes(emulator: FittedEmulator) -> list[str]:
    """The largest rank correlation between two inputs, if chance does not explain it."""
    inputs = emulator.inputs
    used = np.flatnonzero(inputs.distinct > 1)
    step = -(-len(emulator.x) // _MOST_ROWS)
    if len(used) < 2:
        return []
    ranks = pd.DataFrame(emulator.x[::step, used]).rank().to_numpy()
    centred = ranks - ranks.mean(axis=0)
    unit = divide(centred, np.linalg.norm(centred, axis=0))
    correlation = np.triu(unit.T @ unit, 1)
    for names in inputs.dependent:
        own = np.isin(used, inputs.positions(names))
        correlation[np.ix_(own, own)] = 0.0
    i, j = np.unravel_index(np.abs(correlation).argmax(), correlation.shape)
    runs = len(np.unique(emulator.groups[::step]))
    score = -special.ndtri(_FALSE_ALARM_RATE / (len(used) * (len(used) - 1)))
    by_chance = np.tanh(score / np.sqrt(max(runs - 3, 1)))
    if abs(correlation[i, j]) <= max(by_chance, _NOTABLE_CORRELATION):
        return []
    return [
        f"The runs contradict independent inputs: {inputs.names[used[i]]!r} and "
        f"{inputs.names[used[j]]!r} have a rank correlation of {correlation[i, j]:.2f}. The result "
        "takes them as independent, so it relies on combinations that were never run. State their "
        "joint law and use shapley(), or add runs that fill the gaps."
    ]


def _coverage_notes(emulator: FittedEmulator) -> list[str]:
    inputs = emulator.inputs
    levels = np.linspace(0.005, 0.995, 100)
    quantiles = np.column_stack([inputs.margin(j).ppf(levels) for j in range(inputs.size)])
    beyond = inputs.outside(quantiles).mean(axis=0)
    j = int(beyond.argmax())
    if beyond[j] <= _NOTABLE_MASS:
        return []
    return [
        f"{beyond[j]:.0%} of the law of {inputs.names[j]!r} lies beyond the runs, so the result "
        "rests on extrapolation. Add runs there, or narrow the law."
    ]


def _unexplained_notes(emulator: FittedEmulator, columns: list[int]) -> list[str]:
    observed = emulator.outputs.forward(emulator.y).var(axis=0, where=~emulator.set_aside)[columns]
    share = divide(unexplained_variance(emulator)[columns], observed).max()
    if share <= _NOTABLE_SHARE:
        return []
    return [
        f"They describe the emulated function. Noise or unresolved detail, up to "
        f"{min(share, 1):.0%} of the runs' variance, is left out."
    ]
