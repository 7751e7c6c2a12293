"""What stands around a table is no data, and every format gives the clean table."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayes_emul import DataError, read_table
from bayes_emul.io.tables import sizes

CLEAN = {
    "time": [2.0, 5.0, 9.0, 14.0, 20.0],
    "rate": [0.05, 0.08, 0.03, 0.11, 0.06],
    "temperature": [83.3, 66.9, 73.4, 35.0, 41.1],
}
NAMES = "time,rate,temperature\n"
BODY = "2,0.05,83.3\n5,0.08,66.9\n9,0.03,73.4\n14,0.11,35.0\n20,0.06,41.1\n"
LINES = BODY.splitlines()
JOBS = "job," + NAMES + "".join(f"j{i},{line}\n" for i, line in enumerate(LINES))
SAME = {
    "R's quoted row names": NAMES + "".join(f'"{i + 1}",{row}\n' for i, row in enumerate(LINES)),
    "mean": JOBS + "Mean,10,0.066,59.94\n",
    "several footers": JOBS + "\nTotal,50,0.33,299.7\nAverage,10,0.07,59.9\nSD,7.18,0.03,20.9\n",
    "a footer among numbers": NAMES + BODY + "Total:,,299.7\n",
    "units": NAMES + "min,1/min,°C\n" + BODY,
    "units with gaps": NAMES + "[min],,[K]\n" + BODY,
    "units of one": NAMES + "s,1,kW/m2\n" + BODY,
    "units in a comment": f"# {NAMES}# min,1/min,C\n{BODY}".replace(",", " "),
    "savetxt with commas": "# time rate temperature\n" + BODY,
    "savetxt with commas in the header only": f"# {NAMES}" + BODY.replace(",", " "),
    "savetxt with a footer": f"# {NAMES}{BODY}# end of runs\n".replace(",", " "),
    "PowerShell's Export-Csv": "#TYPE System.Management.Automation.PSCustomObject\n"
    + "".join('"' + row.replace(",", '","') + '"\n' for row in [NAMES.strip(), *LINES]),
}
REFUSED = {
    "unnamed last column": (NAMES + BODY.replace("\n", ",0.3\n"), "column 4"),
    "unnamed last column, beside a count": ("day,y\n1,5.5,7\n2,6.5,8\n3,7.5,9\n", "column 3"),
    "unnamed last column, beside words": ("job,y\na,5.5,7\nb,6.5,8\nc,7.5,9\n", "column 3"),
    "one note": (NAMES + BODY.replace("66.9", "66.9,check"), "row 3 has 4 values"),
    "a stale mean": (JOBS + "Mean,12,0.066,59.94\n", "row 7 is labelled 'Mean'"),
    "an unlabelled total": (NAMES + BODY + "50,0.33,299.7\n", "row 7 holds the sum"),
    "a mean in another language": (JOBS + "Keskiarvo,10,0.066,59.94\n", "row 7 holds the mean"),
    "two comments": (f"# {NAMES}# ages,paces,warmth\n{BODY}", "rows 1 and 2 could both"),
}


def read_bytes(path, content, **options):
    path.write_bytes(content)
    return read_table(path, **options)


@pytest.mark.parametrize("form", SAME)
def test_a_layout_reads_like_the_clean_file(tmp_path, form):
    frame = read_bytes(tmp_path / "runs.txt", SAME[form].encode())
    assert frame.drop(columns="job", errors="ignore").to_dict("list") == CLEAN


@pytest.mark.parametrize("fault", REFUSED)
def test_an_uncertain_layout_is_named(tmp_path, fault):
    text, message = REFUSED[fault]
    with pytest.raises(DataError, match=message):
        read_bytes(tmp_path / "runs.csv", text.encode())


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n0,0\n0,2\n2,0\n2,2\n1,1\n",
        "pooling,y\nmax,1\nmean,5\nmax,2\nmean,3\nmax,9\n",
        "m,g,h\n" + BODY,
    ],
    ids=["a centre point", "levels named like statistics", "names like units"],
)
def test_data_that_resembles_decoration_is_kept(tmp_path, text):
    assert len(read_bytes(tmp_path / "runs.csv", text.encode())) == 5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_windows_encodings(tmp_path, encoding, suffix):
    content = (NAMES.replace("temperature", "µ °C €") + BODY).replace("\n", "\r\n").encode(encoding)
    packed = gzip.compress(content) if suffix.endswith("gz") else content
    frame = read_bytes(tmp_path / f"runs{suffix}", packed)
    assert frame["µ °C €"].tolist() == CLEAN["temperature"]


def test_binary_formats(tmp_path):
    frame = pd.DataFrame(CLEAN)
    frame.set_index("time").to_parquet(tmp_path / "runs.parquet")
    np.save(tmp_path / "runs.npy", frame.to_records(index=False))
    np.savez_compressed(tmp_path / "runs.npz", **CLEAN)
    for suffix in ("parquet", "npy", "npz"):
        assert read_table(tmp_path / f"runs.{suffix}").to_dict("list") == CLEAN
    np.save(tmp_path / "x.npy", frame.to_numpy())
    assert list(read_table(tmp_path / "x.npy")) == ["x1", "x2", "x3"]
    assert read_table(tmp_path / "x.npy", header=list(CLEAN)).to_dict("list") == CLEAN


def test_pickled_arrays_are_refused(tmp_path):
    objects = np.array([{}, {}], object)
    np.save(tmp_path / "runs.npy", objects)
    np.savez(tmp_path / "runs.npz", a=objects)
    for suffix in ("npy", "npz"):
        with pytest.raises(DataError, match="Python objects"):
            read_table(tmp_path / f"runs.{suffix}")


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "npy", "npz", "xlsx"])
def test_a_file_of_another_format_is_named(tmp_path, suffix):
    with pytest.raises(DataError, match="this is not a"):
        read_bytes(tmp_path / f"runs.{suffix}", BODY.encode())


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_CELLS", "MAX_BYTES"])
def test_oversized_files_are_refused(tmp_path, monkeypatch, limit):
    frame = pd.DataFrame(CLEAN)
    frame.to_csv(tmp_path / "runs.csv.gz")
    frame.to_excel(tmp_path / "runs.xlsx")
    frame.to_parquet(tmp_path / "runs.parquet")
    np.save(tmp_path / "runs.npy", frame)
    np.savez(tmp_path / "runs.npz", **CLEAN)
    monkeypatch.setattr(sizes, limit, 4)
    for path in tmp_path.iterdir():
        with pytest.raises(DataError, match="the limit is 4"):
            read_table(path)


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in (list(CLEAN), *zip(*CLEAN.values(), strict=True)):
        book.active.append(row)
    return book


def read_book(book, folder, **options):
    book.save(folder / "book.xlsx")
    return read_table(folder / "book.xlsx", **options)


def test_a_stray_note_shifts_no_names(book, tmp_path):
    book.active["D3"] = "check this"
    with pytest.raises(DataError, match="column 4 has values but no name"):
        read_book(book, tmp_path)


def test_an_unsaved_formula_matters_only_where_it_is_used(book, tmp_path):
    book.active["C3"] = "=A3*B3"
    with pytest.raises(DataError, match="row 3, column 'temperature' holds a formula"):
        read_book(book, tmp_path)
    assert read_book(book, tmp_path, columns=["time"])["time"].tolist() == CLEAN["time"]


@pytest.mark.parametrize(("cells", "place"), [("B3:B4", "row 4"), ("B1:C1", "row 1")])
def test_merged_cells_are_named(book, tmp_path, cells, place):
    book.active.merge_cells(cells)
    with pytest.raises(DataError, match=f"{place}, .* merged"):
        read_book(book, tmp_path)


def test_a_merged_title_and_a_hidden_sheet_are_passed_over(book, tmp_path):
    book.active.insert_rows(1, 2)
    book.active["A1"] = "Cooling runs"
    book.active.merge_cells("A1:C1")
    hidden = book.copy_worksheet(book.active)
    hidden.title, hidden.sheet_state, hidden["A4"] = "Old", "hidden", 99
    assert read_book(book, tmp_path).to_dict("list") == CLEAN
    assert read_table(tmp_path / "book.xlsx:Old")["time"].iloc[0] == 99


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("y\n1.5\n\n3.5\n4.5\n\n", [1.5, np.nan, 3.5, 4.5]),
        ("y\n\n2.5\n3.5\n", [np.nan, 2.5, 3.5]),
        ('y\n1.5\n""\n3.5\n""\n', [1.5, np.nan, 3.5, np.nan]),
        ('y\n""\n2.5\n3.5\n', [np.nan, 2.5, 3.5]),
        ("Title\n\ny\n1.5\n# note\n2.5\n\n# end\n", [1.5, 2.5]),
        ("y\r\r\n1.5\r\r\n2.5\r\r\n3.5\r\r\n", [1.5, 2.5, 3.5]),
    ],
)
def test_an_empty_row_of_one_column_is_a_missing_value(tmp_path, text, values):
    np.testing.assert_array_equal(read_bytes(tmp_path / "y.csv", text.encode())["y"], values)


def test_so_is_an_empty_cell_of_a_workbook_of_one_column(tmp_path):
    pd.DataFrame({"y": [1.5, np.nan, 3.5]}).to_excel(tmp_path / "y.xlsx", index=False)
    assert read_table(tmp_path / "y.xlsx")["y"].isna().tolist() == [False, True, False]
