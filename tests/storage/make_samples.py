"""Write the missing samples of the present format: `python tests/storage/make_samples.py`.

Together they hold every field of every kind. Beside each `NAME.nc`, `NAME.json` has the `question`
and `answers` of `sample_questions`. A sample stands for files that users have, so it is never
written again.
"""

import datetime
import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sample_questions import KINDS, answer, dated, decay, ordered
from scipy import stats
from small_fits import BRIEF_CHAOS, METHODS, NEW, SAMPLES, make_emulator

import bayes_emul as be
from bayes_emul.emulators.methods.fronts import Fronts
from bayes_emul.io.storage import save
from bayes_emul.io.storage.versions import FORMAT_VERSION

FOLDER = SAMPLES / f"version{FORMAT_VERSION}"
PROCESS = be.GaussianProcess(kernel="matern52")
PRIORS = {"a": (1, 3), "b": (0.5, 2)}
CUBE = dict.fromkeys("abc", (0, 1))
X = np.linspace(0.1, 0.9, 6)
Y = decay(X, 2.0, 1.2) + np.array([0.03, -0.05, 0.02, 0.06, -0.04, 0.01])


def fit(x, y, method=PROCESS, **options):
    return be.emulate(x, y, method=method, seed=1, workers=1, **options)


def asked_near(x, emulator):
    """Midway between runs in the continuous inputs."""
    return emulator, {"x": ((x[:2] + x[2:4].to_numpy()) / 2).to_dict("list")}


def treatments():
    x = pd.concat([be.design(CUBE, 40, seed=0)] * 3, ignore_index=True)
    errors = np.random.default_rng(1).normal(size=(2, len(x)))
    y = pd.DataFrame(
        {
            "wild": (3 * x.a + np.sin(4 * x.b) + 0.01 * errors[0]).mask(x.index == 2, 50),
            "noisy": np.sin(4 * x.a) + (0.02 + 0.5 * x.a**2) * errors[1],
            "decades": np.exp(12 * x.a - 9 * x.b**2),
            "floored": np.where(x.a < 0.5, np.maximum(np.cos(5 * x.a), 0), 0.0),
        }
    )
    y[x.b + x.c > 1.5] = -999
    return asked_near(
        x, fit(x, y, be.GaussianProcess(), bounds={"floored": (0, 1)}, transform="auto")
    )


def floor():
    x = be.design(CUBE, 60, seed=0)
    y = np.maximum(0, x.a - 0.7 * x.b + np.random.default_rng(1).normal(0, 0.05, 60)).rename("y")
    return asked_near(x, fit(x, y, bounds=(0, None), transform="auto"))


def laws():
    drawn = pd.DataFrame(np.random.default_rng(1).lognormal(size=(50, 2)), columns=["u", "v"])
    stated = {
        "t": be.Periodic(0, 360),
        "w": stats.truncate(stats.Normal(mu=0.5, sigma=0.3), 0, 1),
        "cracks": stats.rv_discrete(values=([0, 1, 3], [0.5, 0.3, 0.2])),
        ("a", "b"): be.Copula([(0, 1), stats.gamma(2)], 0.5),
        ("p", "q", "r"): stats.dirichlet([1, 2, 3]),
        ("u", "v"): drawn,
    }
    x = be.design(stated, 32, seed=1).assign(code=np.arange(32) % 3, twice=lambda x: 2 * x.a)
    x["day"] = pd.date_range("2024-01-01", periods=32)[np.argsort(x.w + x.b)].astype(str)
    y = (x.a + x.p + x.code + np.sin(np.radians(x.t))).rename("y")
    return fit(x[:30], y[:30], inputs=stated), {"x": x[30:].to_dict("list")}


def front():
    x = be.design(CUBE, 60, seed=1)[["a", "b"]]
    return asked_near(x, fit(x, ((x.a + x.b > 1) + x.a).rename("y"), Fronts()))


def many_runs():
    x = be.design(CUBE, 80, seed=1)
    method = be.GaussianProcess(kernel="matern52", exact_runs=50)
    return asked_near(x, fit(x, np.sin(3 * x.a + x.b * x.c).rename("y"), method))


def fidelities():
    x = be.design(PRIORS, 22, seed=1).assign(mesh=[1] * 16 + [2] * 6)
    y = (x.mesh * np.sin(x.a * x.b) + 0.1 * (x.mesh - 1) * x.a).rename("y")
    return asked_near(x[["a", "b"]], fit(x, y, fidelity="mesh"))


def curve():
    x, t = be.design(PRIORS, 14, seed=1), np.linspace(0, 1, 12)
    curves = np.array([decay(t, a, b) for a, b in x.to_numpy()])
    return asked_near(x, fit(x, curves, coordinate={"t": t}, components=2))


def sampled(calibration, **question):
    posterior = calibration.sample(seed=1, chains=2, draws=10, workers=1)
    return posterior, {"x": {"x": [0.25, 0.7]}, "kinds": KINDS} | question


def decay_emulator(method=PROCESS):
    x = be.design({"x": (0, 1), **PRIORS}, 18, seed=1)
    return fit(x, decay(**x).rename("y"), method, inputs={"x": (0, 1), **PRIORS})


def experiments():
    emulator, field = decay_emulator(), be.Observations({"x": X}, Y, sd=0.05)
    inexact = be.Observations({"x": X}, Y, sd=0.05, dof=4, x_sd={"x": 0.02})
    several = {
        "plain": be.Experiment(emulator, inexact),
        "scaled": be.Experiment(emulator, field, discrepancy=be.ScaledGPDiscrepancy()),
        "orthogonal": be.Experiment(decay, field, discrepancy=be.OrthogonalGPDiscrepancy()),
    }
    priors = PRIORS | {"a": be.Population(mean=(1, 3), sd=(0, 0.3))}
    calibration = be.Calibration(several, parameters=priors, constraints=["b < 1.9", ordered])
    given = {"simulator": {"orthogonal": "decay"}, "constraints": ["ordered"]}
    return sampled(calibration, experiments=list(several), **given)


def errors():
    counts = np.round(10 * Y)
    fields = {
        "counts": be.Observations({"x": X}, np.round(Y), error="poisson"),
        "trials": be.Observations({"x": X + 1}, counts // 3, error="binomial", trials=20),
        "limited": be.Observations({"x": X}, Y, sd=0.1, error="lognormal", below=0.8),
        "drifting": be.Observations({"x": X}, Y, autocorrelation=True),
    }
    several = {name: be.Experiment(decay, field) for name, field in fields.items()}
    priors = {("a", "b"): be.Copula([(1.5, 2.2), (1, 2)], 0.5)}
    calibration = be.Calibration(several, parameters=priors, discrepancy=None)
    given = {"simulator": dict.fromkeys(fields, "decay"), "x": {"x": [1.2]}, "kinds": ["reality"]}
    return sampled(calibration, experiments=list(fields), **given)


def joint():
    field, emulator = be.Observations({"x": X}, Y, sd=0.05), decay_emulator(BRIEF_CHAOS)
    return sampled(be.Calibration(emulator, field, PRIORS, discrepancy=None, coupling="joint"))


def fixed_times():
    day, wait = pd.Timestamp("2024-03-02 14:30"), pd.Timedelta("36h")
    days = day, day.to_pydatetime(), day.to_datetime64(), day.date(), datetime.time(14, 30)
    fixed = {"times": (*days, wait, wait.to_pytimedelta(), wait.to_timedelta64())}
    field = be.Observations({"x": X}, Y, sd=0.05)
    calibration = be.Calibration(dated, field, PRIORS, discrepancy=None, fixed=fixed)
    return sampled(calibration, simulator="dated")


def resumable():
    """The one sample that keeps its sampler's state, as every posterior that users save does."""
    field = be.Observations({"x": X}, Y, sd=0.05)
    calibration = be.Calibration(decay, field, PRIORS, discrepancy=None)
    return sampled(calibration, simulator="decay", kinds=["reality"])


def campaign():
    field = be.Observations({"x": X}, Y, sd=0.05)
    calibration = be.Calibration(decay, field, PRIORS, discrepancy=None)
    posterior = calibration.sample(seed=1, chains=2, draws=10, workers=1, budget=16)
    return posterior, {"x": {"x": [0.25, 0.7]}, "kinds": ["reality"]}


def match():
    field = be.Observations({"x": X}, Y, sd=0.05)
    found = be.history_match(decay_emulator(), field, constraints=[ordered], seed=1)
    return found, {"parameters": {"a": [2, 1.5], "b": [1.2, 1.8]}, "constraints": ["ordered"]}


MAKERS = {
    **{name: lambda m=method: (make_emulator(m), {"x": NEW}) for name, method in METHODS.items()},
    **{
        f.__name__: f for f in (treatments, floor, laws, front, many_runs, fidelities, curve, match)
    },
    **{
        f"posterior_{f.__name__}": f
        for f in (experiments, errors, joint, fixed_times, resumable, campaign)
    },
}


def main():
    warnings.simplefilter("ignore", be.BayesEmulWarning)
    FOLDER.mkdir(exist_ok=True)
    for name, make in MAKERS.items():
        if (FOLDER / f"{name}.nc").exists():
            continue
        made, question = make()
        record = {"question": question, "answers": answer(made, question)}
        if isinstance(made, be.Posterior):
            # What only takes room: most draws of the prior, and the sampler's state.
            prior = {key: draws[:20] for key, draws in made.prior.items()}
            made = replace(
                made, prior=prior, resume=made.resume if name == "posterior_resumable" else None
            )
        save(made, FOLDER / f"{name}.nc", {})
        text = json.dumps(record, default=np.ndarray.tolist)
        (FOLDER / f"{name}.json").write_text(text + "\n")
        print(name, (FOLDER / f"{name}.nc").stat().st_size // 1000, "kB", flush=True)


if __name__ == "__main__":
    main()
