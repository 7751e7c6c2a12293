"""The two kinds of simulator that can be run: a program, and a Python function."""

import dis
import hashlib
import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, timedelta
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bayes_emul.campaigns.running.outcome import (
    BAD_OUTPUT,
    CRASHED,
    TIMED_OUT,
    Outcome,
    describe_error,
)
from bayes_emul.campaigns.running.templates import fill, placeholders
from bayes_emul.data.columns import suggest
from bayes_emul.data.errors import DataError

STDOUT, STDERR = "stdout.log", "stderr.log"
_ENDING = "bayes-emul-ending.json"
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_POLL_SECONDS = 0.2
_LOG_TAIL_BYTES = 300

Values = Mapping[str, Any]


class Abandoned(Exception):
    """A run was stopped before its end, through no fault of the simulator. It is not recorded."""


class Simulator(Protocol):
    """What a `Runner` needs of a simulator."""

    def inputs_among(self, columns: Collection[str]) -> list[str]:
        """The columns that it uses. It refuses a table that lacks one of its inputs."""

    def fingerprint(self) -> dict[str, str]:
        """A hash of each part that decides its results, under a name for messages."""

    def recover(self, folder: Path, failure: Outcome | None = None) -> Outcome | None:
        """The outcome of a run that has ended, from its files or else the recorded `failure`."""

    def run(self, values: Values, folder: Path | None, wanted: Callable[[], bool]) -> Outcome:
        """Run it in an empty folder, for as long as the result is `wanted`."""


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """An external program.

    Attributes:
        arguments: As the user gave them.
        located: The full path of each argument that is the program or a script, by position.
        templates: The text and the permissions of each file to fill, by its name in a run.
        files: The file or folder to copy, by its name in a run.
        read: From a run's folder to its outputs.
        timeout: In seconds.
    """

    arguments: tuple[str, ...]
    located: dict[int, Path]
    templates: dict[str, tuple[str, int]]
    files: dict[str, Path]
    read: Callable[[Path], Any]
    timeout: float

    @property
    def texts(self) -> list[str]:
        """The arguments and the templates, in which placeholders are filled."""
        return [*self.arguments, *(text for text, _ in self.templates.values())]

    def placeholders(self, names: Collection[str] = ()) -> list[str]:
        """The inputs that it asks for. One that is not a single word must be among `names`."""
        asked = (name for text in self.texts for name in placeholders(text, names))
        return list(dict.fromkeys(asked))

    def inputs_among(self, columns: Collection[str]) -> list[str]:
        asked = self.placeholders(columns)
        for name in (name for name in asked if name not in columns):
            raise DataError(
                f"The command asks for {{{name}}}, which is not an input. {suggest(name, columns)} "
                f"For those very characters, write {{{{{name}}}}}."
            )
        return [name for name in columns if name in asked]

    def check_installed(self) -> None:
        """Refuse a program that this machine does not have."""
        name = str(self.located.get(0, self.arguments[0]))
        if os.path.normpath(name) not in (*self.templates, *self.files) and not shutil.which(name):
            raise DataError(
                f"The program {self.arguments[0]!r} was not found, or may not be executed. Give "
                "its path, or start the command with its interpreter, as in ['python', 'model.py']."
            )

    def fingerprint(self) -> dict[str, str]:
        parts = {"the list of arguments": hash_text(json.dumps(self.arguments))}
        parts |= {name: hash_text(text) for name, (text, _) in self.templates.items()}
        paths = {self.arguments[k]: path for k, path in self.located.items()} | self.files
        return parts | {name: _hash_files(path) for name, path in paths.items()}

    def recover(self, folder: Path, failure: Outcome | None = None) -> Outcome | None:
        try:
            ending = json.loads((folder / _ENDING).read_bytes())
        except FileNotFoundError, ValueError:
            return failure
        if "timeout" in ending:
            if ending["timeout"] < self.timeout:
                return None
            return Outcome(TIMED_OUT, reason=f"it took over {ending['timeout']:g} s")
        if "error" in ending:
            return Outcome(CRASHED, reason=ending["error"])
        if ending["status"]:
            return Outcome(CRASHED, reason=_describe_exit(ending["status"], folder))
        try:
            return Outcome.of(self.read(folder))
        except Exception as error:
            reason = describe_error(error).replace(f"{folder}{os.sep}", "")
            return Outcome(BAD_OUTPUT, reason=reason.removeprefix("DataError: "))

    def run(self, values: Values, folder: Path | None, wanted: Callable[[], bool]) -> Outcome:
        assert folder is not None
        self._lay_out(values, folder)
        arguments = [
            str(self.located[k]) if k in self.located else fill(argument, values)
            for k, argument in enumerate(self.arguments)
        ]
        launcher = [sys.executable, "-P", str(_SUPERVISOR), _ENDING, str(self.timeout)]
        with (
            (folder / STDOUT).open("wb") as stdout,
            (folder / STDERR).open("wb") as stderr,
            # Leaving this block closes the pipe, at which the supervisor ends the program.
            subprocess.Popen(
                [*launcher, *arguments],
                cwd=folder,
                env=os.environ | {"PWD": str(folder)},
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            ) as supervisor,
        ):
            while supervisor.returncode is None and wanted():
                with suppress(subprocess.TimeoutExpired):
                    supervisor.wait(_POLL_SECONDS)
        if (outcome := self.recover(folder)) is None:
            raise Abandoned(f"The run in {folder} was stopped from outside. {_last_line(folder)}")
        return outcome

    def _lay_out(self, values: Values, folder: Path) -> None:
        for name in (*self.files, *self.templates):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in self.files.items():
            if source.is_dir():
                shutil.copytree(source, folder / name, dirs_exist_ok=True)
            else:
                shutil.copy(source, folder / name)
        for name, (text, mode) in self.templates.items():
            (folder / name).unlink(missing_ok=True)  # a copied folder may hold it, read-only
            (folder / name).write_bytes(fill(text, values).encode(errors="surrogateescape"))
            (folder / name).chmod(mode)


@dataclass(frozen=True, eq=False)
class Function:
    """A Python function that takes each input by name."""

    function: Callable[..., Any]

    def inputs_among(self, columns: Collection[str]) -> list[str]:
        arguments = inspect.signature(self.function).parameters.values()
        named = [a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
        for name in (a.name for a in named if a.default is a.empty and a.name not in columns):
            raise DataError(f"The simulator's {name!r} is not an input. {suggest(name, columns)}")
        takes_any = any(a.kind is a.VAR_KEYWORD for a in arguments)
        return [name for name in columns if takes_any or name in (a.name for a in named)]

    def fingerprint(self) -> dict[str, str]:
        return {"the function": _hash_function(self.function)}

    def recover(self, folder: Path, failure: Outcome | None = None) -> Outcome | None:
        return failure

    def run(self, values: Values, folder: Path | None, wanted: Callable[[], bool]) -> Outcome:
        try:
            result = self.call(values)
        except DataError:
            raise
        except Exception as error:
            if folder is not None:
                (folder / STDERR).write_text(traceback.format_exc(), encoding="utf-8")
            return Outcome(CRASHED, reason=describe_error(error))
        return Outcome.of(result)

    def call(self, values: Values) -> Any:
        """The function's result."""
        return self.function(**values)


def _describe_exit(status: int, folder: Path) -> str:
    how = (
        f"exit status {status}" if status > 0 else signal.strsignal(-status) or f"signal {-status}"
    )
    return f"{how}: {said}" if (said := _last_line(folder)) else how


def _last_line(folder: Path) -> str:
    with suppress(OSError), (folder / STDERR).open("rb") as log:
        log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
        line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return "".join(filter(str.isprintable, line))
    return ""


def hash_text(text: str) -> str:
    """A fingerprint that is the same in every release."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def _hash_function(function: Callable[..., Any]) -> str:
    """Hash its source, its constants, and any arguments that `partial` has bound.

    Without source, its name stands in. A callable object is known by its class alone, since a call
    may change its attributes.
    """
    if isinstance(function, partial):
        return hash_text(_stable_text([function.func, function.args, function.keywords]))
    if hasattr(function, "__wrapped__"):
        return _hash_function(function.__wrapped__)
    named = function if hasattr(function, "__name__") else type(function)
    try:
        source = inspect.getsource(named)
    except OSError, TypeError:
        source = named.__name__
    return hash_text(source + _stable_text(_constants(function)))


def _constants(function: Callable[..., Any]) -> dict[str, Any]:
    """The numbers and texts that are its defaults, or that it reads from outside and never sets."""
    if not inspect.isfunction(function):
        return {}
    outer = inspect.getclosurevars(function)
    assigned = {each.argval for each in dis.get_instructions(function) if "STORE" in each.opname}
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    read = {k: v for k, v in {**outer.globals, **outer.nonlocals}.items() if k not in assigned}
    return {k: v for k, v in (read | defaults).items() if isinstance(v, Number | str)}


def _stable_text(value: Any) -> str:
    """Write out a value in the same way in every process. An unknown object gives its type."""
    if isinstance(value, str | bytes | int | float | complex | Path | date | timedelta | None):
        return str(value)
    if is_dataclass(value) and not callable(value):
        return _stable_text({each.name: getattr(value, each.name) for each in fields(value)})
    if isinstance(value, Mapping):
        return str(sorted(map(_stable_text, value.items())))
    if isinstance(value, list | tuple):
        return str(list(map(_stable_text, value)))
    if callable(value):
        return _hash_function(value)
    if hasattr(value, "__array__"):
        return _stable_text(np.asarray(value).tolist())
    return type(value).__name__


def _hash_files(path: Path) -> str:
    hashes = []
    for each in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
        with suppress(PermissionError), each.open("rb") as file:  # a program may be execute-only
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hash_text("".join(hashes))
