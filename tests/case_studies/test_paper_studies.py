"""The quick modes of the two studies of the adaptive chaos paper."""

import numpy as np
import pandas as pd
import pytest

from case_studies.paper_simulations.__main__ import main as simulations
from case_studies.radiative_shock import runs
from case_studies.radiative_shock.__main__ import main as radiative_shock


def our_rows(folder, name):
    table = pd.read_csv(folder / f"{name}.csv")
    published = table["method"].str.startswith("published")
    assert (folder / f"{name}.md").read_text(encoding="utf-8").count(
        "| published"
    ) == published.sum()
    return table[~published]


def test_the_shots_times_skip_padding_and_the_missing_value_code(data_folder):
    expected = [484.0, 457.3, 443.5, 421.7, 449.3, 462.7, 457.7, 415.0]
    np.testing.assert_allclose(runs.shot_times(), expected, atol=0.05)


@pytest.mark.slow
@pytest.mark.routine
def test_radiative_shock(data_folder, tmp_path):
    radiative_shock(["--quick", "--output", str(tmp_path)])
    assert our_rows(tmp_path, "table5")["bias"].between(0.5, 15).all()
    assert (our_rows(tmp_path, "table6")["width"] > 3 * runs.MEASUREMENT_SD).all()
    assert (our_rows(tmp_path, "table7").query("parameter == 'Be.gamma'")["mean"] < 1.65).all()
    assert {path.name for path in tmp_path.glob("*.png")} == {"figure4.png", "figure5.png"}


@pytest.mark.slow
def test_known_shot_inputs_narrow_the_predictions(data_folder, tmp_path):
    """The inputs here are made up, to exercise the option."""
    shots = tmp_path / "shots.csv"
    made_up = {"thickness": 21 + (runs.shot_times() - 450) / 40, "laser.energy": 3800}
    pd.DataFrame(made_up).to_csv(shots, index=False)
    widths = []
    for extra in ([], ["--shots", str(shots)]):
        radiative_shock(["--quick", "--only", "table6", "--output", str(tmp_path), *extra])
        widths.append(our_rows(tmp_path, "table6")["width"].mean())
    assert widths[1] < widths[0]


def test_simulations(tmp_path):
    simulations(["--quick", "--output", str(tmp_path)])
    for name in ("table2", "table3", "table4", "inert"):
        assert np.isfinite(our_rows(tmp_path, name)[["bias", "width", "coverage"]]).all(axis=None)
    bias = our_rows(tmp_path, "table4").groupby("discrepancy")["bias"].mean()
    assert bias["with"] < bias["without"] / 2
    assert len(list(tmp_path.glob("figure[123].png"))) == 3
