"""Whatever the released code could save opens with the same meaning."""

import json
from pathlib import Path

import numpy as np
import pytest
from sample_questions import answer, load_sample

FEATURES = Path(__file__).parent / "samples" / "version1" / "features"


@pytest.mark.parametrize("path", sorted(FEATURES.glob("*.json")), ids=lambda path: path.stem)
def test_a_released_file_gives_the_released_answers(path):
    record = json.loads(path.read_text())
    question = record["question"]
    answers = answer(load_sample(path.with_suffix(".nc"), question), question)
    assert set(answers) == set(record["answers"])
    for name, expected in record["answers"].items():
        # A process's sd is a small difference of large numbers, whose rounding changes with the
        # BLAS. So there is an absolute tolerance too, for outputs that are near 1.
        np.testing.assert_allclose(answers[name], expected, rtol=1e-6, atol=1e-6, err_msg=name)
