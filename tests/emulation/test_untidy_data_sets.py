"""The default on two public tables: one with wild runs, and one whose noise varies."""

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayes_emul.BayesEmulWarning")]


def test_radiative_shock(data_folder):
    runs = pd.read_csv(data_folder / "crash_breakout" / "CRASHBreakout.csv").iloc[:, 3:]
    y, errors = runs.pop("breakout.time"), []
    for held in np.array_split(np.random.default_rng(0).permutation(len(y)), 9):
        emulator = be.emulate(runs.drop(held), y.drop(held), seed=0)
        errors += list(np.abs(emulator.predict(runs.loc[held]).mean - y[held]))
    assert np.mean(errors) < 3.0


def test_assemble_to_order(data_folder):
    folder = data_folder / "assemble_to_order"
    train, test = (pd.read_csv(folder / f"{name}.converted.csv") for name in ("train", "test"))
    found = be.emulate(train, "profit", seed=0).predict(test)
    assert (
        np.mean(-((test.profit - found.mean) ** 2) / found.variance - np.log(found.variance)) > 4.3
    )
