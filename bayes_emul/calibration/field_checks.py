"""What a posterior should be read with: here, how an experiment's data and runs bear on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtri

from bayes_emul._numerics.arrays import Bools, Floats
from bayes_emul.calibration.algebra import diagonal, factorise, whiten
from bayes_emul.calibration.emulator_response import EmulatorResponse
from bayes_emul.calibration.findings import Finding
from bayes_emul.calibration.likelihood import Likelihood
from bayes_emul.calibration.unknowns import Values, batches, thinned
from bayes_emul.data.columns import describe_rows

_NOTABLE_SHARE = 0.05
_RUNS_COMPARED = 2000


class FieldChecks:
    """Checks of one experiment, on some draws from the `posterior` and from the `prior`.

    Attributes:
        means: (draws, m) the simulator at the cells.
        emulator_variance, noise_variance: (m,) averaged over the posterior.
        misfit: The least sum of squared standardised errors in any draw.
    """

    def __init__(self, likelihood: Likelihood, posterior: Values, prior: Values) -> None:
        self.likelihood, self.field = likelihood, likelihood.field
        self.observations = likelihood.experiment.observations
        count = int(np.clip(2e4 / likelihood.point_cost, 20, 200))
        self.all_draws, self.posterior = posterior, thinned(posterior, count)
        with np.errstate(all="ignore"):
            parts = [self._measure(v) for v in batches(self.posterior, likelihood.numbers)]
            self.prior_means = np.concatenate(
                [
                    likelihood.response.mean(values, likelihood.points(values))
                    for values in batches(thinned(prior, 3 * count), likelihood.numbers)
                ]
            )
        self.means, emulator, noise, misfits = map(np.concatenate, zip(*parts, strict=True))
        self.emulator_variance, self.noise_variance = (
            emulator.mean(axis=0),
            np.median(noise, axis=0),
        )
        self.misfit = float(misfits.min())

    def findings(self) -> list[Finding]:
        """All that they found."""
        found = [*self._unreachable(), *self._failures()]
        if isinstance(self.likelihood.response, EmulatorResponse):
            found += [*self._field_outside(), *self._posterior_outside(self.likelihood.response)]
            found += [*self._among_failed_runs(self.likelihood.response), *self._emulator_error()]
        for name in self.likelihood.experiment.unused:
            message = f"Column {name!r} of the field inputs is not an input of the simulator."
            found.append(Finding("unused_column", name, f"{message} It was left out."))
        name = self.likelihood.name
        lead = f"In experiment {name!r}: " if name else ""
        return [replace(each, experiment=name, message=lead + each.message) for each in found]

    def _measure(self, values: Values) -> tuple[Floats, Floats, Floats, Floats]:
        likelihood, field = self.likelihood, self.field
        signal, collapsed = likelihood.signal(values), likelihood.collapse(values)
        zeros, residuals = np.zeros(signal.mean.shape), collapsed.mean - signal.mean
        emulator = zeros if signal.emulator is None else diagonal(signal.emulator).copy()
        noise = zeros + field.collapse(likelihood.squared_scales(values)).variance
        if field.covariance is not None:
            noise += np.diag(field.covariance)
        if likelihood.independent:
            scores = residuals / np.sqrt(noise)
        else:
            scores = whiten(factorise(likelihood.with_noise(signal.total(), collapsed)), residuals)
        return signal.mean, emulator, noise, np.sum(scores**2, axis=1)

    def _unreachable(self) -> Iterator[Finding]:
        """Cells beyond every value that the simulator gave, or a fit that is poor as a whole."""
        likelihood, field = self.likelihood, self.field
        reached = np.vstack([self.means, self.prior_means])
        low, high = np.fmin.reduce(reached, axis=0), np.fmax.reduce(reached, axis=0)
        counts = field.per_cell(np.ones(len(field.y)))
        measured, noise = field.per_cell(field.y) / counts, self.noise_variance
        if likelihood.noise is not None:
            # A learned noise grows to cover any misfit, so it counts only up to the data's spread.
            scale = likelihood.output_scales[likelihood.grid.groups[field.points.output]]
            known = field.per_cell(field.known_variance) / counts
            noise = np.minimum(noise, (known + scale**2) / counts)
        margin = max(3.0, -ndtri(0.001 / field.cells)) * np.sqrt(noise + self.emulator_variance)
        beyond = (measured < low - margin) | (measured > high + margin)
        if beyond.any():
            remedy = "The discrepancy makes up the rest" if likelihood.bias else "Add a discrepancy"
            yield self._about_cells(
                "unreachable",
                beyond,
                "The simulator cannot reach the data {where} at any parameters tried. "
                f"{remedy}; check the units and the priors' ranges too.",
            )
        elif self.observations.dof is None and chdtrc(field.cells, self.misfit) < 0.001:
            yield Finding(
                "unreachable",
                "",
                f"The model cannot fit the measurements all at once: at best its errors are "
                f"{np.sqrt(self.misfit / field.cells):.3g} times their stated size, so the "
                "posterior is too narrow. Add a discrepancy, or learn an extra error with "
                "noise_sd=True.",
            )

    def _failures(self) -> Iterator[Finding]:
        share = np.mean(~np.isfinite(self.prior_means).all(axis=1))
        if share > 0:
            reason = getattr(self.likelihood.response, "last_failure", "") or "values not finite"
            yield Finding(
                "simulator_failed",
                "",
                f"The simulator failed at {share:.1%} of the draws from the priors ({reason}). "
                "Those parameters were taken to be impossible. If they are not, mend it.",
            )

    def _emulator_error(self) -> Iterator[Finding]:
        ratios, grid = np.sqrt(self.emulator_variance / self.noise_variance), self.likelihood.grid
        groups = grid.groups[self.field.points.output]
        replicated = self.field.cells < len(self.field.y)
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
        likelihood, space = self.likelihood, self.likelihood.space
        assert likelihood.emulator is not None
        outside = space.outside(likelihood.design)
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
        whole = likelihood.emulator.inputs
        for name, value in likelihood.experiment.fixed.items():
            j = whole.names.index(name)
            if whole.outside(whole.encode_column(j, value)[:, None])[0, j]:
                message = f"{name!r} is fixed at {value}, outside the runs ({self._span(name)})."
                yield Finding("field_outside", name, f"{message} Add runs there.")

    def _posterior_outside(self, response: EmulatorResponse) -> Iterator[Finding]:
        whole, inputs = response.emulator.inputs, self.likelihood.inputs
        sampled = {name: self.all_draws[name] for name in response.recodings}
        sampled |= {name: self.all_draws[unknown.name] for name, unknown in inputs.items()}
        for name, draws in sampled.items():
            j = whole.names.index(name)
            share = np.mean((draws < whole.lows[j]) | (draws > whole.highs[j]))
            if share > _NOTABLE_SHARE and not whole.categorical[j]:
                yield Finding(
                    "posterior_outside",
                    name,
                    f"{share:.0%} of the posterior of {name!r} lies outside the runs "
                    f"({self._span(name)}), where the emulator extrapolates. Add runs there.",
                )

    def _among_failed_runs(self, response: EmulatorResponse) -> Iterator[Finding]:
        """Draws nearer to a failed run than to any other, or where only failed runs lie."""
        from scipy.spatial.distance import cdist

        emulator, values = response.emulator, self.posterior
        failed = emulator.failed[np.isfinite(emulator.failed).all(axis=1)][:_RUNS_COMPARED]
        if len(failed) == 0:
            return
        lost, kept = (emulator.inputs.standardise(x) for x in (failed, emulator.x))
        z = response.standardise(values, self.likelihood.points(values))
        z = z[np.arange(len(z)), np.arange(len(z)) % z.shape[1]]
        nearer = cdist(z, lost).min(axis=1) < cdist(z, kept).min(axis=1)
        above = (z > kept.max(axis=0)) & (np.mean(lost > kept.max(axis=0), axis=0) > 0.5)
        below = (z < kept.min(axis=0)) & (np.mean(lost < kept.min(axis=0), axis=0) > 0.5)
        if (share := np.mean(nearer | (above | below).any(axis=1))) > 0.3:
            yield Finding(
                "failed_runs",
                "",
                f"{share:.0%} of the posterior lies among the failed runs that were dropped, where "
                "the emulator only guesses. Find out why they failed before relying on it.",
            )

    def _about_cells(self, kind: str, cells: Bools, message: str) -> Finding:
        field, grid = self.field, self.likelihood.grid
        rows = np.unique(field.rows[cells[field.cell]])
        outputs = np.unique(field.points.output[cells])
        if grid.axes:
            subject, what = "", f"at {len(outputs)} of {grid.size} positions "
        else:
            subject = ", ".join(grid.names[k] for k in outputs)
            what = f"for {', '.join(repr(grid.names[k]) for k in outputs)} "
        where = f"{what}in {describe_rows(self.observations.rows[rows])}"
        concerned = tuple(rows.tolist()), tuple(outputs.tolist())
        return Finding(kind, subject, message.replace("{where}", where), "", *concerned)

    def _span(self, name: str) -> str:
        emulator = self.likelihood.emulator
        assert emulator is not None
        column = emulator.x[:, emulator.inputs.names.index(name)]
        low, high = column.min(), column.max()
        return f"all at {low:g}" if low == high else f"{low:g} to {high:g}"
