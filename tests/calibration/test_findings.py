"""What the user must be told: in warnings, in the summary and in the figures."""

import io

import numpy as np
import pytest
from calibration_helpers import (
    GRID,
    UNIT,
    assert_moments,
    assert_same_mean,
    curve,
    decay,
    line,
    line_data,
)
from matplotlib.text import Text
from scipy import stats

import bayes_emul as be
from bayes_emul.plots import calibration as plots
from bayes_emul.plots import emulator as plots_of_emulators


def kinds(posterior):
    return {(finding.kind, finding.subject) for finding in posterior.findings}


def words(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return {text.get_text() for text in figure.findobj(Text)}


def test_a_pressed_bound_and_an_idle_parameter_are_named_everywhere():
    priors = {"<slope>": (0, 1.85), "idle": (0, 1)}
    model = be.Calibration(lambda x, **p: p["<slope>"] * x, line_data(), priors, discrepancy=None)
    with pytest.warns(be.ModelWarning) as caught:
        posterior = model.sample(1)
    assert kinds(posterior) == {("bound", "<slope>"), ("uninformed", "idle")}
    assert tuple(str(warning.message) for warning in caught) == posterior.warnings
    assert list(posterior.summary()["note"]) == ["piled on a bound", "not informed"]
    assert "upper bound, 1.85" in repr(posterior)
    assert "&lt;slope&gt;" in posterior._repr_html_() and "<slope>" not in posterior._repr_html_()
    assert {"piled on a bound", "not informed"} <= words(plots.plot_parameters(posterior))


@pytest.mark.parametrize(
    ("prior", "expected"),
    [((1.8, 1000), set()), (stats.norm(0, 0.4), {("prior_conflict", "theta")})],
)
def test_near_a_bound_is_no_fault_but_far_in_a_tail_is(prior, expected):
    model = be.Calibration(line, line_data(), {"theta": prior}, discrepancy=None)
    assert kinds(model.sample(1, draws=500)) == expected


def test_too_short_a_run_says_what_to_do():
    with pytest.warns(be.ConvergenceWarning, match=r"posterior\.extend"):
        posterior = be.Calibration(line, line_data(), {"theta": (0, 5)}).sample(1, draws=30)
    assert not posterior.converged and "NOT converged" in repr(posterior)


def test_field_inputs_and_draws_outside_the_runs(emulators):
    x = np.array([0.1, 0.5, 1.5])
    field = be.Observations({"x": x, "note": [1, 2, 3]}, decay(x, 1.3, 0.5), sd=0.05)
    model = be.Calibration(
        emulators["process"], field, {"a": (0, 2)}, fixed={"b": 0.5}, discrepancy=None
    )
    with pytest.warns(be.ExtrapolationWarning, match="row 2 of the field data, 'x'"):
        posterior = model.sample(1, draws=200)
    assert {("field_outside", "x"), ("posterior_outside", "a"), ("unused_column", "note")} <= kinds(
        posterior
    )
    assert "outside the runs" in words(plots.plot_fit(posterior))
    assert "no runs" in words(plots.plot_parameters(posterior))
    with pytest.warns(be.ExtrapolationWarning, match="row 0"):
        posterior.predict({"x": 3.0})


def test_emulator_error_is_reported_only_for_the_output_that_it_dominates(emulators):
    y = emulators["several"].predict({"x": 0.5, "a": 0.4, "b": 0.6}).mean
    field = be.Observations({"x": 0.5}, y, sd=[[1e-3, 300.0]])
    posterior = be.Calibration(emulators["several"], field, UNIT, discrepancy=None).sample(
        1, draws=100
    )
    assert [subject for kind, subject in kinds(posterior) if kind == "emulator_error"] == ["height"]
    assert "Emulator error dominates for height" in words(plots.plot_fit(posterior))


@pytest.mark.parametrize(("y", "rows"), [([1.0, 2.0, 30.0], (2,)), ([2.5, 1.0, 7.0], ())])
def test_data_that_the_model_cannot_reach_singly_or_together(y, rows):
    field = be.Observations({"x": [1, 2, 3]}, y, sd=0.1)
    posterior = be.Calibration(line, field, {"theta": (0, 3)}, discrepancy=None).sample(
        1, draws=100
    )
    assert [f.rows for f in posterior.findings if f.kind == "unreachable"] == [rows]
    assert ("out of reach" in words(plots.plot_fit(posterior))) == bool(rows)


def test_where_the_simulator_fails_the_parameters_are_impossible():
    def fragile(theta):
        if theta > 0.8:
            raise ZeroDivisionError("stiff")
        return np.sqrt(theta - 0.2) * 0

    posterior = be.Calibration(fragile, be.Observations(None, 0.0, sd=1), {"theta": (0, 1)}).sample(
        1
    )
    assert_moments(posterior.draws["theta"], 0.5, 0.6 / np.sqrt(12))
    assert any("ZeroDivisionError: stiff" in note for note in posterior.warnings)


@pytest.mark.parametrize(("truth", "warned"), [(0.95, True), (0.4, False)])
def test_a_posterior_among_dropped_runs(truth, warned):
    runs = be.design({"x": (0, 1), "theta": (0, 1)}, 50, seed=1)
    y, lost = (runs["x"] + runs["theta"] ** 2).to_numpy(), runs["theta"].to_numpy() > 0.9
    settings = {"inputs": dict.fromkeys(runs, (0, 1)), "method": be.PolynomialChaos(degree=2)}
    dropped = be.emulate(runs, np.where(lost, np.nan, y), drop_failed=True, **settings)
    field = be.Observations({"x": [0.3, 0.7]}, np.array([0.3, 0.7]) + truth**2, sd=0.02)
    posterior, clean = (
        be.Calibration(emulator, field, ["theta"], discrepancy=None).sample(1, draws=100)
        for emulator in (dropped, be.emulate(runs[~lost], y[~lost], **settings))
    )
    (finding,) = (each for each in posterior.findings if each.kind == "failed_runs")
    assert ("at their edge" in finding.message) == warned
    if warned:
        assert posterior.draws["theta"].max() < 0.92 < clean.draws["theta"].mean()
    else:
        assert_same_mean(posterior.draws["theta"], clean.draws["theta"])


def test_the_figures_of_a_curve(emulators):
    x = np.array([0.25, 0.75])
    field = be.Observations({"x": x}, curve(x, 0.4, 0.6, GRID[::3]), sd=0.05, coordinate=GRID[::3])
    posterior = be.Calibration(emulators["curve"], field, UNIT).sample(1, draws=50)
    assert {"x = 0.25", "x = 0.75", "t", "reality"} <= words(plots.plot_fit(posterior))
    assert "discrepancy in output" in words(plots.plot_discrepancy(posterior))
    assert {"a", "b"} <= words(plots.plot_pairs(posterior))
    assert len(plots.plot_trace(posterior).axes) == 5


def test_a_curves_report_follows_its_coordinate(emulators, tmp_path):
    figure = plots_of_emulators.plot_sobol_along(emulators["curve"])
    lines = {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}
    assert "t" in words(figure) and lines["x"][-1] > 0.9 > lines["x"][0]
    be.write_report(emulators["curve"], tmp_path / "curve.html", workers=1)
    page = (tmp_path / "curve.html").read_text()
    assert "indices along t" in page and "of the output at t = " in page
