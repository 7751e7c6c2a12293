"""Calibrations of a function, against draws that others have published."""

import numpy as np
import pytest

from benchmarks.campaign_problems import gskl, sbibm
from benchmarks.campaigns import calibration, draws_of
from case_studies.lynx_hare.__main__ import main as lynx_hare


@pytest.mark.slow
@pytest.mark.routine
@pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
def test_lynx_and_hare(data_folder, tmp_path):
    row = lynx_hare(["--quick", "--output", str(tmp_path)]).iloc[0]
    four_errors = 4 * np.sqrt(1 / row["least bulk ESS"] + 1 / 10_000)
    assert row["largest error of a mean"] < four_errors
    assert row["largest error of an sd"] < four_errors


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
def test_ten_epidemics_with_binomial_errors(data_folder):
    errors = []
    for number in range(1, 11):
        problem = sbibm("sir", number)
        draws = draws_of(calibration(problem).sample(number), problem)
        errors.append(gskl(draws, problem.reference))
    print("Median gsKL:", np.median(errors), "Each:", np.round(errors, 4))
    assert np.median(errors) < 0.01
