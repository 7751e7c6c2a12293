"""The work folder: a subfolder for each run, which is found again by its inputs."""

import errno
import hashlib
import json
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from bayes_emul.campaigns.running.outcome import OK, Outcome
from bayes_emul.campaigns.running.simulators import Abandoned, Simulator, Values
from bayes_emul.campaigns.running.templates import as_text
from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import DataError

_RESULT, _FINGERPRINT = "bayes-emul-result.json", "bayes-emul-simulator.json"
_RUN_FOLDER = re.compile(r"run-(?P<number>\d+)-(?P<key>[0-9a-f]{16})")
_LOCK_SECONDS = 0.2


@dataclass(eq=False)
class Ledger:
    """The runs in `folder`. Workers go on only while the file `presence` exists."""

    folder: Path
    presence: Path
    folders: dict[str, Path]
    repeats: Counter[str] = field(default_factory=Counter)

    def places(self, rows: Sequence[Values]) -> list[Path]:
        """Each run's folder. Inputs that this ledger has already seen are a further repeat."""
        last = max((int(path.name.split("-")[1]) for path in self.folders.values()), default=0)
        places = []
        for values in rows:
            inputs = json.dumps(_as_texts(values), sort_keys=True)
            self.repeats[inputs] += 1
            key = hashlib.sha256(f"{inputs}{self.repeats[inputs]}".encode()).hexdigest()[:16]
            if key not in self.folders:
                last += 1
                self.folders[key] = self.folder / f"run-{last:04d}-{key}"
                self.folders[key].mkdir()
            places.append(self.folders[key])
        return places


@contextmanager
def open_ledger(folder: Path, simulator: Simulator, retry: bool) -> Iterator[Ledger]:
    """Hold the folder. Failed runs are cleared with `retry`, or if the simulator has changed."""
    folder = folder.resolve()
    (locks := folder / ".locks").mkdir(parents=True, exist_ok=True)
    try:
        held = _lock(locks / "folder", 0)
    except Timeout:
        raise DataError(
            f"Another process is running simulations in {folder}. Wait for it to end, or name "
            "another folder."
        ) from None
    with held:
        found = filter(None, (_RUN_FOLDER.fullmatch(path.name) for path in folder.iterdir()))
        folders = {match["key"]: folder / match[0] for match in found}
        if _adopt(folder, simulator, list(folders.values())) or retry:
            for place in folders.values():
                if (outcome := finished(simulator, place)) and outcome.status != OK:
                    _empty(place)
        presence = locks / f"wanted-{secrets.token_hex(4)}"
        presence.touch()
        (locks / "shared").touch()  # shows a worker that it sees this machine's disk
        try:
            yield Ledger(folder, presence, folders)
        finally:
            presence.unlink(missing_ok=True)


def finished(simulator: Simulator, place: Path) -> Outcome | None:
    """The outcome of the run in `place`, if it has ended.

    A program's failure is judged afresh, since the reader or the time limit may have been mended.
    """
    try:
        stored = json.loads((place / _RESULT).read_bytes())
        outcome = Outcome(stored["status"], stored["outputs"], stored["reason"])
    except FileNotFoundError, ValueError, KeyError:
        return simulator.recover(place)
    return outcome if outcome.status == OK else simulator.recover(place, outcome)


def record(place: Path, values: Values, outcome: Outcome) -> None:
    """Keep the outcome, unless it is there already."""
    text = json.dumps({"inputs": _as_texts(values), **asdict(outcome)}, indent=1).encode()
    if not ((path := place / _RESULT).exists() and path.read_bytes() == text):
        with atomic_file(path) as file:
            file.write(text)


def run_once(
    simulator: Simulator, values: Values, place: Path, wanted: Callable[[], bool]
) -> Outcome:
    """Run and record, unless a worker that outlived an earlier attempt has done so or is at it."""
    (locks := place.parent / ".locks").mkdir(parents=True, exist_ok=True)
    while wanted():
        try:
            held = _lock(locks / place.name, _LOCK_SECONDS)
        except Timeout:
            continue
        with held:
            if (outcome := finished(simulator, place)) is None:
                _empty(place)
                outcome = simulator.run(values, place, wanted)
            record(place, values, outcome)
            return outcome
    raise Abandoned("The runs were interrupted.")


def _lock(path: Path, seconds: float) -> AbstractContextManager[object]:
    """The system's lock, which ends with its process. Some clusters' file systems have none."""
    try:
        return FileLock(path).acquire(seconds)
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):
            raise
        return nullcontext()


def _adopt(folder: Path, simulator: Simulator, places: list[Path]) -> bool:
    """Note the simulator, and say whether it is new here. Another's results are never reused."""
    path, now = folder / _FINGERPRINT, simulator.fingerprint()
    before = json.loads(path.read_bytes()) if path.exists() else None
    if before == now:
        return False
    outcomes = (finished(simulator, place) for place in places)
    if before is not None and any(each and each.status == OK for each in outcomes):
        part = next(name for name in (*now, *before) if before.get(name) != now.get(name))
        raise DataError(
            f"{folder} holds runs of another simulator: {part} has changed. Name another folder. "
            f"If their results still hold, delete {path.name} there to keep them."
        )
    with atomic_file(path) as file:
        file.write(json.dumps(now, indent=1).encode())
    return True


def _empty(place: Path) -> None:
    """A new folder, so that nothing left of an earlier attempt passes for this one's output."""
    if place.exists():
        discarded = place.rename(place.with_name(f".discarded-{secrets.token_hex(4)}"))
        shutil.rmtree(discarded, ignore_errors=True)
    place.mkdir()


def _as_texts(values: Values) -> dict[str, str]:
    return {name: as_text(value) for name, value in values.items()}
