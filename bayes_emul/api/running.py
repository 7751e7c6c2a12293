"""`Command` and `run`: a simulator's results for a table of inputs."""

import os
import re
import shlex
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_emul.campaigns.running.runner import STATUS, as_rows, open_runner
from bayes_emul.campaigns.running.simulators import STDOUT, Function, Program, Simulator
from bayes_emul.campaigns.running.templates import placeholders
from bayes_emul.data.checks import check_positive
from bayes_emul.data.columns import as_frame, describe_rows, has_names
from bayes_emul.data.errors import DataError
from bayes_emul.data.limits import MAX_RUNS, check_limit
from bayes_emul.data.unused import warn_of_unused
from bayes_emul.io.tables import open_table
from bayes_emul.io.tables.names import expand_names
from bayes_emul.mcmc.running.execution import Execution

PathLike = str | os.PathLike[str]
Files = PathLike | Sequence[PathLike] | Mapping[str, PathLike]

# A script stays where it is, beside the modules that it imports.
_SCRIPTS = (".py", ".r", ".jl", ".m", ".sh", ".pl", ".rb", ".js", ".lua", ".jar", ".ps1")
_BRACED = re.compile(r"\{([^{}:\n]+)[^{}]*\}")


class Command(Program):
    """An external program, which is run once for each set of inputs, in a folder of its own.

    Args:
        arguments: The program and its arguments. `{rate}` is that input's value, and
            `{rate:.3e}` formats it. No shell is involved.
        templates: Input files with such placeholders, which each run gets filled in. A dict gives
            them other names in the run's folder, as in `{"deck.in": "deck.template"}`.
        files: Files and folders that each run gets a copy of.
        read: The table that the program writes, whose columns are the outputs; by default, what
            it prints. Or a function from the run's folder to a number, an array or a dict.
        outputs: The columns of that table to keep; by default, all that hold numbers.
        timeout: The seconds after which a run is ended, and counts as failed.
        base: The folder from which relative paths are taken; by default the current one.

    Example:
        >>> Command(["solver", "--rate", "{rate}"], read="out.csv", timeout=600)
        <Command: solver --rate '{rate}'>
    """

    def __init__(
        self,
        arguments: Sequence[PathLike | float],
        *,
        templates: Files = (),
        files: Files = (),
        read: PathLike | Callable[[Path], Any] | None = None,
        outputs: str | Sequence[str] = (),
        timeout: float | None = None,
        base: PathLike = ".",
    ) -> None:
        words, base = _read_arguments(arguments), Path(base).absolute()
        if timeout is not None:
            check_positive("timeout", timeout)
        reader = _reader(read, outputs)
        filled, copied = _named_files(templates, base), _named_files(files, base)
        written = reader.name if isinstance(reader, _TableReader) else None
        if written in copied or written in filled:
            raise DataError(f"{written} is both given to each run and read from it. Rename one.")
        located = {}
        for k, word in enumerate(words):
            path, name = base / os.path.expanduser(word), os.path.normpath(word)
            if name in (*filled, *copied, written) or not os.path.isfile(path):
                continue
            if k == 0 or path.suffix.lower() in _SCRIPTS or name.startswith(os.pardir):
                if k > 0 or os.access(path, os.X_OK):
                    located[k] = path
            elif path.is_relative_to(base) and not os.path.isabs(word):
                copied[name] = path
        texts = {name: _read_template(path) for name, path in filled.items()}
        super().__init__(words, located, texts, copied, reader, float(timeout or np.inf))

    @property
    def stated_inputs(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """For a calibration: the names that it would fill in, and those that it must be given."""
        braced = [name for text in self.texts for name in _BRACED.findall(text)]
        return tuple(self.placeholders(braced)), tuple(self.placeholders())

    def __call__(self, /, **inputs: Any) -> dict[str, float]:
        """The outputs of one run, for trying the command out. A failure is an error."""
        used = {name: inputs[name] for name in self.inputs_among(inputs)}
        with open_runner(self, None, Execution.create(0)) as runner:
            runner.run([used])
        if failure := runner.describe_failures(pd.RangeIndex(1)):
            raise DataError(failure)
        return runner.outcomes[0].outputs

    def __repr__(self) -> str:
        return f"<Command: {shlex.join(self.arguments)}>"


def run(
    simulator: Command | Callable[..., Any],
    x: Any,
    *,
    folder: PathLike | None = None,
    retry: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run the simulator for each row of `x`.

    Args:
        simulator: A `Command`, or a function that takes one value of each input, by name.
        x: The inputs: a DataFrame or a dict of columns.
        folder: Keeps each run's files and result. A run that it already holds is not repeated.
        retry: Repeat the runs that the folder holds as failed.
        workers: How many run at once. By default one program per core, or one call of a function.
        executor: Runs them elsewhere: a `concurrent.futures.Executor` or a Dask client.
        progress: Whether to show a bar; by default only on a terminal or in a notebook.

    Returns:
        The inputs, the outputs (NaN for a failed run), and `status`: "ok", "crashed", "timed out"
        or "bad output".

    Example:
        >>> run(lambda a: {"square": a * a}, {"a": [2.0, 3.0]})["square"].tolist()
        [4.0, 9.0]
    """
    runnable, table = _as_simulator(simulator), _read_inputs(x)
    used = runnable.inputs_among(list(table.columns))
    for name in used:
        if (missing := table[name].isna()).any():
            rows = describe_rows(table.index[missing])
            raise DataError(f"Input {name!r} is missing in {rows}. Fill it in, or remove the row.")
    warn_of_unused(table.columns, used, "the inputs", "The simulator is not given them.")
    execution = Execution.create(0, executor, workers, progress)
    place = None if folder is None else Path(folder)
    with open_runner(runnable, place, execution, retry) as runner:
        runner.run(as_rows(table[used]))
    runner.warn_of_failures(table.index)
    return runner.table(table)


def _as_simulator(simulator: Any) -> Simulator:
    """The user's command or function, ready to run."""
    if isinstance(simulator, Program):
        return simulator
    if not callable(simulator):
        raise DataError(f"The simulator is {simulator!r}. Give a Command or a function.")
    return Function(simulator)


@dataclass(frozen=True)
class _TableReader:
    name: str
    outputs: tuple[str, ...]

    def __call__(self, folder: Path) -> Any:
        path = folder / self.name
        if not self.outputs and (numbers := _bare_numbers(path)):
            return numbers
        table = open_table(path)
        return table.select(expand_names(self.outputs, table.names) or table.names)


def _bare_numbers(path: Path) -> list[float]:
    """The file's numbers, if it holds nothing else: a program need not name its outputs."""
    try:
        text = path.read_text(encoding="ascii")
        return [float(word) for word in text.replace(",", " ").split()]
    except OSError, ValueError:
        return []


def _reader(read: Any, outputs: str | Sequence[str]) -> Callable[[Path], Any]:
    if callable(read):
        if outputs:
            raise DataError("outputs= picks columns of a table. Let the function pick its own.")
        return read
    name = os.path.normpath(STDOUT if read is None else read)
    if not _stays_inside(name):
        raise DataError(
            f"read is {os.fspath(read)!r}, which every run would share. Give a path within the "
            "run's own folder, such as 'out.csv'."
        )
    return _TableReader(name, (outputs,) if isinstance(outputs, str) else tuple(outputs))


def _read_arguments(arguments: Any) -> tuple[str, ...]:
    if isinstance(arguments, str | os.PathLike) or not len(arguments):
        raise DataError(
            f"The command is {arguments!r}. Give a list with the program and each of its "
            "arguments, as in ['solver', '--rate', '{rate}']: no shell splits it."
        )
    words = tuple(map(str, arguments))
    if placeholders(words[0]):
        raise DataError(f"The program is {words[0]!r}. An input may not choose it: name it.")
    is_batch_file = sys.platform == "win32" and words[0].lower().endswith((".bat", ".cmd"))
    if is_batch_file and any("{" in word for word in words):
        raise DataError("Windows passes a batch file's arguments through a shell. Use a template.")
    return words


def _named_files(files: Files, base: Path) -> dict[str, Path]:
    """Each file by its name in a run's folder: its relative path, or else its last part."""
    if not isinstance(files, Mapping):
        paths = [files] if isinstance(files, str | os.PathLike) else files
        names = [str(path) if _stays_inside(str(path)) else Path(path).name for path in paths]
        for name in (name for name in names if names.count(name) > 1):
            raise DataError(f"Two files would be {name} in a run. Give a dict from names to files.")
        files = dict(zip(names, paths, strict=True))
    found = {os.path.normpath(n): base / Path(path).expanduser() for n, path in files.items()}
    for name, path in found.items():
        if not _stays_inside(name) or name == os.curdir:
            raise DataError(f"{name} is not within a run's folder. Give a name such as 'deck.in'.")
        if not path.exists():
            raise DataError(f"The command's file {path} does not exist. Check its path.")
    return found


def _stays_inside(name: str) -> bool:
    path = Path(os.path.normpath(os.path.expanduser(name)))
    return not path.anchor and os.pardir not in path.parts


def _read_template(path: Path) -> tuple[str, int]:
    if path.is_dir():
        raise DataError(f"The template {path} is a folder. Put it in files=, and name its files.")
    text = path.read_bytes().decode(errors="surrogateescape")  # so that other bytes come back
    if "\0" in text:
        raise DataError(f"The template {path} is not plain text. Save it as UTF-8.")
    return text, stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR


def _read_inputs(x: Any) -> pd.DataFrame:
    if not has_names(x):
        raise DataError("The inputs have no names. Give a DataFrame or a dict of columns.")
    table = as_frame(x, "the inputs")
    check_limit(len(table), MAX_RUNS, "runs", "Run them in parts.")
    if len(table) == 0:
        raise DataError("The inputs have no rows. Give at least one.")
    if STATUS in table:
        raise DataError(f"The inputs have a column {STATUS!r}, as the result will. Drop it.")
    return table
