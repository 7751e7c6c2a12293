"""Files of format 2 keep opening with the answers of the fits that were saved."""

import json

import numpy as np
import pytest
from sample_questions import answer, load_sample
from small_fits import SAMPLES

from bayes_emul.io.storage.kinds import declared_kinds
from bayes_emul.io.storage.netcdf import read_netcdf
from bayes_emul.io.storage.schema import records_in

FILES = sorted((SAMPLES / "version2").glob("*.nc"))


@pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_sample_gives_its_recorded_answers(path):
    record = json.loads(path.with_suffix(".json").read_text())
    answers = answer(load_sample(path, record["question"]), record["question"])
    assert set(answers) == set(record["answers"])
    for name, expected in record["answers"].items():
        # As for version 1, a process's sd needs an absolute tolerance.
        np.testing.assert_allclose(answers[name], expected, rtol=1e-6, atol=1e-6, err_msg=name)


def test_the_samples_hold_every_field_that_a_release_must_keep():
    records = records_in(list(map(read_netcdf, FILES)))
    found = {(record.kind, field) for record in records for field in record.fields}
    # Any release may change the parts of `resume`, so a new one of those needs no sample.
    kinds = {
        name: kind for name, kind in declared_kinds().items() if "`resume`" not in kind.meaning
    }
    kept = {(name, field) for name, kind in kinds.items() for field in kind.fields}
    assert not kept - found, "Add a sample to tests/storage/make_samples.py."
