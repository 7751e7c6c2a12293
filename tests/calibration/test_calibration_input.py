"""What cannot be calibrated is refused at set-up, with the cause and the remedy."""

import numpy as np
import pandas as pd
import pytest
from calibration_helpers import UNIT, decay, line, line_data
from scipy import stats

import bayes_emul as be

X, Y = {"x": [0.1, 0.5, 0.9]}, [1.4, 1.0, 0.4]


@pytest.mark.parametrize(
    ("x", "y", "settings", "message"),
    [
        (X, [1.0, 2.0], {}, "3 rows and the outputs 2"),
        (X, [], {}, "no field measurements"),
        (X, [1.0, "2,5", 3.0], {}, "'2,5' in row 1"),
        (X, [1.0, np.nan, 3.0], {}, "missing or not finite in row 1"),
        ({"x": [0.1, np.inf, 0.9]}, Y, {}, "'x' of the field inputs .* row 1"),
        (X, "height", {}, "y names 'height'"),
        (X, Y, {"sd": [0.1, 0.0, 0.1]}, "sd is 0 in row 1"),
        (X, Y, {"sd": [0.1, 0.2]}, r"sd has shape \(2,\)"),
        (X, Y, {"sd": stats.halfnorm()}, "goes in noise_sd"),
        (X, np.ones((3, 3)), {"sd": [1, 2, 3]}, "one per observation or one per output"),
        (X, Y, {"sd": 1, "cov": np.eye(3)}, "Both sd and cov"),
        (X, Y, {"cov": np.ones((3, 3))}, "not positive definite"),
        (X, Y, {"cov": np.triu(np.ones((3, 3)))}, "symmetric"),
        (X, Y, {"cov": np.eye(3), "dof": 4}, "not cov"),
        (X, Y, {"noise_sd": 0.1}, "write sd=0.1"),
        (X, Y, {"noise_sd": stats.norm()}, "not positive"),
        (X, Y, {"x_sd": {"X": 0.1}}, "Did you mean 'x'"),
        (X, Y, {"uncertain": {"x": (0, 1)}}, "both recorded in x and uncertain"),
        (X, Y, {"x_sd": {"x": 0.1}, "groups": [0, 0, 1]}, "differs in row 1"),
        (X, Y, {"groups": [0, 1]}, "'groups' has 2 rows"),
        (np.ones((3, 2)), Y, {}, "2 columns without names"),
        (None, Y, {}, "input 'x' is not a column"),
        ({"X": [0.1, 0.5, 0.9]}, Y, {}, "Did you mean 'X'"),
    ],
)
def test_bad_field_data(x, y, settings, message):
    with pytest.raises(be.DataError, match=message):
        be.Calibration(decay, be.Observations(x, y, **settings), UNIT)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parameters": {**UNIT, "a": [0.8, 8.0]}}, r"\(0.8, 8.0\).*Categorical\(\[0.8, 8.0\]\)"),
        ({"parameters": {**UNIT, "a": 0.3}}, "fixed="),
        ({"parameters": {}}, "Name the parameters"),
        ({"parameters": ["a"]}, "input 'b' is not a column"),
        ({"parameters": {**UNIT, "A": (0, 1)}}, "'A' is not an input.*Did you mean 'a'"),
        ({"parameters": {**UNIT, "x": (0, 1)}}, "also fixed or a column"),
        ({"parameters": {**UNIT, "a": be.Categorical(["p", "q"])}}, "cannot take"),
        ({"fixed": {"x": 1}}, "both a design variable and fixed"),
        ({"fixed": {"c": 1}}, "'c' is not an input"),
        ({"discrepancy": be.GPDiscrepancy}, "is a class"),
        ({"discrepancy": be.GPDiscrepancy(length={"z": 1})}, "length names 'z'"),
        ({"discrepancy": be.OrthogonalGPDiscrepancy(domain={"z": (0, 1)})}, "domain names 'z'"),
        ({"coupling": "full"}, "no coupling 'full'"),
        ({"constraints": "a + b"}, "not an inequality"),
        ({"constraints": "a < c"}, "'c', which is not a parameter"),
        ({"constraints": "print(a) < 1"}, "cannot be read"),
        ({"constraints": [lambda c: c > 0]}, "'c', which is not a parameter"),
    ],
)
def test_bad_problems(emulators, settings, message):
    with pytest.raises(be.DataError, match=message):
        be.Calibration(
            emulators["process"], be.Observations(X, Y), **{"parameters": UNIT} | settings
        )


@pytest.mark.parametrize(
    ("name", "y", "settings", "message"),
    [
        ("log", [1.0, -1.0, 1.0], {"error": "lognormal"}, "not positive in row 1"),
        ("several", Y, {}, "1-D y is a single observation"),
        ("several", pd.DataFrame({"Mass": Y}), {}, "Did you mean 'mass'"),
        ("curve", np.ones((3, 2)), {}, "2 values, but the emulator has 15"),
        ("curve", np.ones((3, 2)), {"coordinate": [0.5, 1.2]}, "1.2 lies outside"),
        ("curve", np.ones((3, 2)), {"coordinate": [0.5]}, "1 positions"),
    ],
)
def test_data_that_do_not_match_the_outputs(emulators, name, y, settings, message):
    with pytest.raises(be.DataError, match=message):
        be.Calibration(emulators[name], be.Observations(X, y, **settings), UNIT)


@pytest.mark.parametrize(
    ("simulator", "constraints", "message"),
    [
        (lambda x, theta: x[5], (), "failed at almost every draw.*IndexError"),
        (lambda x, theta: np.ones(2), (), r"returned shape \(2,\)"),
        (line, ["theta > 2"], "meets the constraints"),
    ],
)
def test_a_model_that_cannot_be_evaluated_says_why(simulator, constraints, message):
    with pytest.raises(be.DataError, match=message):
        be.Calibration(simulator, line_data(), {"theta": (0, 1)}, constraints=constraints).sample(1)


def test_bad_predictions():
    posterior = be.Calibration(line, line_data(), {"theta": (0, 5)}).sample(1, draws=20)
    for arguments, message in [
        ({"x": {"z": 1}}, "'x' is missing"),
        ({"x": [1], "kind": "realty"}, "Did you mean 'reality'"),
        ({"x": [1], "experiment": "first"}, "Leave it out"),
        ({"x": [1], "coordinate": [1]}, "other positions"),
        ({"x": [1], "sd": 1}, "kind='observation'"),
    ]:
        with pytest.raises(be.DataError, match=message):
            posterior.predict(**arguments)
    with pytest.raises(ValueError, match="read-only"):
        posterior.draws["theta"][0] = 0


def test_levels_that_look_like_numbers_stay_text_in_the_field():
    seen = []

    def simulator(site, a):
        seen.extend(site)
        return a + (site == "007")

    field = be.Observations({"site": ["007", "12"]}, [1.5, 0.5], sd=0.1)
    be.Calibration(simulator, field, {"a": (0, 1)}, discrepancy=None).sample(1, draws=20)
    assert set(seen) == {"007", "12"}
