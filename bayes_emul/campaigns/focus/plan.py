"""The inputs of each wave, written down before its runs start.

A resumed campaign makes these same runs even where rounding, a new seed or new measurements would
have it choose others, so none is wasted.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayes_emul._numerics.arrays import Floats
from bayes_emul.data.atomic import atomic_file
from bayes_emul.data.errors import DataError

_FILE = "bayes-emul-waves.json"


@dataclass(eq=False)
class Plan:
    """Each wave's purpose and coded inputs. `subject` says what those inputs are."""

    folder: Path | None
    subject: list[str]
    waves: list[tuple[str, Floats]]

    @classmethod
    def read(cls, folder: Path | None, subject: list[str]) -> Plan:
        """What the folder holds, if anything."""
        if folder is None or not (folder / _FILE).exists():
            return cls(folder, subject, [])
        stored = json.loads((folder / _FILE).read_bytes())
        if changes := set(stored["subject"]) - set(subject) or stored["subject"] != subject:
            was = f" ({min(changes)})" if isinstance(changes, set) else ""
            raise DataError(
                f"{folder} holds a campaign with other priors or fixed inputs{was}. Restore them, "
                "or name another folder."
            )
        return cls(folder, subject, [(purpose, np.array(x)) for purpose, x in stored["waves"]])

    def add(self, purpose: str, x: Floats) -> None:
        """Append a wave."""
        self.waves.append((purpose, x))
        if self.folder is not None:
            waves = [(purpose, x.tolist()) for purpose, x in self.waves]
            with atomic_file(self.folder / _FILE) as file:
                file.write(json.dumps({"subject": self.subject, "waves": waves}).encode())
