import numpy as np
import pandas as pd

from case_studies.thesis import quadrature
from case_studies.thesis.__main__ import main


def test_quick_mode_writes_every_table_and_figure(tmp_path):
    main(["--quick", "--output", str(tmp_path)])
    assert len(list(tmp_path.glob("*.md"))) == len(list(tmp_path.glob("*.png"))) == 5
    results = pd.read_csv(tmp_path / "comparison.csv")
    assert set(results["method"]) == {"PC", "SE GP", "Matérn GP", "default"}
    assert results.groupby("class")["runs"].first().tolist() == [6, 12, 9]
    assert results.loc[results["class"] > 1, "RMSE"].between(0, 1).all()


def test_the_studys_true_coefficients():
    expected = [0.372859, 0, -0.125182, 0, 0.021311, 0]
    np.testing.assert_allclose(quadrature.TRUTH, expected, atol=1e-6)
