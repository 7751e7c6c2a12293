import numpy as np
import pandas as pd
import pytest

import bayes_emul as be


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_emul.data.errors.BayesEmulWarning")
@pytest.mark.parametrize(("noise", "most"), [("gaussian", 3.8), ("student", 3.2)])
def test_error_and_coverage_over_forty_splits(data_folder, noise, most):
    runs = pd.read_csv(data_folder / "crash_breakout" / "CRASHBreakout.csv").iloc[:, 3:]
    y, rng = runs.pop("breakout.time").to_numpy(), np.random.default_rng(0)
    errors, covered = [], []
    for split in range(40):
        test, train = np.split(rng.permutation(104), [11])
        emulator = be.emulate(
            runs.iloc[train], y[train], method=be.AdaptiveChaos(noise=noise), seed=split
        )
        prediction = emulator.predict(runs.iloc[test])
        lower, upper = prediction.interval(0.9)
        errors.append(np.abs(prediction.mean - y[test]))
        covered.append((lower <= y[test]) & (y[test] <= upper))
    print(f"{noise}: error {np.mean(errors):.2f} ps, coverage {np.mean(covered):.3f}")
    assert np.mean(errors) < most
    assert 0.85 <= np.mean(covered) <= 0.96
