"""An emulator's law at the cells of the experiments that share it, for a batch of unknowns.

A deterministic simulator's nugget, and what principal components leave out, are errors of
approximation, which repeat at nearby settings rather than average away. They are correlated as
`exp(-distance / spacing of the runs)`. A noisy simulator's noise is new in every row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_emul._numerics.arrays import Floats, Ints
from bayes_emul.calibration.model.algebra import add_product
from bayes_emul.calibration.model.emulator_error import (
    error_kernel,
    error_root,
    linearised,
    noise_root,
)
from bayes_emul.calibration.model.emulator_inputs import EmulatorInputs
from bayes_emul.calibration.model.error_laws import to_link
from bayes_emul.calibration.model.experiment import Site, places_of
from bayes_emul.calibration.model.unknowns import MEMBER, Values
from bayes_emul.data.limits import MAX_OBSERVATIONS
from bayes_emul.emulators.members.moments import Moments, flat

_LEAST_LEVEL = 0.01
"""In the emulator's sds. A link takes no mean count or probability as smaller than this."""


class EmulatorResponse:
    """Prepared for the cells of `sites`, end to end.

    If it will be `repeated` thousands of times, members take short cuts, and its laws cross with
    no other response's. With `modelled`, the laws stay on the emulator's own scale.
    """

    def __init__(self, sites: Sequence[Site], repeated: bool, modelled: bool = False) -> None:
        emulator = sites[0].experiment.emulator
        assert emulator is not None
        self.emulator, self.sites, self.repeated = emulator, sites, repeated
        self.inputs = [EmulatorInputs(site) for site in sites]
        self.setting = _numbered([site.cells.setting for site in sites])
        # A row's number is the same in any response, so that their laws can cross.
        self.row = np.concatenate([cells.row + e.number * MAX_OBSERVATIONS for e, cells in sites])
        self.places = places_of(sites)
        self.output = _numbered([site.cells.output for site in sites])
        basis = np.hstack([site.cells.outputs.basis for site in sites])
        self.error_root = error_root(emulator, basis)
        self.centre = basis[0, self.output]
        self.loadings = basis[1 : 1 + len(emulator.surrogates)][:, self.output]
        self.latents = np.flatnonzero(self.loadings.any(axis=1)).tolist()
        self.kernel = error_kernel(emulator)
        self.transforms = [
            emulator.outputs.mapping.select(cells.outputs.columns[cells.output])
            for _, cells in sites
        ]
        self.is_linear = modelled or all(
            transform.linear.all() and site.experiment.observations.error == "normal"
            for site, transform in zip(sites, self.transforms, strict=True)
        )
        self.noise_share = np.concatenate(
            [
                np.full(len(cells), e.experiment.is_noisy / e.observations.realisations)
                for e, cells in sites
            ]
        )
        self.is_white = np.concatenate(
            [np.full(len(cells), not e.has_row_noise) for e, cells in sites]
        )
        free = [set(each.recodings) for each in self.inputs]
        own = any(
            site.cells.sampled or (len(sites) > 1 and site.experiment.places) for site in sites
        )
        self.moves_together = not own and all(names == free[0] for names in free)
        """Whether only inputs that all the settings share will change."""

    def __call__(self, values: Values) -> EmulatorLaw:
        z = self.standardised(values)
        if MEMBER not in values:
            latents = [member(z) for member in self._members]
            return EmulatorLaw(self, z, latents, np.ones(1), self._noise(z))
        members: np.ndarray = values[MEMBER]
        shares = (
            np.array([member.nugget for member in members]) / self.emulator.surrogates[0].nugget
        )
        if members[0] is members[-1]:
            latent = members[0].at(z)
        else:  # each is one drawn polynomial
            latent = Moments(z, np.array([m.mean(own) for m, own in zip(members, z, strict=True)]))
        noise = self._noise(z)
        return EmulatorLaw(
            self,
            z,
            [latent],
            shares,
            None if noise is None else noise * np.sqrt(shares)[:, None, None],
        )

    def rough(self, values: Values) -> EmulatorLaw:
        """As if the members' means were exact, which takes a small part of the time."""
        if MEMBER in values:
            return self(values)
        z, surrogates = self.standardised(values), self.emulator.surrogates
        latents = [
            Moments(z, surrogates[q].mean(flat(z)).reshape(z.shape[:2])) for q in self.latents
        ]
        return EmulatorLaw(self, z, latents, np.zeros(1), self._noise(z))

    def standardised(self, values: Values) -> Floats:
        """All the emulator's inputs, (B, S, inputs)."""
        return np.concatenate([each.standardised(values) for each in self.inputs], axis=1)

    def to_link(self, modelled: Floats) -> Floats:
        """From three rising nodes (3, B, m) on the emulator's scale to the link's."""
        out = np.empty(modelled.shape)
        for site, place, transform in zip(self.sites, self.places, self.transforms, strict=True):
            error, nodes = (
                site.experiment.observations.error,
                transform.backward(modelled[..., place]),
            )
            if error != "normal":
                least = np.maximum(_LEAST_LEVEL * (nodes[2] - nodes[0]) / 12**0.5, 1e-30)
                # On a logarithmic scale the nodes span decades, and none lies far below zero.
                logarithmic = np.isin(transform.kinds, ("log", "logit")) & (transform.origins <= 0)
                least = np.where(logarithmic, np.maximum(-transform.origins, 1e-30), least)
                nodes = np.clip(nodes, least, 1 - least if error == "binomial" else np.inf)
            out[..., place] = to_link(error, nodes)
        return out

    @cached_property
    def numbers(self) -> int:
        """About how many numbers a law holds for each point of a batch."""
        z = self._held[None] if self.repeated else self._held[None, :1]
        widths = sum(root.shape[2] for member in self._members for _, root in member(z).roots)
        return len(self._held) * (widths + len(self.emulator.x) // 4) + 4 * self.loadings.size

    @cached_property
    def fixed_correlation(self) -> Floats:
        """(1, S, S) of the errors of approximation, if the settings move together."""
        return self.kernel.matrix(self._held, self._held)[None]

    @cached_property
    def _held(self) -> Floats:
        return np.vstack([each.held_z for each in self.inputs])

    @cached_property
    def _members(self) -> list[Callable[[Floats], Moments]]:
        surrogates = [self.emulator.surrogates[q] for q in self.latents]
        if not (self.repeated and self.moves_together):
            return [surrogate.at for surrogate in surrogates]
        varying = np.isin(self.emulator.inputs.names, list(self.inputs[0].recodings))
        return [surrogate.restricted(self._held, varying) for surrogate in surrogates]

    def _noise(self, z: Floats) -> Floats | None:
        """A root (B, q, m) of the covariance of the simulator's noise within a row."""
        if not self.noise_share.any():
            return None
        sds = np.sqrt([surrogate.noise(flat(z)) for surrogate in self.emulator.surrogates])
        sds = np.moveaxis(sds.reshape(-1, *z.shape[:2]), 0, 1)[:, :, self.setting]
        return noise_root(self.emulator) @ (sds * (self.loadings * np.sqrt(self.noise_share)))


@dataclass(frozen=True, eq=False)
class EmulatorLaw:
    """The Gaussian law of the response's m cells at `z`, linearised if their scale is another.

    Attributes:
        latents: The moments of the latent outputs in use.
        error_share: (B or 1,) multiplies the covariance of the errors of approximation.
        noise: The root of the simulator's noise, on the emulator's scale.
    """

    response: EmulatorResponse
    z: Floats
    latents: list[Moments]
    error_share: Floats
    noise: Floats | None

    @property
    def mean(self) -> Floats:
        """(B, m)"""
        return self._linearised[0]

    @property
    def slope(self) -> Floats:
        """(B or 1, m) of the link's scale against the emulator's."""
        return self._linearised[1]

    @property
    def variance(self) -> Floats:
        """(B, m) of the emulator's error."""
        return self._modelled_variance * self.slope**2

    @property
    def noise_variance(self) -> Floats | None:
        """(B, m) of the simulator's noise."""
        return None if self.noise is None else np.sum(self.noise**2, axis=1) * self.slope**2

    @property
    def white(self) -> Floats | None:
        """The same, but only where a row has one value, so that the noise is independent."""
        variance = self.noise_variance if self.response.is_white.any() else None
        return None if variance is None else variance * self.response.is_white

    def add_covariance(self, out: Floats, other: EmulatorLaw | None = None) -> None:
        """Add that of the emulator's error, with `other` cells or with its own, to (B, m, m')."""
        right = other or self
        here, there = self.response, right.response
        for q, latent in zip(here.latents, self.latents, strict=True):
            if q in there.latents:
                partner = other.latents[there.latents.index(q)] if other else None
                sides = [
                    (a.slope * r.loadings[q], r.setting, r.output)
                    for a, r in ((self, here), (right, there))
                ]
                add_product(out, latent.covariance(partner), None, *sides)
        if len(here.error_root):
            fixed = other is None and here.moves_together
            correlation = here.fixed_correlation if fixed else here.kernel.matrices(self.z, right.z)
            rows = (self.slope * self.error_share[:, None], here.setting, here.output)
            between = (here.error_root.T @ there.error_root)[None]
            add_product(out, correlation, between, rows, (right.slope, there.setting, there.output))

    def add_row_noise(self, out: Floats, other: EmulatorLaw | None = None) -> None:
        """Likewise for the noise that is not `white`. Other cells must be numbered alike."""
        right = other or self
        if self.noise is not None and right.noise is not None and not self.response.is_white.all():
            rows, columns = (
                a * (law.slope * ~law.response.is_white)[:, None]
                for a, law in ((self.noise, self), (right.noise, right))
            )
            out += (rows.mT @ columns) * (self.response.row[:, None] == right.response.row)

    @cached_property
    def _modelled_variance(self) -> Floats:
        response = self.response
        errors = np.sum(response.error_root**2, axis=0)[response.output]
        total = np.zeros((len(self.z), 1)) + self.error_share[:, None] * errors
        for q, latent in zip(response.latents, self.latents, strict=True):
            total += latent.variance[:, response.setting] * response.loadings[q] ** 2
        return total

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats]:
        response = self.response
        mean = np.tile(response.centre, (len(self.z), 1))
        for q, latent in zip(response.latents, self.latents, strict=True):
            mean += latent.mean[:, response.setting] * response.loadings[q]
        if response.is_linear:
            return mean, np.ones((1, len(response.centre)))
        noise = 0.0 if self.noise is None else np.sum(self.noise**2, axis=1)
        return linearised(response.to_link, mean, self._modelled_variance + noise)


def _numbered(labels: list[Ints]) -> Ints:
    """Each site's labels, shifted past those of the sites before it."""
    starts = np.cumsum([0, *(own.max(initial=-1) + 1 for own in labels)])
    return np.concatenate([own + start for own, start in zip(labels, starts, strict=False)])
