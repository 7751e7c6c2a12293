"""A problem file states the same models as Python does, and its mistakes are named."""

from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import bayes_emul as be
from bayes_emul.api.problem.experiment import plan_experiment

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
BASE = """
runs = "runs.csv"
field = "field.csv"
outputs = "y"
method = { kind = "polynomial_chaos", degree = 2 }
"""
BOTH = 'parameters = ["a", "b"]\n'


def problem(text):
    Path("problem.toml").write_text(text)
    return be.read_problem("problem.toml")


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("uniform = [1, 3]", scipy.stats.uniform(1, 2)),
        ("loguniform = [1, 100]", scipy.stats.loguniform(1, 100)),
        ("integers = [1, 4]", scipy.stats.randint(1, 5)),
        ("normal = {mean = 1, sd = 2}", scipy.stats.norm(1, 2)),
        ("normal = {mean = 1, sd = 2, low = 0}", scipy.stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("halfnormal = {sd = 2}", scipy.stats.halfnorm(0, 2)),
        ("lognormal = {mu = 1, sigma = 0.5}", scipy.stats.lognorm(0.5, scale=np.e)),
        ("student = {dof = 4, scale = 2}", scipy.stats.t(4, 0, 2)),
        ("exponential = {scale = 3}", scipy.stats.expon(0, 3)),
        ("gamma = {shape = 2, scale = 3}", scipy.stats.gamma(2, scale=3)),
        ("weibull = [2, 3]", scipy.stats.weibull_min(2, scale=3)),
        ("beta = {a = 2, b = 5, low = 1, high = 3}", scipy.stats.beta(2, 5, 1, 2)),
        ("triangular = [1, 2, 5]", scipy.stats.triang(0.25, 1, 4)),
        ("poisson = {rate = 4}", scipy.stats.poisson(4)),
        ("binomial = {n = 9, p = 0.3}", scipy.stats.binom(9, 0.3)),
        ('scipy = {name = "gumbel_r", loc = 1, scale = 2}', scipy.stats.gumbel_r(1, 2)),
    ],
)
def test_laws(tables, law, expected):
    read = problem(f"[inputs]\na = {{{law}}}").laws()["a"]
    np.testing.assert_allclose(read.ppf([0.1, 0.6, 0.9]), expected.ppf([0.1, 0.6, 0.9]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paramters = []", "Unknown key 'paramters'. Did you mean 'parameters'"),
        (BOTH + "[observations]\nsdd = 1", "'observations.sdd'. Did you mean 'sd'"),
        (BOTH + "[discrepancy]\nlenght = 1", "Did you mean 'length'"),
        (BOTH + "[experiments.one]\nfeild = 1", "'experiments.one.feild'. Did you mean 'field'"),
        (BOTH + 'drop_failed = "yes"', "drop_failed is 'yes'. Give true or false"),
        (BOTH + 'emulator = "fit.nc"', "has runs and emulator"),
        (
            "[parameters]\na = [0.8, 8.0]",
            r"\{uniform = \[0.8, 8.0\]\} or \{levels = \[0.8, 8.0\]\}",
        ),
        ("[parameters]\na = {unifrom = [0, 1]}", "Did you mean 'uniform'"),
        ("[parameters]\na = {normal = {mean = 0}}", "parameters.a.normal.sd is missing"),
        ("[parameters]\na = {normal = [0, -1]}", "invalid"),
        ('parameters = ["a"]', "column 'b' is not in field.csv, and has no other role"),
        ('parameters = ["a", "b", "c"]', "'c' is not an input"),
        ("parameters = [", "not valid TOML"),
    ],
)
def test_mistakes_are_named_before_any_fit(tables, monkeypatch, text, message):
    monkeypatch.setattr(be.PolynomialChaos, "fit", None)
    with pytest.raises(be.DataError, match=message):
        problem(BASE + text).calibration()


def test_methods_nest(tables):
    text = BASE.partition("method")[0] + (
        '[method]\nfolds = 2\nmembers = [{kind = "polynomial_chaos", degree = 1}, '
        '{kind = "gaussian_process", kernel = "matern52"}]'
    )
    members = be.PolynomialChaos(degree=1), be.GaussianProcess(kernel="matern52")
    assert problem(text).emulate().method == be.Stack(members, folds=2)


def test_errors_and_discrepancy(tables):
    text = """
    parameters = ["a"]
    [observations]
    sd = "error"
    noise_sd = { halfnormal = { sd = 0.1 } }
    dof = 4
    x_sd = { x = "1%" }
    uncertain = { b = { uniform = [0.5, 1.5] } }
    [discrepancy]
    kind = "scaled"
    kernel = "matern32"
    variance = 0.25
    length = { x = { uniform = [1, 2] } }
    """
    (experiment,) = problem(BASE + text).calibration().experiments.values()
    read = experiment.observations
    np.testing.assert_array_equal(read.sd.ravel(), tables[1]["error"])
    np.testing.assert_allclose(read.x_sd["x"], 0.01 * tables[1]["x"])
    assert (read.dof, read.noise_sd["y"].scale, read.uncertain["b"].support) == (4, 0.1, (0.5, 1.5))
    expected = be.ScaledGPDiscrepancy("matern32", 0.25, {"x": (1, 2)})
    found = experiment.discrepancy
    assert (type(found), found.kernel) == (type(expected), expected.kernel)
    assert (found.variance["y"].support, found.length["x"].support) == ((0.25, 0.25), (1, 2))


def test_several_experiments_with_units_a_population_and_a_constraint(tables):
    field = tables[1]
    field.assign(y=1000 * field["y"]).rename(columns={"y": "mm"}).to_csv("other.csv", index=False)
    Path("model.py").write_text("def line(x, a, b):\n    return a * x + b\n")
    model = problem(
        """
        outputs = "y"
        constraints = ["b < 2"]
        observations = { sd = 0.05 }
        [parameters]
        a = { population = { mean = { uniform = [0, 3] }, sd = 0.5 } }
        b = { uniform = [0, 3] }
        [experiments.first]
        runs = "runs.csv"
        method = "polynomial_chaos"
        field = "field.csv"
        [experiments.second]
        simulator = "model.py:line"
        field = { file = "other.csv", rename = { mm = "y" }, scale = { y = 0.001 } }
        discrepancy = "none"
        fixed = { b = 1 }
        """
    ).calibration()
    first, second = model.experiments.values()
    np.testing.assert_allclose(second.observations.y, first.observations.y)
    assert (first.parameters, second.parameters) == (("a", "b"), ("a",))
    assert (type(first.discrepancy), second.discrepancy) == (be.GPDiscrepancy, None)
    assert isinstance(model.parameters["a"], be.Population)
    assert [constraint.text for constraint in model.constraints] == ["b < 2"]


def test_a_curve_observed_on_another_grid_with_correlated_errors(tables):
    runs, times = tables[0][["a"]], np.linspace(0, 1, 5)
    runs.assign(**{f"y{i}": runs["a"] * t for i, t in enumerate(times)}).to_csv("runs.csv")
    Path("field.csv").write_text("early,late\n0.6,1.2\n")
    text = f"""
    parameters = ["a"]
    coordinate = {{ time = {times.tolist()} }}
    discrepancy = "none"
    [observations]
    outputs = ["early", "late"]
    coordinate = {{ time = [0.3, 0.6] }}
    cov = [[1e-4, 5e-5], [5e-5, 1e-4]]
    """
    stated = problem(BASE.replace('"y"', '"y*"') + "seed = 1\ndraws = 200\n" + text)
    assert stated.calibrate().summary().loc["a", "mean"] == pytest.approx(2, abs=0.01)


GRADES = 'grade = { levels = ["007", "010"] }'


@pytest.mark.parametrize("place", ["inputs", "experiments.one.inputs", "parameters"])
def test_a_run_gets_levels_that_look_like_numbers_as_text(tables, command, place):
    Path("graded.py").write_text("def width(grade):\n    return len(grade)\n")
    Path("grades.csv").write_text("grade\n007\n010\n")
    problem(f'simulator = "graded.py:width"\n[{place}]\n{GRADES}')
    rows = command("run problem.toml grades.csv").out.splitlines()
    assert rows[1:] == ["007,3,ok", "010,3,ok"]


def test_so_does_a_command_from_the_field_table(tables):
    Path("field.csv").write_text("grade,y\n007,1.5\n010,2.5\n")
    text = 'field = "field.csv"\noutputs = "y"\ncommand.arguments = ["solver", "{grade}", "{a}"]'
    plan = plan_experiment(problem(f"{text}\n[inputs]\n{GRADES}").experiment(), {"a": (0, 1)})
    assert plan.observations.x["grade"].tolist() == ["007", "010"]


def test_so_does_an_emulator(tables):
    for table, name in zip(tables, ("runs.csv", "field.csv"), strict=True):
        table.assign(grade=np.resize(["007", "010"], len(table))).to_csv(name, index=False)
    model = problem(f"{BASE}{BOTH}[inputs]\n{GRADES}").calibration(seed=1)
    assert set(model.experiments[""].observations.x["grade"]) == {"007", "010"}


def test_a_match_takes_a_joint_law_and_is_named_when_given_as_an_emulator(tables):
    margins = "[{ uniform = [1, 3] }, { uniform = [0, 2] }]"
    law = f'{{ names = ["a", "b"], copula = {{ margins = {margins}, correlation = 0.5 }} }}'
    match = problem(f"{BASE}observations.sd = 0.2\nparameters.both = {law}").match(seed=1)
    assert match.parameters.names == ("a", "b") and 0 < match.fraction < 1
    match.save("match.nc")
    with pytest.raises(be.DataError, match=r"match\.nc holds a history match"):
        problem(f'emulator = "match.nc"\nfield = "field.csv"\n{BOTH}').calibration()
