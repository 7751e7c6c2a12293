"""What a report says of a campaign's waves, and of a history match."""

from typing import Any

import pandas as pd

from bayes_emul.campaigns.matching.match import MatchedSet
from bayes_emul.plots.campaigns import plot_match, plot_waves
from bayes_emul.report.page import MOST_ROWS, Page, Picture, Text, TextTable

WAVES, LEFT = "Runs, wave by wave", "What is not ruled out"
_MOST_TABULATED = 3


def add_waves(page: Page, posterior: Any) -> None:
    """How the runs were chosen, and how the posterior moved."""
    campaign = posterior.campaign
    page.facts.append(repr(campaign))
    table = campaign.waves.iloc[-MOST_ROWS:, : 4 + 3 * _MOST_TABULATED]
    caption = "The runs of each wave, and the posterior after it."
    page.add(
        WAVES,
        Picture.of(plot_waves(posterior), caption),
        Text(
            "Errors are in sds of the measurements, summed over them in quadrature. New runs test "
            "the emulator of the wave before. The intervals come from a small sample, without the "
            "allowance that an unsettled result is given."
        ),
        TextTable.of(table),
    )
    if len(failed := campaign.runs[[*campaign.inputs, "status"]].query("status != 'ok'")):
        page.add(WAVES, Text("Failed runs", "heading"), TextTable.of(failed.rename_axis("run")))


def match_page(match: MatchedSet) -> Page:
    """The verdict, the waves, and the figure."""
    facts = [f"Data: {match.waves[-1].experiment.experiment.describe().rpartition(', ')[0]}"]
    page = Page(f"History match of {len(match.parameters.names)} parameters", facts)
    page.status, page.verdict = "good" if match.fraction else "bad", match.describe()
    caption = (
        "Below the diagonal, the least implausibility that was found over the other parameters. On "
        "and above it, the depth: the share of their space that is left."
    )
    page.add(LEFT, *[TextTable.of(match.summary())] * bool(match.fraction))
    page.add(LEFT, Picture.of(plot_match(match), caption))
    rows = [
        {
            "runs": len(wave.experiment.emulator.x) if wave.experiment.emulator else 0,
            "measurements": len(wave.experiment.cells),
            "cutoff": wave.cutoff,
            "nth": wave.nth,
            "allowance for many measurements": wave.allowance,
            "largest discrepancy sd": wave.discrepancy_sd.max(),
            "share left": fraction,
        }
        for wave, fraction in zip(match.waves, match.fractions, strict=True)
    ]
    page.add(
        "Waves", TextTable.of(pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="wave")))
    )
    return page
