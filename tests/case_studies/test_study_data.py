"""Locating the public data. Downloads come from a server on this machine."""

import functools
import hashlib
import http.server
import threading

import pandas as pd
import pooch
import pytest

from case_studies import data
from case_studies.common import markdown_table

CONTENT = b"x,y\n1,2\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The one file of a data set `toy`, on a local server that stands in for the public one."""
    path = tmp_path / "public" / "commit" / "runs.csv"
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "public")
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    source = data.Source("commit", {"runs.csv": hashlib.sha256(CONTENT).hexdigest()})
    monkeypatch.setattr(data, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(data, "SOURCES", {"toy": source})
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BAYES_EMUL_DATA", raising=False)
    yield path
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(served):
    assert data.data_file("toy", "runs.csv").read_bytes() == CONTENT
    served.unlink()
    assert data.data_file("toy", "runs.csv").read_bytes() == CONTENT


def test_a_file_in_a_subfolder(served):
    (served.parent / "deeper").mkdir()
    served.rename(served.parent / "deeper" / served.name)
    data.SOURCES["toy"].subfolders["runs.csv"] = "deeper"
    assert data.data_file("toy", "runs.csv").read_bytes() == CONTENT


def test_a_changed_file_is_refused(served):
    served.write_bytes(b"x,y\n1,3\n")
    with pytest.raises(data.MissingDataError, match=r"SHA256.*set BAYES_EMUL_DATA"):
        data.data_file("toy", "runs.csv")


def test_a_failed_download_says_how_to_get_the_file(served):
    served.unlink()
    with pytest.raises(data.MissingDataError, match=r"put it at <folder>/toy/runs\.csv"):
        data.data_file("toy", "runs.csv")


def test_a_named_folder_is_the_only_place_looked_in(served, tmp_path, monkeypatch):
    monkeypatch.setenv("BAYES_EMUL_DATA", str(tmp_path))
    with pytest.raises(data.MissingDataError, match="does not exist"):
        data.data_file("toy", "runs.csv")


def test_the_checksums_are_those_of_the_real_files(data_folder):
    for data_set, source in data.SOURCES.items():
        for name, checksum in source.checksums.items():
            content = (data_folder / data_set / name).read_bytes()
            assert hashlib.sha256(content).hexdigest() == checksum


def test_markdown_table():
    table = pd.DataFrame({"a|b": [0.123456, None], "n": [12345.6, 2.0]}, index=["p", "q"])
    assert markdown_table(table.rename_axis("row")).splitlines() == [
        r"| row | a\|b | n |",
        "| --- | --- | --- |",
        "| p | 0.123 | 12,346 |",
        "| q |  | 2 |",
    ]
