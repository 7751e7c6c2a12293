"""What the two studies of Chakraborty and others (2017) share: parts, replications and scores."""

import argparse
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import trange

import bayes_emul as be
from case_studies.common import parse_arguments, publish_table

PROBABILITY = 0.9
SCORES = ["bias", "width", "coverage"]


@dataclass(frozen=True)
class Study:
    """The options of one run of a study, and what depends on them."""

    options: argparse.Namespace

    def path(self, name: str) -> Path:
        return self.options.output / name

    def method(self, method: object) -> object:
        """`method`, with short chains and few folds in quick mode."""
        if self.options.quick and isinstance(method, be.Stack):
            members = [self.method(be.AdaptiveChaos()), be.GaussianProcess(kernel="matern52")]
            return be.Stack(members, folds=2)
        if self.options.quick and isinstance(method, be.AdaptiveChaos):
            cap = min(method.max_terms or 20, 20)
            return replace(method, chains=2, draws=20, warmup=20, max_terms=cap, retry=False)
        return method

    def sample(self, model: be.Calibration, seed: int, **lengths: int) -> be.Posterior:
        """Until it converges, unless the `lengths` of the chains are given."""
        lengths = {"chains": 2, "draws": 30} if self.options.quick else lengths
        return model.sample(seed=seed, progress=False, **lengths)

    def emulate(self, x: object, y: object, method: object, **settings: object) -> be.Emulator:
        return be.emulate(x, y, method=self.method(method), progress=False, **settings)

    def replicate(self, name: str, count: int, trial: Callable[[int], list[dict]]) -> pd.DataFrame:
        """The rows that `trial(seed)` gives for each of `count` seeds, also kept as a CSV file."""
        count = self.options.replications or (1 if self.options.quick else count)
        rows = []
        for replication in trange(count, desc=name, disable=None):
            seed = 1_000 * self.options.seed + replication
            rows += [{"seed": seed} | row for row in trial(seed)]
            pd.DataFrame(rows).to_csv(self.path(f"{name}-replications.csv"), index=False)
        return pd.DataFrame(rows)

    def publish(self, name: str, title: str, table: pd.DataFrame, digits: int = 3) -> None:
        title += " (quick mode: not for quoting)" if self.options.quick else ""
        publish_table(table, title, self.path(f"{name}.md"), digits)
        table.to_csv(self.path(f"{name}.csv"))


def run_parts(
    parser: argparse.ArgumentParser,
    parts: Mapping[str, Callable[[Study], None]],
    arguments: Sequence[str] | None,
) -> None:
    """Run the parts that the command line names, or all of them."""
    parser.add_argument("--only", nargs="+", choices=list(parts), help="run just these parts")
    parser.add_argument("--replications", type=int, help="instead of the paper's numbers")
    study = Study(parse_arguments(parser, arguments))
    with warnings.catch_warnings():
        # Hundreds of fits would repeat these; the tables count the unconverged ones instead.
        warnings.simplefilter("ignore", be.BayesEmulWarning)
        for name in study.options.only or parts:
            start = time.process_time()
            parts[name](study)
            print(f"{name} took {time.process_time() - start:,.0f} CPU seconds.\n", flush=True)


def score(prediction: be.Prediction, values: np.ndarray, truth: np.ndarray | None = None) -> dict:
    """The paper's three criteria. The bias is taken against `truth` where that is given."""
    lower, upper = prediction.interval(PROBABILITY)
    return {
        "bias": np.mean(np.abs(prediction.mean - (values if truth is None else truth))),
        "width": np.mean(upper - lower),
        "coverage": np.mean((lower <= values) & (values <= upper)),
    }


def score_emulator(
    study: Study, x: object, y: np.ndarray, held: np.ndarray, method: object, **settings: object
) -> dict:
    """Fit the rows outside the mask `held`, and score those inside it."""
    start = time.process_time()
    emulator = study.emulate(x[~held], y[~held], method, **settings)
    facts = {"seconds": time.process_time() - start, "converged": not emulator.convergence_notes}
    return score(emulator.predict(x[held]), y[held]) | facts


def beside_published(
    trials: pd.DataFrame, keys: list[str], published: Mapping[tuple, tuple]
) -> pd.DataFrame:
    """Averages over the replications, after the published rows.

    `published` maps values of `keys` to a bias, width and coverage; the last key is the method.
    """
    grouped = trials.drop(columns="seed").groupby(keys, sort=False)
    ours = grouped.mean().assign(bias_se=grouped["bias"].sem(), replications=grouped.size())
    theirs = pd.DataFrame([(*key, *row) for key, row in published.items()], columns=keys + SCORES)
    table = pd.concat([theirs.astype(dict.fromkeys(SCORES, float)), ours.reset_index()])
    return table.sort_values(keys[:-1], kind="stable").set_index(keys)
