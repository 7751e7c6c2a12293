import io

import numpy as np
import pytest
from emulation_helpers import METHODS, QUICK_CHAOS, QUICK_GP, noisy_surface, unit_laws
from scipy import stats

import bayes_emul as be
from bayes_emul import plots

X, Y = noisy_surface(80)
X_TEST, Y_TEST = noisy_surface(200, seed=1)


@pytest.fixture(scope="module", params=["adaptive", "gp"])
def emulator(request):
    return be.emulate(X, Y, inputs=unit_laws(X), method=METHODS[request.param], seed=1)


def test_scores_match_their_definitions(emulator):
    check, prediction = be.validate(emulator, X_TEST, Y_TEST), emulator.predict(X_TEST)
    errors, (lower, upper) = Y_TEST - prediction.mean, prediction.interval(0.9)
    assert check.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert check.mae == pytest.approx(errors.abs().mean())
    assert check.width == pytest.approx(np.mean(upper - lower))
    assert check.coverage == Y_TEST.between(lower, upper).mean()
    one, other = prediction.sample(2_000, seed=1), prediction.sample(2_000, seed=2)
    energy = np.abs(one - Y_TEST.to_numpy()).mean() - np.abs(one - other).mean() / 2
    assert check.crps == pytest.approx(energy, rel=0.01)
    np.testing.assert_allclose(check.points()["standardised_error"], errors / prediction.sd)
    assert check.warnings == ()


def test_mahalanobis_distance_matches_dense_algebra(emulator):
    check = be.validate(emulator, X_TEST, Y_TEST)
    errors = Y_TEST - emulator.predict(X_TEST).mean
    covariance = emulator.source(X_TEST.to_numpy()).covariance(0)
    assert check.mahalanobis()["distance"] == pytest.approx(
        errors @ np.linalg.solve(covariance, errors)
    )
    assert sorted(check.pivoted_errors().index) == list(range(200))


def test_mahalanobis_p_values_are_uniform_only_when_the_emulator_is_right(emulator):
    x = X_TEST[:15]
    draws = emulator.predict(x).sample(60, seed=7)
    p_values = [be.validate(emulator, x, y).mahalanobis()["p_value"] for y in draws]
    assert stats.kstest(p_values, "uniform").pvalue > 0.001
    wrong = be.validate(emulator, *noisy_surface(200, seed=1, sd=0.3))
    assert wrong.mahalanobis()["p_value"] < 0.005
    assert "too narrow" in repr(wrong)


def test_the_outputs_law_by_simulator_and_emulator(emulator):
    check = be.validate(emulator, X_TEST, Y_TEST, probability=0.95)
    table = check.distribution(thresholds=[1.0])
    expected = [Y_TEST.mean(), Y_TEST.std(ddof=0), (Y_TEST >= 1).mean()]
    np.testing.assert_allclose(table["simulator"], expected)
    width = table["simulator_upper"] - table["simulator_lower"]
    assert width["mean"] == pytest.approx(3.92 * Y_TEST.sem(), rel=0.15)
    assert (np.abs(table["emulator"] - table["simulator"]) < width).all()
    density = check.density()
    np.testing.assert_allclose(np.trapezoid(density.T, density.index)[[0, 3]], 1, atol=0.01)


def test_leaving_one_out_matches_least_squares_by_hand():
    emulator = be.emulate(X, Y, method=be.PolynomialChaos(degree=1))
    design = np.column_stack([np.ones(80), X])
    hat = design @ np.linalg.pinv(design)
    points = be.validate(emulator, folds=80).points()
    np.testing.assert_allclose(
        points["actual"] - points["mean"], (Y - hat @ Y) / (1 - np.diag(hat))
    )


def test_cross_validation_never_sees_a_held_out_group():
    """Each run has its own random offset, which only a leak could predict."""
    rng = np.random.default_rng(0)
    x = {"a": np.repeat(rng.random(15), 6), "b": np.repeat(rng.random(15), 6), "t": rng.random(90)}
    y = np.repeat(rng.normal(size=15), 6) + 0.1 * x["t"]
    grouped = be.validate(be.emulate(x, y, method=QUICK_GP, seed=1))
    by_row = be.validate(be.emulate(x, y, method=QUICK_GP, groups=np.arange(90), seed=1))
    assert grouped.rmse > 0.7 * y.std() > 10 * by_row.rmse
    assert "15 groups" in grouped.title
    assert "explains only" in grouped.warnings[-1]


def test_methods_are_compared_on_the_same_runs():
    methods = {"line": be.PolynomialChaos(degree=1), "gp": QUICK_GP}
    for test in ({}, {"x_test": X_TEST, "y_test": Y_TEST}):
        table = be.compare_methods(X, Y, methods, seed=1, **test)
        assert list(table.index) == ["gp", "line"]
        alone = be.validate(be.emulate(X, Y, method=QUICK_GP, seed=1), *test.values())
        assert table.loc["gp", "crps"] == alone.crps
    several = be.compare_methods(X, {"u": Y, "v": Y**2}, list(methods.values()), seed=1)
    assert several.loc["v"].index[0] == "GaussianProcess(kernel='squared_exponential')"


def test_misuse_is_explained(emulator):
    assert "also fitted" in be.validate(emulator, X, Y).warnings[0]
    with pytest.raises(be.DataError, match="or neither"):
        be.validate(emulator, X_TEST)
    with pytest.raises(be.DataError, match="row 3"):
        be.validate(emulator, X_TEST, Y_TEST.mask(Y_TEST.index == 3))
    with pytest.raises(be.DataError, match="between 0 and 1"):
        be.validate(emulator, probability=90)


def test_plots_draw_the_numbers_under_the_users_names():
    x = X.assign(**{"$kind_$": np.resize(["$p^$", "q"], 80)})
    y = {"flat": np.ones(80), "$y_$": Y}
    emulator = be.emulate(x, y, method=QUICK_CHAOS, units={"a": "m"}, seed=1)
    check = be.validate(emulator, folds=2)
    figures = {
        name: getattr(plots, f"plot_{name}")(subject, 1)
        for subject, names in (
            (check, ["predictions", "errors", "coverage", "density"]),
            (emulator, ["sobol", "main_effects"]),
        )
        for name in names
    } | {"counts": plots.plot_term_counts(emulator)}
    for figure in figures.values():
        figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert figures["main_effects"].axes[0].get_xlabel() == "a (m)"
    assert sum(bar.get_height() for bar in figures["counts"].axes[0].patches) == pytest.approx(1)
    longest = max(bar.get_width() for bar in figures["sobol"].axes[0].patches)
    assert longest == emulator.sobol(outputs=1)["total"].max()
    assert figures["coverage"].axes[0].lines[0].get_ydata()[90] == check.coverage[1]
