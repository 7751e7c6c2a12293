"""Field data and new points take times as the runs do."""

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be
from bayes_emul.io.problem.joint_laws import read_input_laws
from bayes_emul.io.problem.section import Section

START = pd.Timestamp("2024-03-01")
FORMS = {
    "dates": lambda days: START + pd.to_timedelta(days, unit="D"),
    "zoned": lambda days: FORMS["dates"](days).tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "text": lambda days: list(FORMS["dates"](days).astype(str)),
    "durations": lambda days: pd.to_timedelta(days, unit="D"),
}


def growth(t, rate):
    return rate * ((t - START.to_numpy() if t.dtype.kind == "M" else t) / np.timedelta64(1, "D"))


@pytest.mark.parametrize("emulated", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_calibration_predicts_between_the_field_times(form, emulated):
    times, days, simulator = FORMS[form], np.array([2.0, 5, 9, 14]), growth
    if emulated:
        runs = be.design({"t": (0, 20), "rate": (1, 3)}, 20, seed=1)
        y = (runs["t"] * runs["rate"]).to_numpy()
        runs["t"] = times(runs["t"].to_numpy())
        simulator = be.emulate(runs, y, method=be.PolynomialChaos(), seed=1)
    field = be.Observations({"t": times(days)}, 2 * days, sd=0.1)
    problem = be.Calibration(simulator, field, parameters={"rate": (1, 3)}, discrepancy=None)
    predicted = problem.sample(seed=1, workers=1).predict({"t": times([7.0])})
    np.testing.assert_allclose(predicted.mean, 14, atol=0.02)


def test_the_error_of_a_time_is_a_duration():
    x = {"t": FORMS["dates"]([1, 2])}
    assert be.Observations(x, [1, 2], x_sd={"t": pd.Timedelta("1min")}).x_sd["t"][0] == 60
    with pytest.raises(be.DataError, match="takes durations"):
        be.Observations(x, [1, 2], x_sd={"t": 1})


def test_a_problem_file_states_a_range_of_dates(tmp_path):
    section = Section({"t": {"uniform": [START.date(), "2024-04-01"]}}, tmp_path)
    assert be.design(read_input_laws(section), 5, seed=1)["t"].between(START, "2024-04-01").all()
