"""The spot-weld and Al-5083 examples run from their files to a report."""

import bayes_emul as be
from case_studies.al5083.__main__ import main as al5083
from case_studies.spot_weld.__main__ import main as spot_weld


def summary_of(study, folder):
    assert study(["--quick", "--output", str(folder)]) == 0
    assert "Emulator validation" in (folder / "report.html").read_text(encoding="utf-8")
    return be.read_table(folder / "summary.csv").set_index("parameter")


def test_spot_weld(data_folder, tmp_path):
    summary = summary_of(spot_weld, tmp_path)
    field = be.read_table(data_folder / "spotweld" / "spotweldfield.converted.csv")
    assert be.read_table(tmp_path / "field.csv").equals(field)
    scatter = field.groupby(["load", "current", "thickness"])["diameter"].var().mean() ** 0.5
    assert summary.loc["noise_sd", "lower"] < scatter < summary.loc["noise_sd", "upper"]


def test_al5083(data_folder, tmp_path):
    assert len(summary_of(al5083, tmp_path)) == 11
    posterior = be.load(tmp_path / "posterior.nc")
    for shot, measured in {"shot104": 199.8, "shot105": 351.7, "shot106": 476.4}.items():
        lower, upper = posterior.predict(experiment=shot).interval()
        assert 0.9 * measured < lower.item() < measured < upper.item() < 1.1 * measured
