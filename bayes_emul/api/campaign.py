"""A posterior from a budget of simulator runs."""

from collections.abc import Callable
from dataclasses import replace

from bayes_emul.api.emulator import Emulator
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.results.assembling import draw_posterior
from bayes_emul.calibration.results.findings import Finding
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.statement.statement import Statement
from bayes_emul.campaigns.focus.loop import LEAST_BUDGET, MOST_BUDGET, run_campaign
from bayes_emul.campaigns.focus.record import Campaign
from bayes_emul.campaigns.focus.stating import Deferred
from bayes_emul.data.checks import check_whole
from bayes_emul.data.frozen import changed
from bayes_emul.data.stages import stage
from bayes_emul.mcmc.running.execution import Execution


def sample_with_budget(
    problem: Deferred,
    hold: Callable[[Statement], Statement],
    execution: Execution,
    lengths: tuple[int, int | None],
    budget: int,
    batch: int | None,
    stochastic: bool,
) -> SampledPosterior:
    """Run a campaign, then sample with its emulator. `hold` makes the problem that users hold."""
    check_whole("budget", budget, LEAST_BUDGET, MOST_BUDGET)
    if batch is not None:
        check_whole("batch", batch, 1, budget)
    # The executor and the folder are for the runs. Sampling takes seconds.
    here = replace(execution, executor=None, workers=None, checkpoint=None)

    def sample(statement: Statement, attempt: int) -> SampledPosterior:
        experiments = dict(statement.experiments)
        for name, each in statement.experiments.items():
            if each.emulator and not isinstance(each.emulator, Emulator):
                experiments[name] = changed(each, simulator=Emulator.of(each.emulator))
        model = Model.of(hold(changed(statement, experiments=experiments)))
        with stage("Sampling the posterior"):
            return draw_posterior(model, here.child(4, attempt) if attempt else here, *lengths)

    return with_campaign(*run_campaign(problem.calls, sample, budget, batch, stochastic, execution))


def with_campaign(posterior: SampledPosterior, campaign: Campaign | None) -> SampledPosterior:
    """The posterior with the account of its runs, and a finding if those were too few."""
    if campaign is None:
        return posterior
    findings = posterior.findings
    if not campaign.settled:
        remedy = "Give a larger budget; with the same checkpoint folder, no run is repeated."
        findings = (Finding("budget", "", f"{campaign!r} {remedy}", campaign.experiment), *findings)
    return posterior.annotated(campaign=campaign, findings=findings)
