"""Dates, clock times and durations are continuous inputs."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import bayes_emul as be
from bayes_emul.data.inputs import InputSpace
from bayes_emul.io.tables import csv_text
from bayes_emul.plots.emulator import plot_main_effects

STEPS = np.array([2.0, 5, 9, 14, 20, 23, 27, 30])
DATES = pd.Timestamp("2024-03-01") + pd.to_timedelta(STEPS, unit="D")
MINUTES = pd.to_timedelta(STEPS, unit="min")
COLUMNS = {
    "datetime64": DATES,
    "days": DATES.to_numpy().astype("datetime64[D]"),
    "nanoseconds": DATES.as_unit("ns").to_numpy(),
    "zoned": DATES.tz_localize("UTC").tz_convert("America/New_York"),
    "periods": DATES.to_period("D"),
    "date objects": list(DATES.date),
    "text": list(DATES.strftime("%Y-%m-%d")),
    "month names": list(DATES.strftime("%d-%b-%Y")),
    "timedelta64": MINUTES,
    "timedelta objects": list(MINUTES.to_pytimedelta()),
    "time objects": [datetime.time(0, int(step)) for step in STEPS],
    "clock text": [f"0:{step:02.0f}:00" for step in STEPS],
}


def fit(column, **options):
    y = np.sin(STEPS / 20)
    return be.emulate({"t": column}, y, method=be.PolynomialChaos(), seed=1, **options)


@pytest.mark.parametrize("form", COLUMNS)
def test_times_fit_as_the_numbers_do(form):
    column, expected = COLUMNS[form], fit(STEPS).predict({"t": STEPS}).mean
    emulator = fit(column)
    assert emulator.inputs.continuous.all()
    np.testing.assert_allclose(emulator.predict({"t": column}).mean, expected, atol=1e-7)
    np.testing.assert_allclose(emulator.predict({"t": column[2]}).mean, expected[2], atol=1e-7)


@pytest.mark.parametrize("form", ["zoned", "timedelta64"])
def test_a_saved_fit_keeps_its_times(tmp_path, form):
    column = COLUMNS[form]
    fit(column).save(tmp_path / "fit.nc")
    loaded = be.load(tmp_path / "fit.nc")
    assert list(loaded.inputs.decode(loaded.x)["t"]) == list(column)


def test_effects_plots_and_warnings_show_times():
    for column, tick in ((DATES, "Mar"), (COLUMNS["zoned"], "Mar"), (MINUTES, "min")):
        emulator = fit(column)
        assert column[3] < emulator.main_effects()["value"].iloc[12] < column[4]
        labels = plot_main_effects(emulator).axes[0].get_xticklabels()
        assert tick in labels[1].get_text()
    with pytest.warns(be.ExtrapolationWarning, match="2024-02-28 to 2024-04-04"):
        fit(DATES).predict({"t": "2025-01-01"})


def test_a_design_over_times_reads_back(tmp_path):
    ranges = {"start": ("2024-01-01", datetime.date(2024, 7, 1)), "soak": ("0:10:00", "2:00:00")}
    runs = be.design(ranges, 12, seed=1)
    assert runs["start"].between("2024-01-01", "2024-07-01").all()
    assert runs["soak"].between(pd.Timedelta("10min"), pd.Timedelta("2h")).all()
    (tmp_path / "runs.csv").write_text(csv_text(runs))
    read = be.read_table(tmp_path / "runs.csv")
    assert read.to_dict("list") == runs.to_dict("list")
    space = InputSpace.from_runs(read, ranges)
    assert space.describe(0) == "uniform from 2024-01-01 to 2024-07-01"


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv"])
def test_times_in_files(tmp_path, suffix):
    frame = pd.DataFrame({"on": DATES, "at": COLUMNS["time objects"], "y": STEPS})
    path = tmp_path / f"runs.{suffix}"
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    read = be.read_table(path)
    assert (list(read["on"]), list(read["at"])) == (list(DATES), list(MINUTES))


def read_cells(folder, cells):
    (folder / "times.csv").write_text("t;y\n" + "".join(f"{cell};1\n" for cell in cells))
    return be.read_table(folder / "times.csv")["t"]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["01/02/2024", "13/02/2024"], "2024-02-01 00:00:00"),
        (["1/2/2024 1:30 PM", "2/13/2024 1:30 AM"], "2024-01-02 13:30:00"),
        (["01.02.2024", "02.02.2024"], "2024-02-01 00:00:00"),
        (["2024-03-30T12:00+01:00", "2024-03-31T12:00+02:00"], "2024-03-30 11:00:00+00:00"),
        (["12:30 AM", "1:00 PM"], "0 days 00:30:00"),
        (["26:00:01.5", "NA"], "1 days 02:00:01.500000"),
    ],
)
def test_spellings(tmp_path, cells, first):
    assert str(read_cells(tmp_path, cells).iloc[0]) == first


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/02/2024"], "'01/02/2024' in row 2, which could be 0. .* or 0. "),
        (["13/02/2024", "02/13/2024", "14/02/2024"], "row 3, which is no date"),
        (["2024-02-28", "2024-02-30"], "row 3, which is no date"),
        (["2024-02-28", "2024-02-27", "soon"], "'soon' in row 4"),
        (["2024-02-28 10:00Z", "2024-02-28 11:00"], "only some have a time zone"),
        (["12:30", "45:10"], "hours or minutes"),
    ],
)
def test_unclear_times_are_named(tmp_path, cells, message):
    with pytest.raises(be.DataError, match=message):
        read_cells(tmp_path, cells)


def test_kinds_of_time_are_never_mixed():
    space = InputSpace.from_runs(pd.DataFrame({"t": DATES}))
    for other in (STEPS, MINUTES, COLUMNS["zoned"]):
        with pytest.raises(be.DataError, match="takes dates without a time zone"):
            space.encode({"t": other})
    with pytest.raises(be.DataError, match="pair of such times"):
        fit(MINUTES, inputs={"t": (0, 30)})
    with pytest.raises(be.DataError, match="row 1, where a finite"):
        space.encode({"t": [DATES[0], None]})


def test_stated_levels_stay_levels():
    ratios = ["1:10", "1:50"]
    space = InputSpace.from_runs(pd.DataFrame({"t": ratios}), {"t": be.Categorical(ratios)})
    assert space.categorical.all()


@given(
    st.lists(st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)), min_size=2)
)
@example([datetime.datetime(2000, 1, 1), datetime.datetime(2042, 1, 1, 0, 0, 0, 855767)])
def test_dates_survive_their_coding(dates):
    frame = pd.DataFrame({"t": dates})
    space = InputSpace.from_laws({"t": ("1900-01-01", "2100-01-01")})
    assert list(space.decode(space.encode(frame))["t"]) == dates
