"""Runs one program, records how it ended, and leaves none of its processes behind.

It is a script with a process of its own, so that it outlives a `kill -9` of whoever started it:
its standard input then closes, and it ends the program. It imports nothing of the package.

    python supervisor.py RECORD SECONDS PROGRAM [ARGUMENT ...]
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

import psutil

# Launchers such as mpirun and srun need a moment after SIGTERM to end their remote processes.
_GRACE_SECONDS = 2.0
# When a batch queue ends a job, the program may get its signal just before this process does.
_SIGNAL_LAG_SECONDS = 0.5
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_ENDING_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def supervise(record: str, seconds: float, arguments: list[str]) -> None:
    """Write `record` if the program ends or runs out of time, but not if it is interrupted."""
    events: SimpleQueue[int | None] = SimpleQueue()  # an exit status, or None for "stop"
    for number in _ENDING_SIGNALS:
        signal.signal(number, lambda *_: events.put(None))
    try:
        program = _start(arguments)
    except OSError as error:
        _write(record, {"error": f"{arguments[0]} could not be started: {error.strerror}"})
        return
    threading.Thread(target=lambda: events.put(program.wait()), daemon=True).start()
    threading.Thread(target=_await_end_of_input, args=(events,), daemon=True).start()
    try:
        status = events.get(timeout=min(seconds, threading.TIMEOUT_MAX))
        if status is not None and -status in (*_ENDING_SIGNALS, getattr(signal, "SIGKILL", None)):
            with suppress(Empty):
                status = events.get(timeout=_SIGNAL_LAG_SECONDS)
        if status is not None:
            _write(record, {"status": status})
    except Empty:
        _write(record, {"timeout": seconds})
    finally:
        _end_descendants(program.pid)


def _start(arguments: list[str]) -> subprocess.Popen[bytes]:
    if sys.platform != "linux":
        return subprocess.Popen(arguments, stdin=subprocess.DEVNULL, start_new_session=True)
    prctl = ctypes.CDLL(None).prctl
    # Processes that detach themselves become this one's children, and so can still be found.
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return subprocess.Popen(
        arguments,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0),
    )


def _await_end_of_input(events: SimpleQueue[int | None]) -> None:
    os.read(0, 1)
    events.put(None)


def _end_descendants(group: int) -> None:
    polite = True
    while descendants := psutil.Process().children(recursive=True):
        reached = []
        for process in descendants:
            with suppress(psutil.Error):
                process.terminate() if polite else process.kill()
                reached.append(process)
        psutil.wait_procs(reached, _GRACE_SECONDS)
        if not (polite or reached):
            break
        polite = False
    if sys.platform not in ("linux", "win32"):  # there, orphans are known only by their group
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


def _write(record: str, ending: dict[str, object]) -> None:
    with open(f"{record}.partial", "w", encoding="utf-8") as file:
        json.dump(ending, file)
    os.replace(f"{record}.partial", record)


if __name__ == "__main__":
    supervise(sys.argv[1], float(sys.argv[2]), sys.argv[3:])
