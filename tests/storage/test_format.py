"""The format is as its page says, and files that users already have keep loading."""

import dataclasses
import datetime
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from format_page import PAGE, expected_page
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from small_fits import SAMPLES, answers

import bayes_emul as be
from bayes_emul.io.storage.groups import from_groups, to_groups
from bayes_emul.io.storage.kinds import declared_kinds, declaring_modules
from bayes_emul.io.storage.netcdf import read_netcdf, write_netcdf
from bayes_emul.io.storage.schema import Record, from_record, to_record


def test_the_page_lists_every_kind_and_field():
    assert PAGE.read_text(encoding="utf-8") == expected_page(), "Run tests/storage/format_page.py."


def test_no_two_kinds_share_a_name_or_a_class():
    kinds = [kind for module in declaring_modules() for kind in module.KINDS]
    assert len({kind.name for kind in kinds}) == len({kind.cls for kind in kinds}) == len(kinds)


def attribute_names(cls):
    return [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


@pytest.mark.parametrize("kind", declared_kinds().values(), ids=lambda kind: kind.name)
def test_every_attribute_is_stored_or_derived(kind):
    attributes = set(getattr(kind.cls, "_fields", ()) or attribute_names(kind.cls))
    fields = {field.attribute or name: field for name, field in kind.fields.items()}
    assert attributes <= {name for name, f in fields.items() if kind.build or not f.of}.union(
        kind.derived
    )
    assert {name for name, field in fields.items() if not field.of} <= attributes


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("version1/*.nc")), ids=lambda path: path.stem)
def test_a_sample_gives_its_recorded_answers(path):
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    # A process's sd is a small difference of large numbers, whose rounding changes with the BLAS.
    # So the tolerance is relative to the outputs, which are near 1.
    np.testing.assert_allclose(answers(be.load(path)), expected, rtol=0, atol=1e-7)


KEYS = st.text() | st.sampled_from(["@kind", "@array", "@items"]) | st.tuples(st.text(), st.text())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.tuples(inner, inner) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


@given(VALUES)
def test_plain_values_come_back(value):
    assert repr(from_groups(to_groups(Record("any", {"a": value}))).fields["a"]) == repr(value)


ARRAYS = arrays.arrays(
    st.sampled_from(["f8", "i4", "u1", "?", "U3", "M8[s]"]),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)


@settings(max_examples=25, deadline=None)
@given(st.dictionaries(st.text(max_size=2), ARRAYS, max_size=4), ARRAYS)
def test_arrays_come_back_and_xarray_opens_them(tmp_path_factory, named, other):
    path = tmp_path_factory.getbasetemp() / "arrays.nc"
    inner = Record("inner", {"run": other.T}, {"run": "run a"})
    write_netcdf(path, Record("any", {"a": named, "b": (inner, inner)}, {"a": "run"}), {})
    fields = read_netcdf(path).fields
    assert list(fields["a"]) == list(named)
    for name, array in named.items():
        np.testing.assert_array_equal(fields["a"][name], array, strict=True)
    first, second = fields["b"]
    assert first is second
    np.testing.assert_array_equal(first.fields["run"], other.T, strict=True)
    assert first.fields["run"].flags.f_contiguous or other.dtype.kind in "UM"
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        assert tree.load()["fit/b_0"].attrs["kind"] == "inner"


MOMENT, WHILE = pd.Timestamp("2024-03-02 14:30:01.000002", tz="Europe/Paris"), pd.Timedelta("36h")


@pytest.mark.parametrize(
    "value",
    [
        *(MOMENT, MOMENT.to_pydatetime(), MOMENT.to_datetime64(), MOMENT.date()),
        *(datetime.time(14, 30), WHILE, WHILE.to_pytimedelta(), WHILE.to_timedelta64()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_fixed_time_comes_back(value):
    kinds = declared_kinds()
    found = from_record(from_groups(to_groups(to_record(value, kinds))), kinds)
    assert type(found) is type(value) and found == value


def test_a_large_array_is_stored_once():
    parts = tuple(Record("part", {"points": np.arange(4000.0) + (k == 2)}) for k in range(3))
    groups = to_groups(Record("any", {"parts": parts}))
    assert sum(len(group.arrays) for group in groups.values()) == 2
    assert [part.fields["points"][0] for part in from_groups(groups).fields["parts"]] == [0, 0, 1]
