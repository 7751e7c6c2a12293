"""The named unknowns of a calibration, and where each one's scores lie in the sampler's vector."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.statement.priors import ScoreMap, is_fixed, score_map
from bayes_emul.data.errors import DataError
from bayes_emul.data.laws import Distribution

Values = dict[str, Floats]
"""Each unknown's values in a batch of B points: (B,), or (B, n) for one that has labels."""

MEMBER = "emulator given the draw"
"""Under joint coupling, the key of each point's own posterior of the emulator, a `Member`."""

_BATCH_NUMBERS = 1_000_000


@dataclass(frozen=True, eq=False)
class Unknown:
    """A number, or with `labels` a vector along `dim`, of the form `shift + scale * draw`.

    Attributes:
        role: "parameter", "population", "scale" (an sd or a length), "input" or "weight".
        laws: The prior of the draw: one for all elements, or one each.
        transform: "sqrt" if the law is that of a variance.
        owners: For an unknown of single observations, each element's block.
    """

    name: str
    role: str
    laws: tuple[Distribution, ...]
    dim: str | None = None
    labels: Any = ()
    shift: Floats | float = 0.0
    scale: Floats | float = 1.0
    transform: str | None = None
    owners: Ints | None = None

    @property
    def size(self) -> int:
        """The number of elements."""
        return 1 if self.dim is None else len(self.labels)

    @cached_property
    def fixed(self) -> bool:
        """Whether the user set its value, so that it needs no scores."""
        return all(is_fixed(law) for law in self.laws)

    @cached_property
    def maps(self) -> list[ScoreMap]:
        """From score to draw, for each of the laws."""
        return [score_map(law) for law in self.laws]

    def from_scores(self, u: Floats) -> Floats:
        """Values from scores (B, size)."""
        if len(self.laws) == 1:
            draws = self.maps[0](u)
        else:
            draws = np.column_stack([table(u[:, j]) for j, table in enumerate(self.maps)])
        values = self.finish(draws)
        return values[:, 0] if self.dim is None else values

    def finish(self, draws: Any, xp: Any = np) -> Any:
        """Values from draws of the laws, with the array module `xp`."""
        draws = getattr(xp, self.transform)(draws) if self.transform else draws
        return self.shift + self.scale * draws


@dataclass(frozen=True, eq=False)
class Unknowns:
    """Unknowns by name, with the shared ones' scores first."""

    named: dict[str, Unknown]
    places: dict[str, slice] = field(init=False, default_factory=dict)

    @classmethod
    def of(cls, unknowns: list[Unknown]) -> Unknowns:
        """Lay out `unknowns`, whose names must differ."""
        names = [unknown.name for unknown in unknowns]
        taken = {"chain", "draw", *(unknown.dim for unknown in unknowns)}
        for name in (name for name in names if names.count(name) > 1 or name in taken):
            raise DataError(f"The posterior has its own use for the name {name!r}. Rename yours.")
        laid, used = cls(dict(zip(names, unknowns, strict=True))), 0
        for unknown in sorted(unknowns, key=lambda unknown: unknown.owners is not None):
            if not unknown.fixed:
                laid.places[unknown.name] = slice(used, used + unknown.size)
                used += unknown.size
        return laid

    @property
    def size(self) -> int:
        """The number of scores."""
        return max((place.stop for place in self.places.values()), default=0)

    @property
    def reported(self) -> list[Unknown]:
        """The unknowns that a posterior shows."""
        shown = (u for u in self.named.values() if u.role != "weight")
        return [u for u in shown if u.role == "parameter" or not u.fixed]

    def values(self, u: Floats) -> Values:
        """Every unknown's values, from scores (B, size)."""
        return {
            name: unknown.from_scores(
                np.zeros((len(u), unknown.size)) if unknown.fixed else u[:, self.places[name]]
            )
            for name, unknown in self.named.items()
        }

    def completed(self, values: Values) -> Values:
        """With the unknowns that the user fixed."""
        fixed = (unknown for unknown in self.named.values() if unknown.fixed)
        count = count_of(values)
        return values | {u.name: u.from_scores(np.zeros((count, u.size))) for u in fixed}

    def elements(self, values: Values, roles: tuple[str, ...] = ()) -> dict[str, Floats]:
        """Each reported number's draws, under a name such as `a` or `discrepancy_length[load]`.

        An angle's draws are each given the turn that puts them nearest their circular mean.
        """
        flat = {}
        for unknown in (u for u in self.reported if not roles or u.role in roles):
            if unknown.dim is None:
                flat[unknown.name] = _about_mean(values[unknown.name], unknown.laws[0])
            else:
                pairs = zip(unknown.labels, values[unknown.name].T, strict=True)
                flat |= {
                    f"{unknown.name}[{label}]": _about_mean(draws, unknown.laws[0])
                    for label, draws in pairs
                }
        return flat

    def blocks(self, unknowns: list[Unknown]) -> list[Ints]:
        """The scores of each block, for one experiment's `unknowns`."""
        local = [u for u in unknowns if u.owners is not None and not u.fixed]
        if not local:
            return []
        owners = np.concatenate([np.asarray(unknown.owners) for unknown in local])
        scores = np.concatenate([np.arange(self.size)[self.places[u.name]] for u in local])
        return [scores[owners == block] for block in range(owners.max() + 1)]


def _about_mean(draws: Floats, law: Distribution) -> Floats:
    if not (period := law.period):
        return draws
    low = law.support[0]
    turns = np.angle(np.mean(np.exp(2j * np.pi * (draws - low) / period))) / (2 * np.pi)
    return draws - period * np.round((draws - low) / period - turns % 1)


def take(values: Values, rows: slice | np.ndarray) -> Values:
    """Some of a batch."""
    return {name: value[rows] for name, value in values.items()}


def joined(parts: Sequence[Values]) -> Values:
    """Several batches as one."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def count_of(values: Values) -> int:
    """The size of a batch."""
    return len(next(iter(values.values())))


def thinned(values: Values, count: int) -> Values:
    """At most `count` of a batch, evenly spaced in its first unknown, which lessens the error."""
    first = next(iter(values.values()))
    order = np.argsort(first.reshape(len(first), -1)[:, 0], kind="stable")
    count = min(count, len(order))
    return take(values, order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])


def batch_size(numbers: int) -> int:
    """How many points, each holding so many `numbers`, are best evaluated together."""
    return max(1, _BATCH_NUMBERS // numbers)


def batches(values: Values, numbers: int) -> Iterator[Values]:
    """A large batch in pieces of that size."""
    size = batch_size(numbers)
    return (take(values, slice(start, start + size)) for start in range(0, count_of(values), size))


def qualified(experiment: str, name: str) -> str:
    """The name of an experiment's own unknown or dimension; a lone experiment adds nothing."""
    return f"{experiment}_{name}" if experiment else name


def scale_unknown(
    experiment: str, name: str, axis: str, laws: Any, transform: str | None = None
) -> Unknown:
    """An sd or a length for each of the resolved `laws`, which are by name along `axis`."""
    assert isinstance(laws, Mapping)
    dim, own = qualified(experiment, axis) if len(laws) > 1 else None, tuple(laws.values())
    return Unknown(qualified(experiment, name), "scale", own, dim, list(laws), transform=transform)
