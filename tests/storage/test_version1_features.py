"""Whatever the released code could save opens with the same meaning."""

import json
from pathlib import Path

import numpy as np
import pytest
from sample_questions import answer, load_sample
from scipy.special import ndtri

import bayes_emul as be
from bayes_emul.calibration.statement import defaults

FEATURES = Path(__file__).parent / "samples" / "version1" / "features"
POSTERIORS = sorted(FEATURES.glob("posterior*.json"))
# Experiments that share an emulator now share their data in predictions, as in the likelihood.
# More data move a prediction by less than its earlier sd, on average.
LINKED = {"posterior_experiments": ("first/", "second/")}

pytestmark = pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")


def sample(path):
    record = json.loads(path.read_text())
    return load_sample(path.with_suffix(".nc"), record["question"]), record


@pytest.mark.parametrize("path", sorted(FEATURES.glob("*.json")), ids=lambda path: path.stem)
def test_a_released_file_gives_the_released_answers(path):
    fit, record = sample(path)
    answers = answer(fit, record["question"])
    assert set(answers) == set(record["answers"])
    for name, expected in record["answers"].items():
        # A process's sd is a small difference of large numbers, whose rounding changes with the
        # BLAS. So there is an absolute tolerance too, for outputs that are near 1.
        allowed = 1e-6
        if name.startswith(LINKED.get(path.stem, ())):
            allowed += np.max(record["answers"][name.rpartition("/")[0] + "/sd"])
        np.testing.assert_allclose(answers[name], expected, rtol=1e-6, atol=allowed, err_msg=name)


@pytest.mark.parametrize("path", POSTERIORS, ids=lambda path: path.stem)
def test_a_released_posterior_keeps_its_priors_and_likelihood(path, monkeypatch):
    for name in ("_TYPICAL_SD", "_TYPICAL_LENGTH", "_LENGTH_SPREAD"):
        monkeypatch.setattr(defaults, name, 2 * getattr(defaults, name))
    posterior, record = sample(path)
    model, priors = posterior.exact_model, record["scale_priors"]
    scores = ndtri(priors["levels"])[:, None]
    for name, expected in priors["quantiles"].items():
        unknown = model.unknowns.named[name]
        found = unknown.from_scores(scores * np.ones(unknown.size))
        np.testing.assert_allclose(found, expected, rtol=1e-9, err_msg=name)
    at = {name: np.array(values) for name, values in record["log_likelihood"]["at"].items()}
    for name, expected in at.items():
        np.testing.assert_allclose(posterior.values[name][[0, 7, 19]], expected, err_msg=name)
    found = model.log_likelihood_at(at)
    np.testing.assert_allclose(found, record["log_likelihood"]["values"], rtol=1e-5)


@pytest.mark.parametrize("name", ["function", "function_curve", "function_outputs", "experiments"])
def test_a_released_posterior_has_its_groups_without_its_function(name, tmp_path):
    path = FEATURES / f"posterior_{name}.nc"
    be.load(path).save(tmp_path / "again.nc")
    groups = be.load(tmp_path / "again.nc").idata_groups
    for variable, observed in groups["observed_data"].items():
        replicated = groups["posterior_predictive"][variable]
        apart = (replicated.mean(["chain", "draw"]) - observed) / replicated.std(["chain", "draw"])
        assert abs(apart).max() < 3


@pytest.mark.parametrize("name", ["log_learned_noise", "joint", "student_discrepancy"])
def test_a_released_posterior_extends(name):
    posterior, _ = sample(FEATURES / f"posterior_{name}.json")
    longer = posterior.extend(10, workers=1)
    assert longer.draws["a"].shape == (2, 20)
    np.testing.assert_array_equal(longer.draws["a"][:, :10], posterior.draws["a"])
