"""Carries a posterior through another function or emulator of its parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul._numerics.arrays import Floats
from bayes_emul._numerics.mixture import Mixture
from bayes_emul.calibration.model.unknowns import Values, count_of, thinned
from bayes_emul.calibration.results.posterior import SampledPosterior
from bayes_emul.calibration.statement.function import FunctionSimulator
from bayes_emul.calibration.statement.priors import as_prior, user_values
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError, ExtrapolationWarning, warn
from bayes_emul.data.laws import Distribution
from bayes_emul.emulators.results.fitted import FittedEmulator
from bayes_emul.emulators.results.prediction import MixtureSource, Prediction

_FUNCTION_DRAWS, _EMULATOR_POINTS, _FEWEST_DRAWS = 4000, 20_000, 100


def propagate(posterior: SampledPosterior, simulator: Any, inputs: Mapping[str, Any]) -> Prediction:
    """The law of `simulator` over the posterior, with `inputs` as in `Posterior.propagate`."""
    is_emulator = isinstance(simulator, FittedEmulator)
    if not (is_emulator or callable(simulator)):
        raise DataError(
            f"propagate takes a function or an emulator, not a {type(simulator).__name__}."
        )
    function = None if is_emulator else FunctionSimulator.wrap(simulator)
    taken, needed = (
        (function.arguments, function.required) if function else (simulator.inputs.names,) * 2
    )
    model, takes_any = posterior.exact_model, bool(function and function.takes_any)
    for name in (name for name in inputs if name not in taken and not takes_any):
        raise DataError(f"{name!r} is not one of its inputs. {suggest(name, taken)}")
    reported = [each.name for each in model.unknowns.reported]
    used = [
        n for n in reported if n not in inputs and (n in taken or (takes_any and n in model.laws))
    ]
    for name in (name for name in needed if name not in (*inputs, *used)):
        hint = suggest(name, reported)
        raise DataError(f"Its input {name!r} is not in the posterior. Give it as {name}=. {hint}")
    laws = {name: as_prior(spec, name) for name, spec in inputs.items() if _is_law(spec)}
    held = {name: value for name, value in inputs.items() if name not in laws}
    points = max((np.size(value) for value in held.values()), default=1)
    wanted = (
        int(np.clip(_EMULATOR_POINTS // points, _FEWEST_DRAWS, 1000))
        if is_emulator
        else _FUNCTION_DRAWS
    )
    values, rng = thinned(posterior.values, wanted), np.random.default_rng([posterior.seed, 4])
    count = count_of(values)
    drawn = {
        n: user_values(model.laws[n], values[n]) if n in model.laws else values[n] for n in used
    }
    for name, law in laws.items():
        drawn[name] = user_values(law, law.ppf((rng.permutation(count) + 0.5) / count))
    if function:
        return _through_function(function, drawn, held, count)
    return _through_emulator(simulator, drawn, held, count)


def _is_law(spec: Any) -> bool:
    return isinstance(spec, Distribution) or any(hasattr(spec, name) for name in ("ppf", "owner"))


def _through_function(
    function: FunctionSimulator, drawn: Values, held: dict[str, Any], count: int
) -> Prediction:
    arrays = {
        name: np.array(value)
        for name, value in held.items()
        if isinstance(value, list | tuple | pd.Series)
    }
    names: tuple[str, ...] = (function.name if function.name.isidentifier() else "y",)
    tables = []
    for k in range(count):
        arguments = {name: own[k] for name, own in drawn.items()}
        result, failure = function.attempt(
            held | {n: a.copy() for n, a in arrays.items()} | arguments
        )
        if isinstance(result, Mapping | pd.DataFrame):
            names = tuple(map(str, result))
            result = np.column_stack(
                np.broadcast_arrays(*(np.ravel(result[name]) for name in result))
            )
        table = np.atleast_1d(np.asarray(np.nan if failure else result, dtype=float))
        if not np.isfinite(table).all():
            where = ", ".join(f"{name} = {value}" for name, value in arguments.items())
            reason = failure or "its value was not finite"
            raise DataError(
                f"The function failed at {where} ({reason}). It must work at every draw."
            )
        tables.append(table.reshape(len(table), -1))
        if tables[-1].shape != tables[0].shape:
            raise DataError(
                f"The function gave {tables[0].shape} points and outputs at one draw, and "
                f"{tables[-1].shape} at another. It must give the same shape at every draw."
            )
    values = np.array(tables)
    names = (
        names
        if len(names) == values.shape[2]
        else tuple(f"y{k + 1}" for k in range(values.shape[2]))
    )

    def draw(wanted: int, rng: np.random.Generator) -> Floats:
        return values[np.resize(rng.permutation(count), wanted)]

    return Prediction(_source(values, 0 * values, draw), names)


def _through_emulator(
    emulator: FittedEmulator, drawn: Values, held: dict[str, Any], count: int
) -> Prediction:
    space, lengths = emulator.inputs, {np.size(value) for value in held.values()} - {1}
    if len(lengths) > 1:
        raise DataError(f"The inputs differ in length: {sorted(lengths)}. Make them equal.")
    x = np.empty((count, max(lengths, default=1), space.size))
    for j, name in enumerate(space.names):
        if name in drawn and drawn[name].ndim > 1:
            raise DataError(f"{name!r} has a value for each experiment. Give one as {name}=.")
        x[:, :, j] = (
            space.encode_column(j, held[name])
            if name in held
            else space.encode_column(j, drawn[name])[:, None]
        )
    flat = x.reshape(-1, space.size)
    shares = emulator.extrapolated(flat).mean(axis=0)
    if shares.max() > 0.05:
        name = space.names[int(shares.argmax())]
        message = f"{shares.max():.0%} of the values of {name!r} lie beyond this emulator's runs."
        warn(f"{message} Add runs there before relying on the result.", ExtrapolationWarning)
    modelled = Prediction(emulator.source(flat), emulator.outputs.names)
    means, sds = (each.reshape(*x.shape[:2], -1) for each in (modelled.mean, modelled.sd))

    def draw(wanted: int, rng: np.random.Generator) -> Floats:
        owner = np.resize(rng.permutation(count)[:_FEWEST_DRAWS], wanted)
        draws = np.empty((wanted, *means.shape[1:]))
        for k in np.unique(owner):
            draws[owner == k] = emulator.source(x[k]).sample(int(np.sum(owner == k)), rng)
        return draws

    return Prediction(
        _source(means, sds, draw), emulator.outputs.names, transform=emulator.outputs.mapping
    )


def _source(means: Floats, sds: Floats, draw: Any) -> MixtureSource:
    count, points, outputs = means.shape
    mixture = Mixture.even(means.reshape(count, -1), sds.reshape(count, -1))
    return MixtureSource(mixture, (points, outputs), draw)
