"""Real runs and real measurements, with default settings. Run with `-s` to see the figures."""

import numpy as np
import pandas as pd
import pytest

import bayes_emul as be


def assert_converged(posterior, names):
    table = posterior.convergence.loc[names]
    print(table.agg({"r_hat": "max", "ess_bulk": "min"}).to_dict(), posterior.shape[1], "draws")
    assert table["r_hat"].max() <= 1.01 and table["ess_bulk"].min() >= 400


@pytest.fixture(scope="module")
def spot_weld(data_folder):
    runs, field = (
        pd.read_csv(data_folder / "spotweld" / f"spotweld{part}.converted.csv")
        for part in ("model", "field")
    )
    return be.emulate(runs, "diameter", seed=1), field


def test_spot_weld_converges(spot_weld):
    emulator, field = spot_weld
    model = be.Calibration(emulator, be.Observations(field, "diameter"), {"tuning": (0.8, 8.0)})
    posterior = model.sample(seed=1)
    assert_converged(posterior, posterior.convergence.index)
    assert posterior.idata_groups["log_likelihood"]["diameter"].shape[-1] == 12


@pytest.mark.slow
def test_on_spot_welds_left_out_the_discrepancy_lowers_the_error(spot_weld):
    (emulator, field), errors = spot_weld, {"auto": [], None: []}
    for _, held in field.groupby(["load", "current", "thickness"]):
        rest = be.Observations(field.drop(held.index), "diameter")
        for discrepancy, own in errors.items():
            model = be.Calibration(emulator, rest, {"tuning": (0.8, 8.0)}, discrepancy=discrepancy)
            own.append(
                model.sample(1, draws=250).predict(held[:1]).mean[0] - held["diameter"].mean()
            )
    with_it, without = (np.sqrt(np.mean(np.square(own))) for own in errors.values())
    print(f"RMSE with a discrepancy {with_it:.3f}, without {without:.3f}")
    assert with_it < without


@pytest.mark.slow
def test_three_flyer_plate_shots_calibrate_together(data_folder):
    folder, features, experiments = data_folder / "al5083_flyer", [3, 5, 7, 9], {}
    design = be.read_table(folder / "Al.trial5.design.txt")
    for shot in ("104", "105", "106"):
        simulated = 1e4 * pd.read_csv(folder / f"features_cdf{shot}S.csv").iloc[:, features]
        measured = pd.read_csv(folder / f"features_cdf_obs{shot}S.csv").to_numpy()[0, features]
        field = be.Observations(None, measured, sd=0.02 * measured)
        experiments[shot] = be.Experiment(be.emulate(design, simulated, seed=1), field)
    posterior = be.Calibration(experiments, parameters=list(design)).sample(seed=1)
    assert_converged(posterior, list(design))
    dominated = {f.subject for f in posterior.findings if f.kind == "emulator_error"}
    assert {"V4", "V8"} <= dominated and "V6" not in dominated


@pytest.mark.slow
def test_shock_locations_outside_the_runs_are_named(data_folder):
    folder = data_folder / "crash_shock_location"
    runs = be.read_table(folder / "RS12_SLwithUnnormalizedInputs.csv")
    field = be.read_table(folder / "CRASHExpt_clean.csv")
    emulator = be.emulate(runs, "ShockLocation", groups="FileNumber", seed=1)
    names, data = (
        ["ElectronFluxLimiter", "EnergyScaleFactor"],
        be.Observations(field, "ShockLocation"),
    )
    posterior = be.Calibration(emulator, data, names, fixed={"BeThickness": 21}).sample(seed=1)
    print(posterior)
    assert_converged(posterior, names)
    outside = {f.subject: f.rows for f in posterior.findings if f.kind == "field_outside"}
    assert outside == {
        "TubeDiameter": (12, 13, 14, 18, 19),
        "Time": (14,),
        "GasPressure": tuple(np.flatnonzero(~field["GasPressure"].between(1.1, 1.2032))),
    }
