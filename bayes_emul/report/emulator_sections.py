"""What a report says of an emulator: its validation and its sensitivity."""

from typing import Any

import numpy as np

from bayes_emul import plots
from bayes_emul.analysis.validation import Validation
from bayes_emul.api.emulator import Emulator
from bayes_emul.data.stages import stage
from bayes_emul.report.checks import check_emulator
from bayes_emul.report.page import Page, Picture, Text, TextTable

VALIDATION, SENSITIVITY = "Emulator validation", "Sensitivity"
MOST_OUTPUTS = 4


def add_emulator(page: Page, emulator: Emulator, name: str, execution: dict[str, Any]) -> None:
    """Both sections, under the experiment's `name` if it has one, and their warnings."""
    outputs = _shown_outputs(emulator)
    for section in (VALIDATION, SENSITIVITY):
        page.add(section, *([Text(name, "heading")] if name else []))
        if len(outputs) < emulator.outputs.size:
            count = f"{len(outputs)} of the {emulator.outputs.size:,} outputs"
            page.add(section, Text(f"Figures are drawn for {count}."))
    validation = check_emulator(emulator, name, page.warnings, execution)
    _add_validation(page, validation, {each: emulator.output_label(each) for each in outputs})
    with stage(f"Computing the sensitivities of {name}" if name else "Computing the sensitivities"):
        _add_sensitivity(page, emulator, outputs)


def _shown_outputs(emulator: Emulator) -> list[str]:
    """A few of the outputs that vary, evenly spread."""
    varying = np.flatnonzero(~emulator.outputs.constant)
    pieces = np.array_split(varying, min(MOST_OUTPUTS, len(varying))) if len(varying) else []
    return [emulator.outputs.names[piece[len(piece) // 2]] for piece in pieces]


def _add_validation(page: Page, validation: Validation | str, outputs: dict[str, str]) -> None:
    if isinstance(validation, str):
        page.add(VALIDATION, Text(validation))
        return
    page.add(VALIDATION, Text(f"{validation.title}."), TextTable.of(validation.scores))
    for output, label in outputs.items():
        figure = plots.plot_predictions(validation, output)
        page.add(VALIDATION, Picture.of(figure, f"Held-out predictions of {label}."))
    if len(outputs) == 1:
        caption = "How often intervals of each probability hold the held-out run."
        page.add(
            VALIDATION, Picture.of(plots.plot_coverage(validation, next(iter(outputs))), caption)
        )


def _add_sensitivity(page: Page, emulator: Emulator, outputs: list[str]) -> None:
    if not outputs:
        page.add(SENSITIVITY, Text("No output varies."))
        return
    if emulator.inputs.dependent:
        title, key, plot = "Shapley effects", "estimate", plots.plot_shapley
        table = emulator.shapley(outputs=outputs[0])
    else:
        title, key, plot = "Sobol indices", "total", plots.plot_sobol
        table = emulator.sobol(outputs=outputs[0])
    page.add(SENSITIVITY, *map(Text, table.attrs["notes"]))
    if len(outputs) == 1:
        page.add(SENSITIVITY, TextTable.of(table.sort_values(key, ascending=False).round(4)))
    coordinate = emulator.outputs.coordinate
    if coordinate is not None and coordinate.ndim == 1 and not emulator.inputs.dependent:
        caption = (
            f"Total Sobol indices along {emulator.outputs.coordinate_names[0]}, with 90% intervals."
        )
        page.add(SENSITIVITY, Picture.of(plots.plot_sobol_along(emulator), caption))
    for output in outputs:
        caption = f"{title} of {emulator.output_label(output)}, with 90% intervals."
        page.add(SENSITIVITY, Picture.of(plot(emulator, output), caption))
    if len(outputs) == 1:
        caption = f"The mean of {outputs[0]} as each input varies, with 90% intervals."
        page.add(SENSITIVITY, Picture.of(plots.plot_main_effects(emulator, outputs[0]), caption))


def describe_emulator(emulator: Emulator) -> list[str]:
    """The lines with which its printed summary starts."""
    lines = map(str.strip, repr(emulator).partition("\n\n")[0].splitlines())
    return [line for line in lines if not line.startswith("Warning:")]
