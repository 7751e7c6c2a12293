"""A problem file's `[command]` table: the program that is the simulator."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayes_emul.api.running import Command
from bayes_emul.data.errors import DataError
from bayes_emul.io.problem.functions import function_file, load_function
from bayes_emul.io.problem.section import Section

_KEYS = ("arguments", "templates", "files", "read", "outputs", "timeout")


def read_runnable(section: Section) -> Command | Callable[..., Any]:
    """The problem's command, or else its function."""
    if ("command" in section) == ("simulator" in section):
        raise DataError(
            "Name one simulator to run: a [command] table in a problem file, a program after --, "
            "or --simulator model.py:function."
        )
    if "simulator" in section:
        return load_function(section.get("simulator", str), section.folder)
    return read_command(section)


def read_command(section: Section) -> Command:
    """The command, whose paths are relative to the problem file's folder. Nothing is run."""
    stated = _stated(section)
    stated.require("arguments", list)
    read = stated.get("read", str)
    return Command(
        stated.items_of("arguments", str, float),
        templates=_files(stated, "templates"),
        files=_files(stated, "files"),
        read=load_function(read, section.folder) if _is_function(read) else read,
        outputs=stated.items_of("outputs", str),
        timeout=stated.get("timeout", float),
        base=section.folder,
    )


def command_files(section: Section) -> list[Path]:
    """The files that the command may read, and which no result may therefore replace."""
    stated = _stated(section)
    names = [word for word in stated.items_of("arguments", str, float) if isinstance(word, str)]
    names = [name for name in names if name != stated.get("read", str) and len(name) < 256]
    for listed in (_files(stated, "templates"), _files(stated, "files")):
        names += listed.values() if isinstance(listed, dict) else listed
    files = [section.folder / name for name in names]
    read = stated.get("read", str)
    return [*files, function_file(read, section.folder)] if _is_function(read) else files


def _stated(section: Section) -> Section:
    return section.section("command").allow(_KEYS)


def _files(stated: Section, key: str) -> list[str] | dict[str, str]:
    if not isinstance(stated.values.get(key), dict):
        return stated.items_of(key, str)
    named = stated.section(key)
    return {name: named.get(name, str) for name in named}


def _is_function(read: str | None) -> bool:
    return read is not None and ".py:" in read
