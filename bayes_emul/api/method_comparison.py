"""Several emulation methods on the same runs."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.analysis.validation import validate
from bayes_emul.api.emulation import emulate
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.methods.stack.method import Stack
from bayes_emul.emulators.results.fitting import checked_method
from bayes_emul.emulators.results.summaries import describe_method


def compare_methods(
    x: Any,
    y: Any,
    methods: Sequence[Method] | Mapping[str, Method] | None = None,
    *,
    x_test: Any = None,
    y_test: Any = None,
    folds: int = 5,
    probability: float = 0.9,
    seed: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fit several methods to the same runs, and score them on the same test runs or folds.

    `methods` defaults to `Stack`, `AdaptiveChaos` and `GaussianProcess`; a dict names the rows.
    `settings` go to `emulate`. The result has a row per method (and output), the lowest CRPS
    first, with the scores of `validate` and the seconds that the fit took.
    """
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    running = {key: settings[key] for key in ("progress", "executor", "workers") if key in settings}
    tables = {}
    for name, method in _named(methods).items():
        start = time.perf_counter()
        emulator = emulate(x, y, method=method, seed=seed, **settings)
        seconds = time.perf_counter() - start
        check = validate(emulator, x_test, y_test, folds=folds, probability=probability, **running)
        tables[name] = check.scores.assign(seconds=seconds)
    table = pd.concat(tables, names=["method"]).sort_values("crps", kind="stable")
    if emulator.outputs.size == 1:
        return table.droplevel("output")
    return table.swaplevel().loc[list(emulator.outputs.names)]


def _named(methods: Sequence[Method] | Mapping[str, Method] | None) -> dict[str, Method]:
    if methods is None:
        methods = [Stack(), AdaptiveChaos(), GaussianProcess()]
    if not isinstance(methods, Sequence | Mapping) or len(methods) == 0:
        raise DataError("methods takes a list, as in [AdaptiveChaos(), GaussianProcess()].")
    if isinstance(methods, Mapping):
        return {name: checked_method(method) for name, method in methods.items()}
    return {describe_method(method): method for method in map(checked_method, methods)}
