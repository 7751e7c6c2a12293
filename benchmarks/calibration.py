"""From the tables to 10,000 effective draws of a parameter, beside the peers."""

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.running.diagnostics import ess_bulk
from benchmarks import peer_calibrators as peers
from benchmarks import workloads
from benchmarks.measuring import Results, prediction_scores, sample_scores, timed

EFFECTIVE_DRAWS = 10_000
LEAST_RATIOS = {"surmise": 2, "impala": 10, "PyMC with nutpie": 30}


def run(results: Results) -> None:
    data, share = workloads.field_problem(), 0.02 if results.quick else 1.0
    _ours(data, 50)  # loads or compiles the hot loops
    rows = {
        "bayes_emul": _ours(data, EFFECTIVE_DRAWS * share),
        "surmise": _peer(data, peers.surmise(data, int(20_000 * share))),
        "impala": _peer(data, peers.impala(data, int(15_000 * share), results.quick)),
        "PyMC with nutpie": _peer(data, peers.pymc(data, int(500 * share), results.quick)),
    }
    table = pd.DataFrame(rows).T.rename_axis("tool")
    results.table(
        "Calibration (the true value is 0.4; shorter runs' sampling is scaled up to 10,000 "
        "effective draws)",
        table,
    )
    rates = table["ESS per second"]
    for peer, least in LEAST_RATIOS.items():
        results.target(f"ESS per second over {peer}'s", rates.iloc[0] / rates[peer], least=least)
    results.target("Field CRPS", table["CRPS"].iloc[0], most=0.033)


def _ours(data: dict[str, Floats], effective: float) -> dict[str, float]:
    """Sampled with the defaults, then extended until it really has so many effective draws."""
    emulator, fit_seconds = timed(workloads.field_emulator, data)
    posterior, seconds = timed(lambda: workloads.field_calibration(emulator, data).sample(seed=1))
    while (ratio := effective / ess_bulk(posterior.draws["x3"])) > 1:
        posterior, more = timed(posterior.extend, int(posterior.shape[1] * (ratio - 1)) + 100)
        seconds += more
    prediction = posterior.predict(data["test_x"], kind="observation")
    scores = prediction_scores(prediction, data["test_y"], data["test_truth"])
    return _speed(posterior.draws["x3"], fit_seconds, seconds) | scores


def _peer(data: dict[str, Floats], run: peers.PeerRun) -> dict[str, float]:
    speed = _speed(run.parameter, run.fit_seconds, run.sampling_seconds)
    if run.reality is None:
        return speed
    observed = np.random.default_rng(0).normal(run.reality, run.noise_sd)
    mean = run.reality.mean(axis=0)
    return speed | sample_scores(observed, mean, data["test_y"], data["test_truth"])


def _speed(draws: Floats, fit_seconds: float, sampling_seconds: float) -> dict[str, float]:
    effective = float(ess_bulk(draws))
    seconds = fit_seconds + sampling_seconds * max(1.0, EFFECTIVE_DRAWS / effective)
    return {
        "mean": draws.mean(),
        "5%": np.quantile(draws, 0.05),
        "95%": np.quantile(draws, 0.95),
        "fit seconds": fit_seconds,
        "sampling seconds": sampling_seconds,
        "ESS": effective,
        "ESS per second": EFFECTIVE_DRAWS / seconds,
    }
