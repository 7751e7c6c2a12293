"""The Al-5083 case study, from its files to the posterior, beside impala."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes_emul as be
import case_studies.al5083
from bayes_emul._numerics.arrays import Floats
from bayes_emul.mcmc.running.diagnostics import ess_bulk
from benchmarks.measuring import Results, timed
from case_studies.data import SOURCES, data_file

_CHAINS, _STEPS, _BURNED_SHARE = 2, 10_000, 0.25


def run(results: Results) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in SOURCES["al5083_flyer"].checksums:
            shutil.copyfile(data_file("al5083_flyer", name), Path(folder, name))
        path = shutil.copy(Path(case_studies.al5083.__file__).with_name("problem.toml"), folder)
        problem = be.read_problem(path)
        if results.quick:
            problem = problem.overridden({"method": "polynomial_chaos"})
        model, fit_seconds = timed(problem.calibration)
        posterior, seconds = timed(model.sample, seed=1, draws=50 if results.quick else None)
        posterior.save(saved := Path(folder, "posterior.nc"))
        megabytes = saved.stat().st_size / 1e6
    rows = {
        "bayes_emul": _speed(np.stack(list(posterior.draws.values()), -1), fit_seconds, seconds),
        "impala": _speed(*_impala(model, results.quick)),
    }
    results.table("Al-5083", table := pd.DataFrame(rows).T.rename_axis("tool"))
    results.target("Al-5083: seconds in all", fit_seconds + seconds, most=180)
    results.target("Al-5083: seconds of sampling", seconds, most=30)
    results.target("Al-5083: megabytes", megabytes, most=20)
    ours, theirs = table["ESS per second"]
    results.target("Al-5083: ESS per second over impala's", ours / theirs, least=2)


def _speed(draws: Floats, fit_seconds: float, sampling_seconds: float) -> dict[str, float]:
    """Of `draws` (chain, draw, parameter), judged by the slowest parameter."""
    effective = min(float(ess_bulk(each)) for each in np.moveaxis(draws, -1, 0))
    return {
        "fit seconds": fit_seconds,
        "sampling seconds": sampling_seconds,
        "least ESS": effective,
        "ESS per second": effective / (fit_seconds + sampling_seconds),
    }


def _impala(model: be.Calibration, quick: bool) -> tuple[Floats, float, float]:
    """A BASS emulator of each shot, and adaptive Metropolis chains that are told the errors."""
    import pyBASS
    from impala import superCal

    np.random.seed(0)  # noqa: NPY002 - both draw from numpy's global state
    names, steps = list(model.parameters), 400 if quick else _STEPS
    setup: Any = superCal.CalibSetup({n: np.array(model.parameters[n].support) for n in names})
    settings = {"verbose": False} | ({"nmcmc": 400, "nburn": 300} if quick else {})
    fit_seconds = 0.0
    for shot in model.experiments.values():
        runs, y = shot.emulator, shot.observations.y[0]
        x = pd.DataFrame(runs.x, columns=runs.inputs.names)[names].to_numpy()
        bass, seconds = timed(pyBASS.bassPCA, x, runs.y, npc=len(y), **settings)
        emulator = superCal.ModelBassPca_mult(bass, names, s2="fix")
        setup.addVecExperiments(y, emulator, shot.observations.sd[0], [50] * len(y), range(len(y)))
        fit_seconds += seconds
    setup.setTemperatureLadder(np.ones(1))
    setup.setMCMC(steps)
    chains, seconds = timed(lambda: [superCal.calibPool(setup).theta[:, 0] for _ in range(_CHAINS)])
    return np.array(chains)[:, int(_BURNED_SHARE * steps) :], fit_seconds, seconds
