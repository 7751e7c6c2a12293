"""What a fit chose for itself, in sentences that each give the way to overrule it."""

from collections import defaultdict

import numpy as np

from bayes_emul.data.columns import shortened
from bayes_emul.emulators.results.fitted import FittedEmulator

_LISTED = 4
_SHOWN = "where runs pile up; transform=None overrules that."
_MOST_LINES = 6  # of one kind; many outputs can each have a limit of their own
_MOST_POINTS = 1_000


def describe_choices(emulator: FittedEmulator) -> list[str]:
    """A line for any fidelities, and for each transform, limit and law of the noise."""
    return [*_fidelities(emulator), *_scales(emulator), *_limits(emulator), *_noise(emulator)]


def _fidelities(emulator: FittedEmulator) -> list[str]:
    if (cheaper := emulator.cheaper) is None:
        return []
    counts = zip(np.bincount(cheaper.levels), cheaper.values, strict=False)
    helped = ", ".join(f"{count:,} runs at {value:g}" for count, value in counts)
    return [f"Fidelity: this emulates {cheaper.name} = {cheaper.values[-1]:g}, helped by {helped}."]


def _scales(emulator: FittedEmulator) -> list[str]:
    mapping = emulator.outputs.mapping
    chosen = np.flatnonzero(mapping.curved).tolist() if emulator.options.transform == "auto" else ()
    phrase = (
        "is modelled as {}, which predicts held-out runs better; transform=None overrules that."
    )
    return _lines(emulator, "Scale", {j: phrase.format(mapping.describe(j)) for j in chosen})


def _limits(emulator: FittedEmulator) -> list[str]:
    mapping, lines = emulator.outputs.mapping, []
    stated = emulator.options.limits(emulator.outputs.size)
    sides = ("Floor", "below", mapping.floors), ("Ceiling", "above", mapping.ceilings)
    for (heading, side, limits), bounds in zip(sides, stated, strict=True):
        phrases = {
            j: f"is never {side} {limits[j]:g}, "
            + ("as bounds= says." if limits[j] == bounds[j] else _SHOWN)
            for j in np.flatnonzero(np.isfinite(limits)).tolist()
        }
        lines += _lines(emulator, heading, phrases)
    return lines


def _noise(emulator: FittedEmulator) -> list[str]:
    outputs = emulator.outputs
    z = emulator.inputs.standardise(emulator.x[:: 1 + len(emulator.x) // _MOST_POINTS])
    sds = np.sqrt([surrogate.noise(z) for surrogate in emulator.surrogates]).reshape(-1, len(z))
    ranges = [
        f"{name} from {scale * own.min():.2g} to {scale * own.max():.2g}"
        for name, scale, own in zip(outputs.latent_names, outputs.latent_scales, sds, strict=True)
        if not np.isclose(own.min(), own.max(), atol=0)  # a mixture rounds differently at each
    ]
    if not ranges:
        return []
    return [
        f"Noise: its sd varies with the inputs, for {shortened(ranges, _LISTED)}; "
        "varying_noise=False overrules that."
    ]


def _lines(emulator: FittedEmulator, heading: str, phrases: dict[int, str]) -> list[str]:
    """One line for all the outputs that share a phrase."""
    names = defaultdict(list)
    for column, phrase in phrases.items():
        names[phrase].append(emulator.outputs.names[column])
    lines = [
        f"{heading}: {'each of ' * (len(own) > 1)}{shortened(own, _LISTED)} {phrase}"
        for phrase, own in names.items()
    ]
    more = [f"{heading}: and {len(lines) - _MOST_LINES:,} more."] * (len(lines) > _MOST_LINES)
    return lines[:_MOST_LINES] + more
