"""Several emulation methods on the same runs."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.analysis.validation import validate
from bayes_emul.analysis.validation.checks import check_request
from bayes_emul.api.emulation import emulate
from bayes_emul.api.method_settings import refuse_idle_settings
from bayes_emul.data.errors import DataError
from bayes_emul.emulators.methods.adaptive import AdaptiveChaos
from bayes_emul.emulators.methods.gaussian_process import GaussianProcess
from bayes_emul.emulators.methods.protocol import Method
from bayes_emul.emulators.methods.stack.method import Stack
from bayes_emul.emulators.results.fitting import checked_method
from bayes_emul.emulators.results.summaries import describe_method
from bayes_emul.mcmc.running.checkpoint import remembered_seed


def compare_methods(
    x: Any,
    y: Any,
    methods: Sequence[Method] | Mapping[str, Method] | None = None,
    *,
    x_test: Any = None,
    y_test: Any = None,
    folds: int | None = None,
    probability: float = 0.9,
    seed: int | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fit several methods to the same runs, and score them on the same test runs or folds.

    `methods` defaults to `Stack`, `AdaptiveChaos` and `GaussianProcess`; a dict names the rows.
    `settings` go to `emulate`. The result has a row per method (and output), the lowest CRPS
    first, with the scores of `validate` and the seconds that the fit took.
    """
    if "method" in settings:
        raise DataError("compare_methods takes a list, as methods=[...], and no method=.")
    check_request(x_test, y_test, folds, probability)
    named, checkpoint = _named(methods), settings.pop("checkpoint", None)
    for method in named.values():
        refuse_idle_settings(method)
    if seed is None and checkpoint is not None:
        seed = remembered_seed(Path(checkpoint))
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    running = {key: settings[key] for key in ("progress", "executor", "workers") if key in settings}
    tables = {}
    for number, (name, method) in enumerate(named.items(), start=1):
        folder = None if checkpoint is None else Path(checkpoint, f"method{number}")
        start = time.perf_counter()
        emulator = emulate(x, y, method=method, seed=seed, checkpoint=folder, **settings)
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
    named = {describe_method(method): method for method in map(checked_method, methods)}
    if len(named) < len(methods):
        raise DataError("Two of the methods have one description. Name each, in a dict.")
    return named
