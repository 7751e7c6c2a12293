"""What a report says of a posterior."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from bayes_emul.api.posterior import Posterior
from bayes_emul.data.errors import DataError
from bayes_emul.plots import calibration as plots
from bayes_emul.report.page import Block, Page, Picture, Text, TextTable

PARAMETERS, FIT, DISCREPANCY = "Parameters", "Fit to the field data", "Discrepancy"
_MOST_NAMED = 4


def start_page(posterior: Posterior) -> Page:
    """The title, the warnings, the parameters, and each experiment's fit and discrepancy."""
    calibration = posterior.calibration
    names = list(calibration.parameters)
    subject = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} parameters"
    facts = [f"{name or 'Data'}: {e.describe()}" for name, e in calibration.experiments.items()]
    page = Page(f"Calibration of {subject}", facts, warnings=list(posterior.warnings))
    _add_parameters(page, posterior)
    for name, experiment in calibration.experiments.items():
        heading = [Text(name, "heading")] if name else []
        caption = "The measurements, and what the calibrated model predicts for them."
        page.add(FIT, *heading, _picture(caption, plots.plot_fit, posterior, name))
        if experiment.discrepancy is None:
            text = (
                "none was modelled, so the simulator is taken to be right at the true parameters."
            )
            page.add(DISCREPANCY, Text(f"{name}: {text}" if name else text.capitalize()))
        else:
            caption = "Reality less the calibrated simulator."
            page.add(
                DISCREPANCY, *heading, _picture(caption, plots.plot_discrepancy, posterior, name)
            )
    return page


def _add_parameters(page: Page, posterior: Posterior) -> None:
    table = posterior.summary()[["mean", "sd", "lower", "upper", "note"]]
    table = table.rename(columns={"lower": "5%", "upper": "95%"})
    page.add(
        PARAMETERS,
        TextTable.of(table if table["note"].any() else table.drop(columns="note")),
        _picture("Prior against posterior.", plots.plot_parameters, posterior),
    )
    if len(table) > 1:
        caption = "Pairs. A narrow ridge means that the data fix only a combination of the two."
        page.add(PARAMETERS, _picture(caption, plots.plot_pairs, posterior))


def add_convergence(page: Page, posterior: Posterior) -> None:
    """The diagnostics, worst first, and the traces."""
    table = posterior.convergence.sort_values("r_hat", ascending=False).rename_axis("parameter")
    page.add(
        "Convergence",
        Text("R-hat should be at most 1.01, and each effective sample size (ess) at least 400."),
        TextTable.of(table.round({"r_hat": 3, "ess_bulk": 0, "ess_tail": 0})),
        _picture(
            "The chains, which should overlap and show no trend.", plots.plot_trace, posterior
        ),
    )


def settings(posterior: Posterior) -> list[Block]:
    """All that was stated of the model, and the seed."""
    chains, draws = posterior.shape
    lines = [f"{chains} chains of {draws:,} draws, seed {posterior.seed}"]
    lines += posterior.calibration.describe()
    for name, experiment in posterior.calibration.experiments.items():
        where = f" in {name}" if name else ""
        lines += [f"Fixed{where}: {key} = {value}" for key, value in experiment.fixed.items()]
        if experiment.discrepancy is not None:
            lines.append(f"Discrepancy{where}: {experiment.discrepancy!r}")
    return [Text("Calibration", "heading"), Text("\n".join(lines), "code")]


def _picture(caption: str, plot: Callable[..., Figure], *arguments: Any) -> Block:
    """The figure, or why there is none, as when a loaded fit lacks its function."""
    try:
        return Picture.of(plot(*arguments), caption)
    except DataError as error:
        return Text(f"No figure. {error}")
