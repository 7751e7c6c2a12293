"""Files as people save them give the clean file's values, or a message with the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_emul import DataError, read_table
from bayes_emul.io.tables import csv_text

CLEAN = {"load": [4.5, 1200.0, -0.25], "grade": ["mild", "hard", "mild"], "size": [1.0, 2.0, 3.5]}
BODY = "4.5,mild,1\n1200,hard,2\n-0.25,mild,3.5\n"
CSV = "load,grade,size\n" + BODY
SAME = {
    "byte-order mark": "\ufeff" + CSV,
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "aligned with spaces": "  " + CSV.replace(",", "    ").replace("\n", " \n "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "spaces after commas": CSV.replace(",", " , "),
    "empty rows": "\n" + CSV.replace("\n", "\n\n,,\n"),
    "empty last column": CSV.replace("\n", ",\n"),
    "separator after the values only": "load,grade,size\n" + BODY.replace("\n", ",\n"),
    "title": "Weld runs\n" + CSV,
    "title with separators": "Runs, batch 2, final\n\n" + CSV,
    "export details": "Exported by,Ana\nRuns,3\n" + CSV,
    "group names": "Inputs,,Output\n" + CSV,
    "comments": "# made by the solver\n# load,grade,size\n" + BODY + "# done\n",
    "numpy's header": ("# " + CSV).replace(",", " "),
    "Excel's hint": "sep=;\n" + CSV.replace(",", ";"),
    "R's row names": 'load grade size\n"7" 4.5 mild 1\n"8" 1200 hard 2\n"9" -0.25 mild 3.5\n',
    "an unnamed index": ",load,grade,size\n0,4.5,mild,1\n1,1200,hard,2\n2,-0.25,mild,3.5\n",
    "underlined names": "load,grade,size\n----,-----,----\n" + BODY,
    "a Markdown fence": f"```csv\n{CSV}```\n",
    "Fortran": CSV.replace("1200", "1.2D+03").replace("-0.25", "-.25d0"),
    "thousands": CSV.replace("1200", '"1,200.0"'),
    "typographic minus": CSV.replace("-", "\N{MINUS SIGN}"),
}
REFUSED = {
    "mistyped cell": (CSV.replace("1200", "12OO"), "row 3, column 'load': '12OO'"),
    "mistyped first cell": (CSV.replace("4.5", "4.S"), "row 2, column 'load': '4.S'"),
    "mistyped lone column": ("y\n1.o\n2\n3\n", "'1.o'"),
    "one decimal comma": ("a\tb\n1.5\t1\n2,5\t2\n3.5\t3\n", "row 3, column 'a': '2,5'"),
    "ambiguous comma": ("a;b\n1,234;1\n2,500;2\n", "could be 1.234 or 1234"),
    "ambiguous point": ("a;b\n1.234;1,5\n2.500;2,5\n", "could be 1.234 or 1234"),
    "unquoted decimal commas": ("y\n1,5\n7,25\n", "1 column names for 2 columns"),
    "units in cells": ("a,b\n5 kN,1\n6 kN,2\n", "row 2, column 'a': '5 kN'"),
    "row of odd units": ("load,grade,size\nstone,kind,hands\n" + BODY, "row of units"),
    "no header": (BODY, "no row of column names"),
    "short row": ("a b c\n1 2 3\n4 6\n7 8 9\n", "row 3 has 2 values where 3"),
    "long row": ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 values where 2"),
    "open quotation": ('a,b\n1,2\n"3,4\n5,6\n7,8\n', "row 3 .*quotation"),
    "repeated name": ("a,a\n1,2\n", "two columns are named 'a'"),
    "unnamed column": ("a,,c\n1,2,3\n", "column 2 has values but no name"),
    "respelled level": (CSV.replace("hard", "Mild"), "row 3, column 'grade': 'Mild'"),
    "no rows": ("a,b\n", "no rows below"),
    "nothing": ("\n", "empty"),
}


def read_text(folder, text, /, **options):
    path = folder / "table.csv"
    path.write_bytes(text.encode())
    return read_table(path, **options)


@pytest.mark.parametrize("form", SAME)
def test_a_form_reads_like_the_clean_file(tmp_path, form):
    assert read_text(tmp_path, SAME[form]).to_dict("list") == CLEAN


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named(tmp_path, fault):
    text, message = REFUSED[fault]
    with pytest.raises(DataError, match=r"table\.csv: .*" + message):
        read_text(tmp_path, text)


def test_rows_are_numbered_as_in_the_file(tmp_path):
    assert list(read_text(tmp_path, "Title\n\na,b\n1,2\n\n3,4\n").index) == [4, 6]


def test_columns_are_found_in_any_case_and_others_may_hold_anything(tmp_path):
    frame = read_text(tmp_path, " LOAD ,note\n1,2\n3,see 2\n5,7\n", columns=["load"])
    assert frame.to_dict("list") == {"load": [1, 3, 5]}
    with pytest.raises(DataError, match="Did you mean 'load'"):
        read_text(tmp_path, CSV, columns=["laod"])


def test_failed_runs_are_missing_values(tmp_path):
    frame = read_text(tmp_path, "x,y\n1,\n2,#DIV/0!\n3,******\n4,FAILED\n5,1.5000-101\n6,2\n")
    np.testing.assert_array_equal(frame["y"], [np.nan] * 4 + [1.5e-101, 2])


def test_the_first_run_may_have_failed(tmp_path):
    frame = read_text(tmp_path, "grade,y\nmild,NA\nhard,2\nsoft,3\n")
    np.testing.assert_array_equal(frame["y"], [np.nan, 2, 3])


def test_options_settle_what_is_ambiguous(tmp_path):
    assert read_text(tmp_path, "a;b\n1,234;1\n", decimal=",")["a"].item() == 1.234
    assert read_text(tmp_path, BODY, header=list(CLEAN)).to_dict("list") == CLEAN
    assert list(read_text(tmp_path, "0.1,0.2\n5,6\n", header=1)) == ["0.1", "0.2"]
    assert list(read_text(tmp_path, "id,y\n01,1\n2b,2\n", text=["ID"])["id"]) == ["01", "2b"]


def test_one_name_is_not_taken_letter_by_letter(tmp_path):
    frame = read_text(tmp_path, "x,y,xy\n1,2,03\n", columns="xy", text="xy")
    assert frame.to_dict("list") == {"xy": ["03"]}


@pytest.mark.parametrize("header", [0, False, "infer"])
def test_a_header_as_pandas_takes_it_is_explained(tmp_path, header):
    with pytest.raises(DataError, match="counting from 1, or a list of names"):
        read_text(tmp_path, CSV, header=header)


def test_names_may_be_a_curves_coordinates(tmp_path):
    assert list(read_text(tmp_path, "theta,0.1,0.2\n1,5,6\n2,7,8\n")) == ["theta", "0.1", "0.2"]


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["made on Monday"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(CLEAN).to_excel(book, sheet_name="Runs", index=False, startrow=2, startcol=1)
    assert read_table(path).to_dict("list") == CLEAN
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"y": [1.5]}).to_excel(book, sheet_name="Field", index=False)
    with pytest.raises(DataError, match=r"book\.xlsx:Runs"):
        read_table(path)
    assert read_table(f"{path}:field").to_dict("list") == {"y": [1.5]}


def test_real_files(data_folder):
    shocks = read_table(data_folder / "crash_shock_location/RS12_SLwithUnnormalizedInputs.csv")
    assert shocks.shape == (2618, 12)
    first = shocks.iloc[0][["FileNumber", "BeThickness", "Time", "ShockLocation"]]
    assert list(first) == [97, 18, 9e-9, 1036.518]
    balls = read_table(data_folder / "ball_drop/ball.csv")
    assert (len(balls), balls.iloc[0].to_dict()) == (63, {"height": 0.178, "time": 0.27})
    flyer = read_table(data_folder / "al5083_flyer/Al.trial5.design.txt")
    assert flyer.shape == (1000, 11)
    assert list(flyer.iloc[0][["a", "delta3"]]) == [0.00424543616420845, 0.113712683176296]


def test_written_text_is_never_a_formula(tmp_path):
    frame = pd.DataFrame({"=cmd()": ["+1+1", "@SUM(A1)", "-x", "'=y"], "y": [-1.0, 2, 3, 4]})
    text = csv_text(frame)
    assert text == "'=cmd(),y\n'+1+1,-1\n'@SUM(A1),2\n'-x,3\n''=y,4\n"
    assert read_text(tmp_path, text).to_dict("list") == frame.to_dict("list")


WORDS = st.text("ab=+-@#'\",; /µ", min_size=1, max_size=6).filter(
    lambda word: word == " ".join(word.split()) and word != "y"
)


@given(WORDS, st.lists(st.tuples(WORDS, st.floats(allow_nan=False)), min_size=1, max_size=6))
def test_what_is_written_reads_back(tmp_path_factory, name, rows):
    frame = pd.DataFrame(rows, columns=[name, "y"])
    read = read_text(tmp_path_factory.mktemp("written"), csv_text(frame), text=[name])
    assert read.to_dict("list") == frame.to_dict("list")
