"""Sections 5.1.4 and 5.2.4: Bayesian quadrature and probabilistic chaos on one rippled function."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial

import bayes_emul as be
from case_studies.common import publish_table
from case_studies.thesis.simulators import RIPPLE

DEGREE = 5
_LINE = np.linspace(-9, 9, 3601)
_WEIGHTS = np.exp(-(_LINE**2) / 2) / np.exp(-(_LINE**2) / 2).sum()
_HERMITE = hermevander(_LINE, DEGREE) / factorial(np.arange(DEGREE + 1))
TRUTH = _WEIGHTS * RIPPLE.function(_LINE) @ _HERMITE
"""The coefficients of He0 to He5. The first is the expectation."""

FIXED = be.GaussianProcess(
    kernel="squared_exponential", mean="none", lengths={"x": 0.2}, variance=0.1, nugget=1e-8
)


def run(options):
    seeds = range(options.seed, options.seed + (2 if options.quick else 40))
    title = f"Bayesian quadrature (section 5.1.4), over {len(seeds)} designs"
    publish_table(integrals(seeds), title, options.output / "quadrature.md", digits=2)
    table, shown = expansions(seeds)
    title = f"Probabilistic chaos of degree 5 (section 5.2.4), over {len(seeds)} designs"
    publish_table(table, title, options.output / "probabilistic_chaos.md", digits=2)
    plot_coefficients(shown, options.seed).savefig(options.output / "coefficients.png", dpi=70)


def integrals(seeds):
    rows = []
    for kind, runs, seed in (
        (k, n, s) for k in ("random", "sobol") for n in (5, 10, 15) for s in seeds
    ):
        x = be.design(RIPPLE.inputs, runs, kind=kind, seed=seed)
        row = {"design": kind, "runs": runs, "plain average": abs(RIPPLE(x).mean() - TRUTH[0])}
        for label, process in (("thesis", FIXED), ("default", None)):
            integral = be.bayesian_quadrature(
                x, RIPPLE(x), inputs=RIPPLE.inputs, process=process, seed=seed
            )
            lower, upper = integral.interval(0.95)
            row[f"{label}: error"], row[f"{label}: sd"] = abs(integral.mean - TRUTH[0]), integral.sd
            row[f"{label}: 95% cover"] = lower < TRUTH[0] < upper
        rows.append(row)
    return pd.DataFrame(rows).groupby(["design", "runs"]).mean()


def expansions(seeds):
    """The table of the design strategies, and the first fit to 10 Sobol points."""
    gauss = be.design(RIPPLE.inputs, kind="gauss", degree=DEGREE)
    projection = RIPPLE.emulate(gauss, be.PolynomialChaos(DEGREE, "tensor", "projection"), 1)
    rows, shown = [{"design": "Gauss", "process": "none", "runs": 6} | score(projection, 1)], []
    plug_in = {"kernel": "squared_exponential", "nugget": 1e-8, "widen": False}
    for runs, seed in ((runs, seed) for runs in (10, 15) for seed in seeds):
        sobol = be.design(RIPPLE.inputs, runs, kind="sobol", seed=seed)
        mixed = pd.concat([gauss, sobol[: runs - len(gauss)]], ignore_index=True)
        for design, x, label, process in (
            ("Sobol", sobol, "constant mean", be.GaussianProcess(**plug_in)),
            (
                "Gauss + Sobol",
                mixed,
                "chaos mean",
                be.GaussianProcess(mean="chaos", degree=DEGREE, **plug_in),
            ),
            ("Sobol", sobol, "default", be.GaussianProcess()),
        ):
            emulator = RIPPLE.emulate(x, be.ProbabilisticChaos(DEGREE, process=process), seed)
            shown = shown or [emulator, projection]
            rows.append({"design": design, "process": label, "runs": runs} | score(emulator, seed))
    table = pd.DataFrame(rows).groupby(["design", "process", "runs"], sort=False).mean()
    return table, shown


def coefficients(emulator, seed):
    """Draws (draws, 6) of the Hermite coefficients, read off posterior draws of the polynomial."""
    x = np.linspace(-2, 2, DEGREE + 1)
    prediction = emulator.predict({"x": x}, noise=False)
    values = (
        prediction.mean[None] if emulator.needs_test_runs else prediction.sample(2000, seed=seed)
    )
    return np.linalg.solve(hermevander(x, DEGREE), values.T).T


def score(emulator, seed):
    draws = coefficients(emulator, seed)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    errors = emulator.predict({"x": _LINE}).mean - RIPPLE.function(_LINE)
    return {
        "error in a0": abs(np.median(draws[:, 0]) - TRUTH[0]),
        "error in a2": abs(np.median(draws[:, 2]) - TRUTH[2]),
        "RMSE": np.sqrt(_WEIGHTS @ errors**2),
        "95% cover": np.mean((lower < TRUTH) & (upper > TRUTH)) if len(draws) > 1 else np.nan,
    }


def plot_coefficients(emulators, seed):
    draws, (projected,) = (coefficients(emulator, seed) for emulator in emulators)
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    for k, axes in enumerate(figure.subplots(2, 3).flat):
        axes.hist(draws[:, k], 40, density=True, alpha=0.6, label="posterior, 10 Sobol points")
        axes.axvline(TRUTH[k], color="k", label="true")
        axes.axvline(projected[k], color="C1", linestyle="--", label="projection, 6 Gauss points")
        axes.set(xlabel=f"coefficient of He{k}", yticks=[])
        axes.locator_params(axis="x", nbins=4)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
