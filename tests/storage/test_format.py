"""Files that users already have keep loading."""

import json

import numpy as np
import pytest
from make_samples import SAMPLES, answers, stored_fields

import bayes_emul as be
from bayes_emul.io.storage import versions


def test_stored_classes_change_only_with_the_format_version():
    recorded = SAMPLES / f"version{versions.FORMAT_VERSION}" / "fields.json"
    fields = stored_fields()
    # A field with a default may be added, as older files take the default.
    fields["InputSpace"].remove("times")
    del fields["TimeScale"]
    assert fields == json.loads(recorded.read_text()), (
        "Raise FORMAT_VERSION, add a migration, and run tests/storage/make_samples.py."
    )


def test_every_earlier_version_has_a_migration_and_samples():
    assert sorted(versions.MIGRATIONS) == list(range(1, versions.FORMAT_VERSION))
    assert len(list(SAMPLES.glob("version*/posterior.nc"))) == versions.FORMAT_VERSION


def test_migrations_run_in_order(monkeypatch):
    steps = {step: lambda nodes, step=step: [*nodes, step] for step in (1, 2, 3)}
    monkeypatch.setattr(versions, "MIGRATIONS", steps)
    monkeypatch.setattr(versions, "FORMAT_VERSION", 4)
    assert versions.upgrade([], 2) == [2, 3]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*.nc")), ids=lambda path: path.stem)
def test_a_sample_gives_its_recorded_answers(path):
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    # A process's sd is a small difference of large numbers, whose rounding changes with the BLAS.
    # So the tolerance is relative to the outputs, which are near 1.
    np.testing.assert_allclose(answers(be.load(path)), expected, rtol=0, atol=1e-7)
