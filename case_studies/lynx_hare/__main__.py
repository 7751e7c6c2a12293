"""Calibrate the Lotka-Volterra equations, and compare the posterior with published draws."""

import json
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.integrate import odeint

import bayes_emul as be
from case_studies.common import argument_parser, parse_arguments, publish_table
from case_studies.data import data_file

YEARS = np.arange(21.0)
FAST, SLOW = stats.truncnorm(-2, np.inf, 1, 0.5), stats.truncnorm(-1, np.inf, 0.05, 0.05)
START = stats.lognorm(1, scale=10)
PRIORS = {"a": FAST, "b": SLOW, "c": FAST, "d": SLOW, "hares": START, "lynxes": START}


def populations(
    year: np.ndarray, a: float, b: float, c: float, d: float, hares: float, lynxes: float
) -> np.ndarray:
    """(years, 2) hares and lynxes. Their logarithms are solved for, to keep them positive."""

    def slopes(logs: np.ndarray, _: float) -> list[float]:
        return [a - b * np.exp(logs[1]), d * np.exp(logs[0]) - c]

    return np.exp(odeint(slopes, np.log([hares, lynxes]), year, rtol=1e-6, atol=1e-6))


def read(name: str) -> Any:
    with zipfile.ZipFile(data_file("lynx_hare", f"{name}.json.zip")) as archive:
        return json.loads(archive.read(f"{name}.json"))


def compare(seed: int) -> dict[str, float]:
    """One calibration with default sampling: its errors in the reference's sds, and its cost."""
    data, chains = read("hudson_lynx_hare"), read("hudson_lynx_hare-lotka_volterra")
    field = be.Observations(
        {"year": YEARS},
        pd.DataFrame([data["y_init"], *data["y"]], columns=["hare", "lynx"]),
        error="lognormal",
        noise_sd=stats.lognorm(1, scale=np.exp(-1)),
        autocorrelation=False,
    )
    calls = 0

    def counted(year: np.ndarray, **parameters: float) -> np.ndarray:
        nonlocal calls
        calls += 1
        return populations(year, **parameters)

    summary = be.Calibration(counted, field, PRIORS, discrepancy=None).sample(seed).summary()
    reference = pd.concat(map(pd.DataFrame, chains)).to_numpy()  # in the summary's order
    mean, sd = reference.mean(axis=0), reference.std(axis=0)
    return {
        "seed": seed,
        "largest error of a mean": np.max(np.abs(summary["mean"] - mean) / sd),
        "largest error of an sd": np.max(np.abs(summary["sd"] / sd - 1)),
        "calls": calls,
        "least bulk ESS": summary["ess_bulk"].min(),
        "calls per effective draw": calls / summary["ess_bulk"].min(),
    }


def main(arguments: Sequence[str] | None = None) -> pd.DataFrame:
    options = parse_arguments(argument_parser("lynx_hare", __doc__), arguments)
    table = pd.DataFrame(compare(options.seed + k) for k in range(1 if options.quick else 3))
    publish_table(table, "Against the reference draws", options.output / "comparison.md")
    return table


if __name__ == "__main__":
    main()
