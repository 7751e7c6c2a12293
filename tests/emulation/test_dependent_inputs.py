"""Moments, effects and indices under joint laws, against closed forms."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import bayes_emul as be
from bayes_emul.cli import main

COVARIANCE = np.array([[1, 0, 0], [0, 1, 1.8], [0, 1.8, 4]])
LINEAR = be.PolynomialChaos(1)


def exact_effects(explained, size):
    """From the variance that each set of inputs explains."""
    total = np.zeros(size)
    for order in permutations(range(size)):
        total[list(order)] += np.diff([explained(list(order[:k])) for k in range(size + 1)])
    return total / total.sum()


def explained_by(covariance, slopes):
    shared = covariance @ slopes
    return lambda kept: shared[kept] @ np.linalg.pinv(covariance[np.ix_(kept, kept)]) @ shared[kept]


def linear_fit(laws, slopes, method=LINEAR):
    x = be.design(laws, 40, seed=1)
    return be.emulate(x, x.to_numpy() @ slopes, inputs=laws, method=method, seed=1)


@pytest.fixture(scope="module")
def correlated():
    pair = stats.multivariate_normal([0, 0], COVARIANCE[1:, 1:])
    return linear_fit({"a": stats.norm(), ("b", "c"): pair}, np.ones(3))


def test_correlated_normals(correlated, tmp_path):
    correlated.save(tmp_path / "fit.nc")
    for emulator in (correlated, be.load(tmp_path / "fit.nc")):
        assert emulator.moments().loc["variance", "estimate"] == pytest.approx(9.6, abs=0.01)
    table = correlated.shapley()
    np.testing.assert_allclose(table["estimate"], [0.10417, 0.41823, 0.47760], atol=0.003)
    assert table["estimate"].sum() == pytest.approx(1) and "joint law" in table.attrs["notes"][0]
    assert (table["upper"] - table["lower"]).between(0, 0.02, "neither").all()


def test_sobol_points_to_shapley(correlated):
    with pytest.raises(be.DataError, match=r"b, c are dependent.*shapley\(\)"):
        correlated.sobol()
    with pytest.raises(be.DataError, match="joint law"):
        laws = {("a", "b"): be.Copula([(0, 1), (0, 1)], 0.5)}
        be.bayesian_quadrature(x := be.design(laws, 8, seed=1), x.a + x.b, inputs=laws)


def test_the_command_and_the_report_give_shapley_effects(correlated, tmp_path, capsys):
    correlated.save(tmp_path / "fit.nc")
    assert main(["shapley", str(tmp_path / "fit.nc")]) == 0
    assert "input,estimate,lower,upper" in capsys.readouterr().out
    be.write_report(correlated, tmp_path / "report.html")
    assert "Shapley effects of y" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_main_effect_is_the_mean_given_the_input(correlated):
    table = correlated.main_effects()
    slopes = table["input"].map({"a": 1, "b": 2.8, "c": 1.45})
    np.testing.assert_allclose(table["estimate"], slopes * table["value"], atol=0.01)


def test_runs_that_are_correlated_are_followed():
    x = np.random.default_rng(0).multivariate_normal(np.zeros(3), COVARIANCE, 2000)
    emulator = be.emulate(x, x.sum(axis=1), method=LINEAR, seed=1)
    assert emulator.moments().loc["variance", "estimate"] == pytest.approx(x.sum(1).var(), rel=0.05)
    with pytest.warns(be.ModelWarning, match=r"x2, x3 are dependent.*shapley\(\)"):
        indices = emulator.sobol()
    np.testing.assert_allclose(indices["first"], np.array([1, 7.84, 8.41]) / 9.6, atol=0.02)
    np.testing.assert_allclose(indices["total"], np.array([1, 0.19, 0.76]) / 9.6, atol=0.02)


@pytest.mark.parametrize("method", [LINEAR, be.GaussianProcess()])
def test_parts_of_a_whole_and_an_idle_input(method):
    law, slopes = stats.dirichlet([1, 2, 3, 1]), np.array([10.0, 12, 18, 0])
    x = be.design({tuple("abcd"): law, "idle": (0, 1)}, 40, seed=1)
    laws = {tuple("abcd"): law}
    emulator = be.emulate(x, x.iloc[:, :4] @ slopes, inputs=laws, method=method, seed=1)
    expected = exact_effects(explained_by(law.cov(), slopes), 4)
    np.testing.assert_allclose(emulator.shapley()["estimate"], [*expected, 0], atol=0.006)


def test_an_idle_input_shares_in_the_effect_of_its_partner_in_every_output():
    laws = {("a", "b", "c"): stats.multivariate_normal(np.zeros(3), COVARIANCE)}
    slopes = np.array([[1.0, 1, 0], [0, 1, 0], [2, 1, 0]]).T
    x = be.design(laws, 30, seed=1)
    emulator = be.emulate(
        x, x.to_numpy() @ slopes, inputs=laws, method=LINEAR, components=2, seed=1
    )
    expected = [exact_effects(explained_by(COVARIANCE, each), 3) for each in slopes.T]
    np.testing.assert_allclose(emulator.shapley()["estimate"], np.ravel(expected), atol=0.006)


@pytest.mark.parametrize(
    ("method", "within"), [(be.PolynomialChaos(2), 1e-6), (be.GaussianProcess(), 0.005)]
)
def test_independent_inputs_share_their_interaction_equally(method, within):
    laws = dict.fromkeys("abc", (-1, 1))
    x = be.design(laws, 40, seed=1)
    emulator = be.emulate(x, x.a + 3 * x.a * x.b, inputs=laws, method=method, seed=1)
    np.testing.assert_allclose(emulator.shapley()["estimate"], [0.625, 0.375, 0], atol=within)


@pytest.mark.parametrize(
    ("text", "covariance"),
    [
        ("multivariate_normal = { mean = [0, 0], cov = [[1, 0.5], [0.5, 2]] }", 0.5),
        ("dirichlet = [1, 1]", -1 / 12),
        (
            "copula = { margins = [{ normal = [0, 2] }, { normal = [5, 1] }], correlation = 0.4 }",
            0.8,
        ),
        ('draws = "draws.csv"', 0.7),
    ],
)
def test_a_problem_file_states_a_joint_law(tmp_path, text, covariance):
    law = stats.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]])
    be.design({("a", "b"): law}, 512, kind="sobol", seed=1).to_csv(tmp_path / "draws.csv")
    path = tmp_path / "problem.toml"
    path.write_text(
        f'[inputs]\nc = {{ uniform = [0, 1] }}\npair = {{ names = ["a", "b"], {text} }}'
    )
    problem = be.read_problem(path)
    x = be.design(problem.laws(), 1024, kind="sobol", seed=1)
    assert list(x) == ["c", "a", "b"] and x.a.cov(x.b) == pytest.approx(covariance, rel=0.05)
    assert (tmp_path / "draws.csv" in problem.files()) == ("draws" in text)
