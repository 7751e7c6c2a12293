"""Findings about an experiment: how its data and its runs bear on the posterior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtri

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.model.emulator_inputs import Failures
from bayes_emul.calibration.model.emulator_response import EmulatorResponse
from bayes_emul.calibration.model.experiment import ExperimentModel, Site
from bayes_emul.calibration.model.function_response import FunctionResponse
from bayes_emul.calibration.model.likelihood import ALL_PARTS
from bayes_emul.calibration.model.model import Model
from bayes_emul.calibration.model.unknowns import Values, batches, take, thinned
from bayes_emul.calibration.results.findings import Finding
from bayes_emul.calibration.results.residual_checks import residual_findings
from bayes_emul.calibration.statement.defaults import output_spreads
from bayes_emul.calibration.statement.error_model import COUNTS
from bayes_emul.data.columns import describe_rows

_NOTABLE_SHARE = 0.05
_POSTERIOR_DRAWS, _PRIOR_DRAWS = 24, 200
_PRIOR_VALUES = 400_000
"""With many cells, fewer draws from the prior show what the simulator can reach."""


def field_findings(
    model: Model, posterior: Values, prior: Values, rng: np.random.Generator
) -> Iterator[Finding]:
    """Check every experiment, given draws from the posterior and from the prior."""
    few = thinned(posterior, _POSTERIOR_DRAWS)
    for likelihood in model.likelihoods:
        fits = map(likelihood.fit, batches(few, likelihood.numbers))
        parts = [
            (f.mean, f.draw(ALL_PARTS, rng), 0 * f.mean if f.white is None else f.white)
            for f in fits
        ]
        found = [np.vstack(each) for each in zip(*parts, strict=True)]
        for each, place in zip(likelihood.experiments, likelihood.places, strict=True):
            checks = FieldChecks(each, posterior, few, prior, *(a[:, place] for a in found))
            lead = f"In experiment {each.name!r}: " if each.name else ""
            for finding in checks.findings(rng):
                yield replace(finding, experiment=each.name, message=lead + finding.message)


class FieldChecks:
    """Checks of one experiment.

    Attributes:
        means, signals, white: (draws, m) at a `few` posterior draws: the simulator, a draw of
            reality given the data, and the simulator's noise.
        prior_means: (draws, m) the simulator at draws from the prior.
        emulator_variance, noise_variance: (m,) at a typical draw.
    """

    def __init__(
        self,
        model: ExperimentModel,
        posterior: Values,
        few: Values,
        prior: Values,
        means: Floats,
        signals: Floats,
        white: Floats,
    ) -> None:
        self.model, self.field, self.observations = model, model.field, model.observations
        self.posterior, self.few, self.prior = posterior, few, prior
        self.means, self.signals, self.white = means, signals, white
        site, size = Site(model, model.cells), len(model.cells)
        tried = thinned(prior, int(np.clip(_PRIOR_VALUES // size, 16, _PRIOR_DRAWS)))
        self.emulator_variance = np.zeros(size)
        if model.emulator is None:
            self.prior_means = FunctionResponse(site)(tried)
        else:
            means_, variances = [], []
            typical = thinned(few, int(np.clip(500 // len(model.cells.design), 1, 8)))
            for cells in np.array_split(np.arange(size), 1 + size // 2500):
                response = EmulatorResponse([Site(model, model.cells.take(cells))], False)
                means_.append(
                    np.vstack([response.rough(v).mean for v in batches(tried, 20 * len(cells))])
                )
                variances.append(response(typical).variance.mean(axis=0))
            self.prior_means, self.emulator_variance = np.hstack(means_), np.concatenate(variances)
        variance = 1 / model.law.precision(model.squared_scales(few)) + self.field.per_value(white)
        if self.field.covariance is not None:
            variance = model.squared_scales(few) + np.diag(self.field.covariance)
        self.noise_variance = np.median(self.field.collapse(variance).variance, axis=0)

    def findings(self, rng: np.random.Generator) -> Iterator[Finding]:
        """Run every check. Of the findings that blame the model, only the first is given."""
        blames = self._unreachable() or self._misfit(rng)
        yield from blames[:1]
        yield from self._failures()
        if self.model.emulator is not None:
            yield from (*self._field_outside(), *self._posterior_outside(), *self._failed_runs())
            yield from self._emulator_error()
        for name in self.model.experiment.unused:
            message = f"Column {name!r} of the field inputs is not an input of the simulator."
            yield Finding("unused_column", name, f"{message} It was left out.")

    def _unreachable(self) -> list[Finding]:
        """Cells beyond every value that the simulator gave."""
        model, field = self.model, self.field
        if self.observations.dof or self.observations.error in COUNTS:
            return []  # their errors have long tails, and the residuals are the better judge
        reached = np.vstack([self.means, self.prior_means])
        low, high = np.fmin.reduce(reached, axis=0), np.fmax.reduce(reached, axis=0)
        counts = field.per_cell(np.ones(len(field.y)))
        measured, noise = field.per_cell(field.y) / counts, self.noise_variance
        if model.noise_sd is not None:
            # A learned noise grows to cover any misfit, so it counts only up to the data's spread.
            scale = output_spreads(model.experiment, model.outputs)[field.cells.group]
            known = field.per_cell(field.known_variance) / counts + self.white.mean(axis=0)
            noise = np.minimum(noise, (known + scale**2) / counts)
        margin = max(3.0, -ndtri(0.001 / len(counts))) * np.sqrt(noise + self.emulator_variance)
        sides = self.observations.sides[field.rows, field.columns][field.starts]
        beyond = ((measured < low - margin) & (sides <= 0)) | (
            (measured > high + margin) & (sides >= 0)
        )
        if not beyond.any():
            return []
        remedy = "The discrepancy makes up the rest" if model.discrepancy else "Add a discrepancy"
        message = (
            "The simulator cannot reach the data {where} at any parameters tried. "
            f"{remedy}; check the units and the priors' ranges too."
        )
        return [self._about_cells("unreachable", beyond, message)]

    def _misfit(self, rng: np.random.Generator) -> list[Finding]:
        """Errors that are too large as a whole, or that have a pattern."""
        model, is_count = self.model, self.observations.error in COUNTS
        if is_count and self.white.any():
            return []  # the simulator's noise is not part of a count's own law
        scores = model.scores(self.few, self.signals, self.white, rng)
        least, size = float(np.sum(scores**2, axis=1).min()), scores.shape[1]
        if chdtrc(size, least) > 0.001:
            return list(residual_findings(model, scores, self.field.per_value(self.signals)))
        remedy = (
            "use error='negative_binomial'"
            if is_count
            else "learn an extra error with noise_sd=True"
        )
        message = (
            f"The model cannot fit the measurements all at once: at best its errors are "
            f"{np.sqrt(least / size):.3g} times their stated size, so the posterior is too "
            f"narrow. {'Widen the' if model.discrepancy else 'Add a'} discrepancy, or {remedy}."
        )
        return [Finding("unreachable", "", message)]

    def _failures(self) -> Iterator[Finding]:
        share = np.mean(~np.isfinite(self.prior_means).all(axis=1))
        if share > 0:
            reason = self.model.last_failure or "values not finite, or not possible for this error"
            yield Finding(
                "simulator_failed",
                "",
                f"The simulator failed at {share:.1%} of the draws from the priors ({reason}). "
                "Those parameters were taken to be impossible. If they are not, mend it.",
            )

    def _failed_runs(self) -> Iterator[Finding]:
        emulator = self.model.emulator
        if emulator is None or len(emulator.failed) == 0:
            return
        failures = Failures(Site(self.model, self.model.cells))
        lost = 1 - failures.possible(take(self.prior, slice(500))).mean()
        near = np.mean(failures.chance(thinned(self.posterior, 200)) < 0.8)
        if lost > 0:
            pressing = (
                f" {near:.0%} of the posterior lies at their edge, so the truth may be among them."
            )
            yield Finding(
                "failed_runs",
                "",
                f"{len(emulator.failed):,} runs failed, and the {lost:.0%} of the prior that lies "
                f"among them was taken to be impossible.{pressing * int(near > _NOTABLE_SHARE)} "
                "If those parameters are possible, mend the simulator and run it there.",
            )

    def _posterior_outside(self) -> Iterator[Finding]:
        model, values = self.model, self.posterior
        assert model.emulator is not None
        whole = model.emulator.inputs
        sampled = {name: model.parameter(values, name) for name in model.experiment.parameters}
        sampled |= {name: values[unknown.name] for name, unknown in model.inputs.items()}
        for name, draws in sampled.items():
            j = whole.names.index(name)
            share = np.mean((draws < whole.lows[j]) | (draws > whole.highs[j]))
            if share > _NOTABLE_SHARE and not (whole.categorical[j] or whole.laws[j].period):
                yield Finding(
                    "posterior_outside",
                    name,
                    f"{share:.0%} of the posterior of {name!r} lies outside the runs "
                    f"({self._span(name)}), where the emulator extrapolates. Add runs there.",
                )

    def _emulator_error(self) -> Iterator[Finding]:
        ratios = np.sqrt(self.emulator_variance / self.noise_variance)
        groups = self.field.cells.group
        replicated = len(self.field.cells) < len(self.field.y)
        noise = "error of the replicates' mean" if replicated else "measurement error"
        for group in np.unique(groups):
            dominated = (groups == group) & (ratios > 1)
            if dominated.sum() >= 0.2 * np.sum(groups == group):
                yield self._about_cells(
                    "emulator_error",
                    dominated,
                    f"The emulator's error is {np.median(ratios[dominated]):.2g} times the {noise} "
                    "{where}. The posterior allows for it, and more simulator runs near the "
                    "posterior would narrow it.",
                )

    def _field_outside(self) -> Iterator[Finding]:
        model, space = self.model, self.model.space
        assert model.emulator is not None
        outside = space.outside(model.design)
        for j, name in enumerate(self.observations.x):
            if (rows := np.flatnonzero(outside[:, j])).size:
                yield Finding(
                    "field_outside",
                    name,
                    f"In {describe_rows(self.observations.rows[rows])} of the field data, {name!r} "
                    f"lies outside the runs ({self._span(name)}), so the emulator extrapolates. "
                    "Add runs there, or leave those measurements out.",
                    rows=tuple(rows.tolist()),
                )
        whole = model.emulator.inputs
        for name, value in model.experiment.fixed.items():
            j = whole.names.index(name)
            if whole.outside(whole.encode_column(j, value)[:, None])[0, j]:
                message = f"{name!r} is fixed at {value}, outside the runs ({self._span(name)})."
                yield Finding("field_outside", name, f"{message} Add runs there.")

    def _about_cells(self, kind: str, cells: Bools, message: str) -> Finding:
        field, measured = self.field, self.model.outputs
        rows = np.unique(field.rows[cells[field.cell]])
        outputs = np.unique(field.cells.output[cells])
        if measured.axes:
            subject, what = "", f"at {len(outputs)} of {measured.size} positions "
        else:
            subject = ", ".join(measured.names[k] for k in outputs)
            what = f"for {', '.join(repr(measured.names[k]) for k in outputs)} "
        where = f"{what}in {describe_rows(self.observations.rows[rows])}"
        concerned = tuple(rows.tolist()), tuple(outputs.tolist())
        return Finding(kind, subject, message.replace("{where}", where), "", *concerned)

    def _span(self, name: str) -> str:
        emulator = self.model.emulator
        assert emulator is not None
        j = emulator.inputs.names.index(name)
        low, high = (emulator.inputs.show(j, end(emulator.x[:, j])) for end in (np.min, np.max))
        return f"all at {low}" if low == high else f"{low} to {high}"
