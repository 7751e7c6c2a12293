"""Write a sample of format version 1 for each feature, and what the released code answers for it.

This runs at commit dcc3eb5 only, whose private names it uses. With that commit checked out in
RELEASED: `PYTHONPATH=RELEASED python tests/storage/make_version1_features.py [NAME ...]`.

Beside each `NAME.nc`, `NAME.json` holds the `question` and the `answers` of `sample_questions`,
and for a posterior:

- `log_likelihood`: the released density of the data at a few values of every unknown, in the
  user's units. It leaves out all priors, a population's too. It is on the log scale of the data
  under a log transform, and is that of modular coupling. Student-t errors that are correlated
  have their weights among the unknowns.
- `scale_priors`: the quantiles of the prior of each sd and length that is learned.
"""

import json
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from bayes_emul.storage.codec import encode
from bayes_emul.storage.netcdf import write_netcdf
from sample_questions import FUNCTIONS, KINDS, answer, decay, load_sample, two_outputs
from scipy import special, stats

import bayes_emul as be

FOLDER = Path(__file__).parent / "samples" / "version1" / "features"
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
PRIORS = {"a": (1, 3), "b": (0.5, 2)}
LAWS = {"x": (0, 1), **PRIORS}
NEW_RUNS = {"x": [0.25, 0.7], "a": [1.5, 2.4], "b": [1.6, 0.9]}
NEW_CURVES = {"a": NEW_RUNS["a"], "b": NEW_RUNS["b"]}
X = np.array([0.1, 0.3, 0.3, 0.5, 0.7, 0.9])
ERRORS = np.array([0.03, -0.05, 0.02, 0.06, -0.04, 0.01])
Y = decay(X, 2.0, 1.2) + 0.05 * np.sin(6 * X) + ERRORS
T = np.linspace(0, 1, 16)
SEEN = np.array([0.05, 0.22, 0.41, 0.58, 0.77, 0.93])
TRACE = np.where(np.arange(6) == 2, np.nan, decay(SEEN, 2.0, 1.2) + ERRORS)
PROCESS = be.GaussianProcess(kernel="matern52")
CHAOS = be.AdaptiveChaos(max_terms=8, chains=2, warmup=40, draws=10, retry=False)


def fit(x, y, inputs=LAWS, method=PROCESS, **options):
    return be.emulate(x, y, inputs=inputs, method=method, seed=1, workers=1, **options)


def emulators():
    """Each emulator, and its question."""
    runs, asked = be.design(LAWS, 18, seed=1), {"x": NEW_RUNS}
    y = decay(**runs).rename("y")
    yield "plain", fit(runs, y), None
    yield "chaos", fit(runs, y, method=CHAOS), None
    renamed = runs.set_axis(["x", "a [m/s]", "draw_"], axis="columns")
    yield "odd_names", fit(renamed, y, None), None
    yield "log", fit(runs, y * (1 + runs["x"] ** 2 / 9), transform="log", units={"y": "K"}), asked
    twice = pd.concat([runs, runs], ignore_index=True)
    noisy = (decay(**twice) + np.random.default_rng(1).normal(0, 0.05, 36)).rename("y")
    yield "noisy", fit(twice, noisy, stochastic=True), asked
    yield "outputs", fit(runs, pd.DataFrame(two_outputs(**runs))), asked

    pairs = be.design(PRIORS, 14, seed=1)
    curves = np.array([decay(T, a, b) for a, b in pairs.to_numpy()])
    yield "curve", fit(pairs, curves, PRIORS, coordinate={"t": T}, components=2), {"x": NEW_CURVES}
    yield "many_outputs", fit(pairs, curves, PRIORS, components=2), {"x": NEW_CURVES}

    laws = {
        "x": stats.truncate(stats.Normal(mu=0.5, sigma=0.3), 0, 1),
        "cracks": stats.rv_discrete(values=([0, 1, 3], [0.5, 0.3, 0.2])),
        "metal": be.Categorical(["steel", "brass"], probabilities=[0.7, 0.3]),
    }
    mixed = be.design(laws, 24, seed=1)
    z = np.sin(2 * mixed["x"]) + 0.2 * mixed["cracks"] + 0.3 * (mixed["metal"] == "steel")
    z.iloc[[3, 11]] = np.nan
    points = {"x": [0.3, 0.6], "cracks": [0, 3], "metal": ["brass", "steel"]}
    yield "laws", fit(mixed, z.rename("y"), laws, CHAOS, drop_failed=True), {"x": points}

    bayesian = be.GaussianProcess(kernel="matern52", bayesian=True, chains=2, draws=20, members=4)
    yield "bayesian_process", fit(runs, y, method=bayesian), asked
    grid = be.design(LAWS, kind="sparse", degree=2)
    projected = fit(grid, decay(**grid), method=be.PolynomialChaos(estimator="projection"))
    yield "projection", projected, asked | {"needs_test_runs": True}
    yield "tested_projection", projected.with_test_runs(runs, y), asked


def calibrations(fitted):
    """Each problem, and what its question has beyond the usual."""

    def field(**errors):
        return be.Observations({"x": X}, Y, **errors)

    def problem(simulator, observations, parameters=PRIORS, discrepancy=None, **options):
        return be.Calibration(
            simulator, observations, parameters, discrepancy=discrepancy, **options
        )

    plain, process, known = fitted["plain"], be.GPDiscrepancy(), field(sd=0.05)
    function, no_design = {"simulator": "decay"}, {"x": None}
    yield "log_known_sd", problem(fitted["log"], known), {"sd": 0.05}
    yield "log_learned_noise", problem(fitted["log"], field(), discrepancy=process), {}
    yield "noisy", problem(fitted["noisy"], known), {}
    yield "joint", problem(fitted["chaos"], known, coupling="joint"), {}
    yield "known_and_learned_noise", problem(plain, field(sd=0.03, noise_sd=True)), {}

    trace = be.Observations(None, TRACE, sd=0.05, coordinate=SEEN)
    yield "curve", problem(fitted["curve"], trace), no_design
    yield "curve_discrepancy", problem(fitted["curve"], trace, discrepancy=process), no_design
    whole = be.Observations(None, decay(T, 2.0, 1.2) + np.resize(ERRORS, 16))
    yield "long_curve", problem(fitted["curve"], whole), no_design
    yield "many_outputs", problem(fitted["many_outputs"], whole, discrepancy=process), no_design
    both = pd.DataFrame(two_outputs(X, 2.0, 1.2)) + np.outer(ERRORS, [1, -80])
    both = be.Observations({"x": X}, both)
    yield "outputs", problem(fitted["outputs"], both, discrepancy=process), {}

    stated = be.GPDiscrepancy(kernel="matern32", variance=stats.lognorm(1, scale=0.01), length=0.3)
    for name, discrepancy in {
        "gp": process,
        "stated": stated,
        "scaled": be.ScaledGPDiscrepancy(),
        "orthogonal": be.OrthogonalGPDiscrepancy(),
    }.items():
        yield f"{name}_discrepancy", problem(plain, field(), discrepancy=discrepancy), {}

    yield "x_sd", problem(plain, field(sd=0.05, x_sd={"x": 0.03}), discrepancy=process), {}
    shots = be.Observations({"x": X}, Y, sd=0.05, uncertain={"b": (1, 1.5)}, groups=list("ppqqrr"))
    at = {"x": {"x": [0.25, 0.7], "b": [1.1, 1.3]}}
    yield "uncertain_groups", problem(plain, shots, {"a": (1, 3)}), at
    yield "student_discrepancy", problem(plain, field(sd=0.05, dof=4), discrepancy=process), {}
    cov = 0.05**2 * 0.5 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
    yield "cov", problem(plain, field(cov=cov)), {"sd": 0.05}
    yield "log_cov", problem(fitted["log"], field(cov=cov)), {"sd": 0.05}
    yield "log_student", problem(fitted["log"], field(sd=0.05, dof=4)), {"sd": 0.05}
    odd = {"a [m/s]": (1, 3), "draw_": (0.5, 2)}
    fixed = be.GPDiscrepancy(variance=0.01)
    yield "odd_names", problem(fitted["odd_names"], field(noise_sd=(0.01, 0.2)), odd, fixed), {}
    sines = be.Observations({"x": X}, np.sin(2 * X) + 0.5 + ERRORS, sd=0.1)
    yield "categorical", problem(fitted["laws"], sines, ["metal", "cracks"]), {}

    def batch(simulator, a, **options):
        data = be.Observations({"x": X}, decay(X, a, 1.2) + ERRORS, sd=0.05)
        return be.Experiment(simulator, data, **options)

    batches = {
        "first": batch(plain, 1.9, discrepancy=process),
        "second": batch(plain, 2.2),
        "third": batch(decay, 2.0, fixed={"b": 1.2}),
    }
    population = be.Population(mean=stats.norm(0.7, 0.2), sd=stats.halfnorm(0, 0.1), log=True)
    several = problem(batches, None, PRIORS | {"a": population}, constraints=["b < 1.9"])
    yield "experiments", several, {"experiments": list(batches), "simulator": {"third": "decay"}}

    yield "function", problem(decay, field()), function
    yield "function_discrepancy", problem(decay, field(), discrepancy=process), function
    yield "function_student", problem(decay, field(sd=0.05, dof=4)), function
    constrained = problem(plain, known, constraints=[FUNCTIONS["ordered"], "a + b < 4"])
    yield "function_constraint", constrained, {"constraints": ["ordered"]}
    lines = be.Observations({"x": X}, 2 * X + 0.05 + ERRORS, sd=0.1)
    metals = {"a": stats.norm(2, 0.5), "metal": be.Categorical(["steel", "brass"])}
    by_metal = problem(FUNCTIONS["by_metal"], lines, metals)
    yield "function_categorical", by_metal, {"simulator": "by_metal"}
    yield "function_outputs", problem(two_outputs, both), {"simulator": "two_outputs"}
    trace = be.Observations(None, TRACE, sd=0.05, coordinate={"t": SEEN})
    curve = problem(FUNCTIONS["decay_curve"], trace, discrepancy=process)
    yield "function_curve", curve, no_design | {"simulator": "decay_curve"}


def densities(posterior):
    model = posterior.calibration.model
    values = {name: posterior.values[name][[0, 7, 19]] for name in model.layout.unknowns}
    total = model._log_likelihood(values) - sum(each.log_ratio(values) for each in model.poolings)
    scores = special.ndtri(LEVELS)[:, None]
    quantiles = {
        name: unknown.from_scores(scores * np.ones(unknown.size))
        for name, unknown in model.layout.unknowns.items()
        if unknown.role == "scale" and not unknown.fixed
    }
    return {
        "log_likelihood": {"at": values, "values": total},
        "scale_priors": {"levels": LEVELS, "quantiles": quantiles},
    }


def write(name, fit, question):
    path = FOLDER / f"{name}.nc"
    if name == "posterior_function":
        fit.save(path)
    else:
        # As `save` does, less what only takes room: most of ArviZ's groups and of the prior.
        groups = {}
        if isinstance(fit, be.Posterior):
            groups["posterior"] = fit.idata_groups["posterior"]
            fit = replace(fit, prior={key: draws[:100] for key, draws in fit.prior.items()})
        write_netcdf(path, *encode(fit), groups)
    loaded = load_sample(path, question)
    record = {"question": question, "answers": answer(loaded, question)}
    if isinstance(loaded, be.Posterior):
        record |= densities(loaded)
    lines = [f'"{key}": {json.dumps(v, default=np.ndarray.tolist)}' for key, v in record.items()]
    path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(name, path.stat().st_size // 1000, "kB", flush=True)


def main(wanted):
    warnings.simplefilter("ignore", be.BayesEmulWarning)
    fitted = {}
    for name, emulator, question in emulators():
        fitted[name] = emulator
        if question and (not wanted or f"emulator_{name}" in wanted):
            write(f"emulator_{name}", emulator, question)
    for name, calibration, more in calibrations(fitted):
        if not wanted or f"posterior_{name}" in wanted:
            posterior = calibration.sample(seed=1, chains=2, draws=10, workers=1)
            question = {"x": {"x": [0.25, 0.7]}, "kinds": KINDS} | more
            write(f"posterior_{name}", posterior, question)


if __name__ == "__main__":
    main(sys.argv[1:])
