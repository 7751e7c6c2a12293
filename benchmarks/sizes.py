"""Calibration at the sizes that users have. Variants other than 0 were not tuned on."""

import numpy as np
import pandas as pd

import bayes_emul as be
from bayes_emul._numerics.arrays import Floats
from benchmarks import workloads
from benchmarks.measuring import Results, in_new_process, timed
from benchmarks.problems import f3

WAVE = {"a": (1.0, 2.0), "b": (0.5, 3.0), "c": (4.0, 8.0), "d": (0.0, 1.0), "e": (0.0, 0.5)}


def wave(x: Floats, a: float, b: float, c: float, d: float, e: float, t: Floats) -> Floats:
    x = np.asarray(x)[..., None]
    return (a + x) * np.exp(-b * t) * np.cos(c * t + d * x) + e * t


def curve_emulator(variant: int = 0) -> be.Emulator:
    inputs, t = {"x": (0.0, 1.0), **WAVE}, np.linspace(0, 1, 100)
    runs = be.design(inputs, 120, seed=variant)
    curves = np.array([wave(*row, t) for row in runs.to_numpy()])
    return be.emulate(runs, curves, inputs=inputs, coordinate={"t": t}, seed=1)


def curves(emulator: be.Emulator, count: int, points: int, variant: int = 0) -> be.Calibration:
    """Measured curves with a known error, and a smooth discrepancy."""
    rng, t = np.random.default_rng(variant), np.linspace(0, 1, points)
    truth = rng.uniform(*np.transpose(list(WAVE.values()))) if variant else (1.4, 1.2, 6, 0.5, 0.2)
    x, pace = np.linspace(0.2, 0.8, count), 5 + 4 * variant
    y = rng.normal(wave(x, *truth, t) + 0.05 * np.sin(pace * t + x[:, None]), 0.02)
    field = be.Observations({"x": x}, y, sd=0.02, coordinate={"t": t})
    return be.Calibration(emulator, field, WAVE)


def scattered(
    emulator: be.Emulator, count: int, variables: int, variant: int = 0
) -> be.Calibration:
    """Of F3, with a learned error. A variant has a true discrepancy, rougher as it rises."""
    rng = np.random.default_rng(variant)
    x = rng.uniform(-1, 1, (2, count)) * [[1], [variables > 1]]
    discrepancy = 0.1 * np.sin(2 * variant * x[0]) * np.cos(variant * x[1])
    y = rng.normal(f3(*x, 0.4) + discrepancy, 0.05)
    field = be.Observations(dict(zip(("x1", "x2")[:variables], x, strict=False)), y)
    return be.Calibration(
        emulator, field, {"x3": (-1, 1)}, fixed={} if variables > 1 else {"x2": 0}
    )


def linear(parameters: int) -> tuple[be.Calibration, Floats, Floats]:
    """With the posterior's means and sds, which the wide uniform priors leave Gaussian."""
    rng, names = np.random.default_rng(0), [f"p{k}" for k in range(parameters)]
    matrix = rng.standard_normal((2 * parameters, parameters))
    y = rng.normal(matrix @ rng.uniform(-1, 1, parameters), 0.5)
    field = be.Observations(None, y, sd=0.5)
    model = be.Calibration(
        lambda **p: matrix @ list(p.values()), field, dict.fromkeys(names, (-3, 3))
    )
    covariance = 0.25 * np.linalg.inv(matrix.T @ matrix)
    return model, np.linalg.lstsq(matrix, y)[0], np.sqrt(np.diag(covariance))


def wide_table(outputs: int) -> tuple[Floats, dict[str, Floats]]:
    """360 noisy runs of 45 inputs. Each output has a bent ridge and a kink of its own."""
    rng, columns = np.random.default_rng(0), {}
    x = rng.uniform(-1, 1, (360, 45))
    for k in range(outputs):
        ridge = x @ (rng.normal(size=45) / np.arange(1, 46))
        smooth = np.sin(ridge) + 0.3 * ridge**2
        columns[f"y{k}"] = rng.normal(smooth + np.abs(x[:, k]) * x[:, k + 7], 0.02)
    return x, columns


def measure(model: be.Calibration) -> dict[str, float]:
    posterior, seconds = timed(model.sample, seed=1, workers=1)
    ranks = [each.rank for each in posterior.resume.resolutions if each and each.rank]
    return {
        "seconds": seconds,
        "least ESS": posterior.convergence["ess_bulk"].min(),
        "R-hat": posterior.convergence["r_hat"].max(),
        "rank": max(ranks, default=np.nan),
    }


def _measure_made(make: object, *arguments: object) -> dict[str, float]:
    return measure(make(*arguments))


def run(results: Results) -> None:
    many_values(results)
    other_sizes(results)


def many_values(results: Results) -> None:
    scale = 10 if results.quick else 1
    field, curve = workloads.field_emulator(workloads.field_problem(100)), curve_emulator()
    measure(scattered(field, 130, 1))  # loads or compiles the hot loops
    problems = {
        "3 curves of 100 points": (10, curves, curve, 3, 100),
        "10 curves of 2,000 points": (60, curves, curve, 10, 2000 // scale),
        "1,000 values on a line": (15, scattered, field, 1000 // scale, 1),
        "1,000 values on a plane": (15, scattered, field, 1000 // scale, 2),
        "20,000 values on a line": (60, scattered, field, 20_000 // scale**2, 1),
        "20,000 values on a plane": (60, scattered, field, 20_000 // scale**2, 2),
    }
    rows = {}
    for name, (most, *problem) in problems.items():
        for variant in (0,) if results.quick else (0, 1, 2):
            rows[name, variant] = in_new_process(_measure_made, *problem, variant)
        results.target(f"Seconds for {name}", rows[name, 0]["seconds"], most=most)
    results.table("Sampling", pd.DataFrame(rows).T.rename_axis(["problem", "variant"]))


def other_sizes(results: Results) -> None:
    """Many parameters, many points to predict, and many inputs."""
    data, scale = workloads.field_problem(100), 10 if results.quick else 1
    model, means, sds = linear(150 // scale)
    posterior, seconds = timed(model.sample, seed=1)
    errors = (posterior.summary()["mean"] - means) / sds
    results.target("Seconds for 150 linear parameters", seconds, most=300)
    results.target("Their largest R-hat", posterior.convergence["r_hat"].max(), most=1.01)
    results.target("Their worst mean, in sds", errors.abs().max(), most=0.2)

    posterior = workloads.field_calibration(workloads.field_emulator(data), data).sample(seed=1)
    points = np.random.default_rng(2).uniform(-1, 1, (100_000 // scale**2, 2))
    seconds = timed(lambda: posterior.predict(points).to_frame())[1]
    results.target("Seconds to predict 100,000 points, with intervals", seconds, most=15)

    outputs = 1 if results.quick else 4
    wide, seconds = timed(be.emulate, *wide_table(outputs), seed=1)
    results.target("Seconds to fit each output of 45 inputs", seconds / outputs, most=6)
    results.target("Seconds for its Sobol indices", timed(wide.sobol, outputs="y0")[1], most=2)
