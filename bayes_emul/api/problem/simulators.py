"""What stands for the simulator: runs to emulate, or a saved emulator."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import bayes_emul
from bayes_emul.api.emulation import emulate
from bayes_emul.api.emulator import Emulator
from bayes_emul.api.history_matching import Match
from bayes_emul.api.loading import load
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import split_joints
from bayes_emul.data.unused import warn_of_unused
from bayes_emul.io.problem.joint_laws import read_input_laws
from bayes_emul.io.problem.laws import has_text_levels
from bayes_emul.io.problem.section import Section
from bayes_emul.io.problem.sources import Source, read_source
from bayes_emul.io.tables.names import listed
from bayes_emul.mcmc.running.checkpoint import content_hash

METHODS = {
    "stack": "Stack",
    "adaptive_chaos": "AdaptiveChaos",
    "gaussian_process": "GaussianProcess",
    "fronts": "Fronts",
    "polynomial_chaos": "PolynomialChaos",
    "probabilistic_chaos": "ProbabilisticChaos",
}
_PLAIN_OPTIONS = {
    **dict.fromkeys(["stochastic", "drop_failed", "robust", "varying_noise"], bool),
    "components": int,
}
RUN_KEYS = (
    *("runs", "outputs", "ignore", "group", "inputs", "method", "units", "coordinate"),
    *("transform", "bounds", "failed", "fidelity", *_PLAIN_OPTIONS),
)


@dataclass(frozen=True, eq=False)
class RunsToEmulate:
    """Checked runs, and the other arguments of `emulate`."""

    x: pd.DataFrame
    y: pd.DataFrame
    options: dict[str, Any]

    def fit(self, seed: int | None, checkpoint: Path | None = None, **execution: Any) -> Emulator:
        """The emulator. A checkpoint folder keeps it, so that a resumed run need not refit."""
        if checkpoint is None:
            return emulate(self.x, self.y, seed=seed, **self.options, **execution)
        tables = [(list(frame), frame.to_numpy()) for frame in (self.x, self.y)]
        kind = type(self.options["method"]).__name__
        folder = checkpoint / f"emulator-{content_hash((tables, self.options, kind, seed))[:16]}"
        if not (finished := folder / "emulator.nc").exists():
            folder.mkdir(parents=True, exist_ok=True)
            options = self.options | execution
            emulate(self.x, self.y, seed=seed, checkpoint=folder, **options).save(finished)
        return load_emulator(finished)


def read_runs_to_emulate(section: Section, named: Mapping[str, Any]) -> RunsToEmulate:
    """The runs. `named` has the inputs that the problem names elsewhere, with any law."""
    source = read_source(section, "runs")
    stated = read_input_laws(section.section("inputs"))
    laws, _ = split_joints(stated)
    group = section.at_most_one("group")
    set_aside = {*map(source.find, group), *_ignored_columns(section, source)}
    outputs = source.expand(section.items_of("outputs", str))
    if not outputs and len(source.tables) > 1:
        first = source.tables[0].names
        outputs = [name for name in source.names if name not in {*first, *set_aside}]
    if not outputs:
        raise DataError(f"Say which columns of {source.label} are outputs, with --output.")
    y = source.select(outputs)
    for name in laws:
        source.find(name)
    set_aside.update(source.spellings(outputs))
    spellings = source.spellings([*laws, *named])
    set_aside.update(_other_outputs(source, source.spellings(outputs), {*set_aside, *spellings}))
    inputs = [spellings.get(name, name) for name in source.names if name not in set_aside]
    text = [name for name, law in (*named.items(), *laws.items()) if has_text_levels(law)]
    options = {
        key: section.get(key, kind) for key, kind in _PLAIN_OPTIONS.items() if key in section
    }
    options |= _output_options(section) | {
        "inputs": stated,
        "method": read_method(section.section("method", shorthand="kind")),
        "groups": source.select(group, text=group).to_numpy() if group else None,
        "units": section.get("units", dict),
        "coordinate": read_coordinate_key(section),
    }
    for name in section.at_most_one("fidelity"):
        options["fidelity"] = spellings.get(source.find(name), source.find(name))
    return RunsToEmulate(source.select(inputs, text), y, options)


def _output_options(section: Section) -> dict[str, Any]:
    """The keys that TOML, which has no None, writes in its own way."""
    options: dict[str, Any] = {}
    if "transform" in section:
        word = section.choice("transform", ("auto", "log", "none"), "auto")
        options["transform"] = None if word == "none" else word
    if "bounds" in section:
        options["bounds"] = section.get("bounds", list, dict)
    if "failed" in section:
        options["failed"] = section.items_of("failed", float)
    return options


def _ignored_columns(section: Section, runs: Source) -> list[str]:
    """The runs' columns that `ignore` names. Its other names must be in the field table."""
    stated = section.items_of("ignore", str)
    for name in set(stated) & set(section.items_of("outputs", str)):
        raise DataError(f"{name!r} is both an output and ignored. Keep one of the two.")
    names = runs.expand(stated)
    held = runs.spellings(names)
    others = [name for name in names if name not in held.values()]
    if others and "field" in section:
        field = read_source(section, "field")
        others = [name for name in others if not field.spellings(field.expand([name]))]
    return [*held, *map(runs.find, others)]


def _other_outputs(runs: Source, outputs: Collection[str], placed: Collection[str]) -> list[str]:
    """The columns with no role in the files after the first. None of them is taken for an input."""
    first, *later = runs.tables
    others: list[str] = []
    for table in later:
        own = [name for name in runs.names if name in table.names and name not in first.names]
        spare = [name for name in own if name not in placed]
        if spare and not any(name in outputs for name in own):
            raise DataError(
                f"{table.source} holds none of the outputs, and its columns {listed(spare)} have "
                "no role. Put the file of inputs first, or name them in --inputs, --parameters, "
                "--output or --ignore."
            )
        remedy = "Inputs come from the first file. Use --output, --inputs or --ignore to say more."
        warn_of_unused(spare, (), table.source, remedy)
        others += spare
    return others


def read_method(section: Section) -> Any:
    """`kind` names the method; the other keys are its settings, and may hold methods in turn."""
    method = getattr(bayes_emul, METHODS[section.choice("kind", METHODS, "stack")])
    section.allow(["kind", *(field.name for field in dataclasses.fields(method))])

    def setting(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(setting(key, item) for item in value)
        is_method = isinstance(value, dict) and "kind" in value
        return read_method(section.nested(key, value)) if is_method else value

    settings = {key: setting(key, section.values[key]) for key in section if key != "kind"}
    try:
        return method(**settings)
    except TypeError:
        raise DataError(f"{section.place} has a value of the wrong type in {settings}.") from None


def read_coordinate_key(section: Section) -> dict[str, list[float]] | None:
    """Where each output lies: a list for each axis, or a file with a column for each."""
    if "coordinate" not in section:
        return None
    if isinstance(section.get("coordinate", dict, str), str):
        source = read_source(section, "coordinate")
        return {str(axis): list(column) for axis, column in source.select(source.names).items()}
    axes = section.section("coordinate")
    return {axis: axes.items_of(axis, float) for axis in axes}


def text_inputs(emulator: Emulator) -> list[str]:
    """The inputs whose columns must be read as text."""
    laws = zip(emulator.inputs.names, emulator.inputs.laws, strict=True)
    return [name for name, law in laws if has_text_levels(law)]


def load_emulator(path: Path) -> Emulator:
    """A saved emulator."""
    fit = load(path)
    if not isinstance(fit, Emulator):
        held = "history match" if isinstance(fit, Match) else "posterior"
        raise DataError(f"{path} holds a {held}. Give a saved emulator.")
    return fit
