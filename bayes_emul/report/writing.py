"""Assemble a report, with the verdict first, and write it."""

import datetime
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from bayes_emul.api.emulator import Emulator
from bayes_emul.campaigns.matching.match import MatchedSet
from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import BayesEmulWarning, DataError
from bayes_emul.data.stages import stage
from bayes_emul.io.storage.versions import software
from bayes_emul.report.campaign_sections import add_waves, match_page
from bayes_emul.report.checks import emulator_heading, emulators_of
from bayes_emul.report.emulator_sections import add_emulator, describe_emulator
from bayes_emul.report.page import Page, Text, TextTable

if TYPE_CHECKING:
    from bayes_emul.api.posterior import Posterior

SETTINGS = "Settings and versions"
PAGE_SUFFIXES = (".html", ".htm")


def write_report(
    fit: Emulator | Posterior | MatchedSet,
    path: str | os.PathLike[str],
    *,
    appendix: Mapping[str, str] | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
) -> None:
    """Write one HTML page about an emulator, a posterior or a history match.

    The page needs no network and no scripts. `appendix` has further text to quote among the
    settings, by heading. The other arguments say how to run the cross-validation of any emulator
    whose fit did not make one.
    """
    if (suffix := Path(path).suffix) and suffix.lower() not in PAGE_SUFFIXES:
        raise DataError(f"A report is HTML, and cannot be written as {suffix}. Name it .html.")
    execution = {"progress": progress, "executor": executor, "workers": workers}
    write_page(fit, path, appendix or {}, execution)


def write_page(
    fit: Emulator | Posterior | MatchedSet,
    path: str | os.PathLike[str],
    appendix: Mapping[str, str],
    execution: dict[str, Any],
) -> list[str]:
    """Write the report, and give the warnings with which it starts."""
    make_page = _emulator_page if isinstance(fit, Emulator) else _posterior_page
    with warnings.catch_warnings(), stage(f"Writing the report {path}"):
        warnings.simplefilter("ignore", BayesEmulWarning)  # the page itself states them
        page = (
            match_page(fit) if isinstance(fit, MatchedSet) else make_page(cast(Any, fit), execution)
        )
    written = f"This page was written on {datetime.date.today()} by {software()}"
    for heading, text in (*appendix.items(), ("Software", written)):
        page.add(SETTINGS, Text(heading, "heading"), Text(text, "code"))
    with atomic_file(path) as file:
        file.write(page.html().encode())
    return page.warnings


def _emulator_page(emulator: Emulator, execution: dict[str, Any]) -> Page:
    title, *facts = describe_emulator(emulator)
    page = Page(title, facts)
    add_emulator(page, emulator, "", execution)
    if emulator.surrogates:
        page.add("Convergence and noise", TextTable.of(emulator.summary()))
    _add_emulator_settings(page, emulator, "")
    _give_verdict(page, converged=not emulator.convergence_notes)
    return page


def _posterior_page(posterior: Posterior, execution: dict[str, Any]) -> Page:
    from bayes_emul.api.posterior import Posterior
    from bayes_emul.report import posterior_sections

    if not isinstance(posterior, Posterior):
        raise DataError(
            f"A report is of an emulator or a posterior, not a {type(posterior).__name__}."
        )
    page = posterior_sections.start_page(posterior)
    if posterior.campaign:
        add_waves(page, posterior)
    emulators = emulators_of(posterior)
    for name, emulator in emulators.items():
        add_emulator(page, emulator, name, execution)
    posterior_sections.add_convergence(page, posterior)
    page.add(SETTINGS, *posterior_sections.settings(posterior))
    for name, emulator in emulators.items():
        _add_emulator_settings(page, emulator, name)
    _give_verdict(page, converged=posterior.converged)
    return page


def _add_emulator_settings(page: Page, emulator: Emulator, name: str) -> None:
    space = emulator.inputs
    lines = describe_emulator(emulator)
    lines += [f"  {key}: {space.describe(j)}" for j, key in enumerate(space.names)]
    lines += [f"  {', '.join(keys)}: {law.describe()}" for keys, law in space.dependent.items()]
    page.add(SETTINGS, Text(emulator_heading(name), "heading"), Text("\n".join(lines), "code"))


def _give_verdict(page: Page, converged: bool) -> None:
    count = len(page.warnings)
    if not converged:
        page.status, page.verdict = (
            "bad",
            "Do not rely on this fit yet: its chains have not converged.",
        )
    elif count:
        counted = "is one warning" if count == 1 else f"are {count} warnings"
        page.status = "caution"
        page.verdict = f"The fit converged, but there {counted} to read before you use it."
    else:
        page.status, page.verdict = "good", "The fit converged, and no check found a problem."
