"""Spectra of X-ray tubes, interpolated from a table that `scripts/spectra.py` makes with SpekPy."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data.material import Material, material
from ..geometry.grid import Floats

TABLE = Path(__file__).with_name("spectra.npz")
LEAST_KEV = 1.0  # where SpekPy's spectra start

_BINS = 200  # of the continuum, before they are split at edges
_METAL_EDGES = (1.5596, 4.9664, 7.112)  # keV: aluminium's, titanium's and iron's, of which most parts are made
_LINE_POWER = 1.63  # a line grows about as this power of the voltage above its edge

_DEEPEST = 12.0  # the line integral up to which a coarse spectrum is fitted; six photons in a million get through
_TOLERANCE = 1e-3  # of that fit, which leaves room for paths that it did not see
_NOISE_SLACK = 5  # times that tolerance, for the photon count and the variance


@dataclass(frozen=True, eq=False)
class Spectrum:
    """What a detector sees of the open beam, in bins of rising energy."""

    energies: Floats  # keV
    photons: Floats  # detected, for each mAs and mm² at 1 m from the source
    signals: Floats  # the mean that one detected photon gives

    def __post_init__(self) -> None:
        for array in (self.energies, self.photons, self.signals):
            array.setflags(write=False)  # spectra are cached and shared

    @property
    def weights(self) -> Floats:
        """Each bin's share of the open beam's signal."""
        signal = self.photons * self.signals
        return signal / signal.sum()

    def coarse(self, materials: Iterable[str | Material]) -> "Spectrum":
        """A few of these bins, with photon counts that act like the whole spectrum behind any mix of `materials`.

        Line integrals up to 12 are kept within 0.5%, and the photon count and the signal's variance within 2%. It is a
        quadrature rule for these materials: it does not look like the spectrum, and does not suit others.
        """
        attenuations = np.array([material(one).attenuation(self.energies) for one in materials])
        if not len(attenuations):
            raise ValueError("a coarse spectrum is made for at least one material")
        exponents = _trial_paths(attenuations) @ attenuations
        exponents = exponents[np.exp(-exponents) @ self.weights > np.exp(-_DEEPEST)]
        passed = np.exp(-np.vstack([np.zeros_like(self.energies), exponents])) * self.photons
        # Thin parts are told by the signal that they stop, and thick ones by what they let through.
        signal = np.vstack([passed * self.signals, -np.expm1(-exponents) * self.weights])
        noise = np.vstack([passed, passed * self.signals**2])
        terms = np.vstack([_shares(signal), _shares(noise) / _NOISE_SLACK])
        kept, factors = _few_columns(terms)
        factors /= self.weights[kept] @ factors
        return Spectrum(self.energies[kept], self.photons[kept] * factors, self.signals[kept])


def emitted(anode: str, kv: float, angle: float, edges: Sequence[float] = ()) -> tuple[Floats, Floats]:
    """Energies in keV, and the photons of each that an unfiltered tube sends to 1 mm² at 1 m for each mAs.

    No bin of the continuum straddles one of `edges`, and each characteristic line has its own.
    """
    table = _table()
    voltages = table["voltages"]
    by_voltage = np.array([np.interp(kv, voltages, unit) for unit in np.eye(len(voltages))])
    by_angle = _lagrange(np.log(table["angles"]), np.log(angle))

    def interpolated(values: Floats) -> Floats:
        return by_voltage @ np.tensordot(by_angle, values, 1)

    steps = [edge for edge in (*table[f"{anode} edges"], *_METAL_EDGES, *edges) if LEAST_KEV < edge < kv]
    bounds = np.union1d(np.linspace(np.sqrt(LEAST_KEV), np.sqrt(kv), _BINS + 1) ** 2, steps)
    centres = (bounds[:-1] + bounds[1:]) / 2
    kramers = np.maximum(kv - centres, 0) / centres * np.diff(bounds)
    log_ratio = np.interp(centres, by_voltage @ table[f"{anode} energies"], interpolated(table[f"{anode} continuum"]))
    lines = interpolated(table[f"{anode} lines"] ** (1 / _LINE_POWER)) ** _LINE_POWER

    energies = np.concatenate([centres, table[f"{anode} line energies"]])
    photons = np.concatenate([kramers * np.exp(log_ratio), lines])
    rising = np.argsort(energies)
    rising = rising[photons[rising] > 0]
    return energies[rising], photons[rising]


@functools.cache
def _table() -> dict[str, Floats]:
    with np.load(TABLE) as stored:
        return {name: values.astype(float) for name, values in stored.items()}


def _lagrange(nodes: Floats, point: float) -> Floats:
    """The weights that interpolate values at `nodes` by one polynomial."""
    return np.linalg.solve(np.vander(nodes - point, increasing=True).T, np.eye(len(nodes))[0])


def _trial_paths(attenuations: Floats) -> Floats:
    """Lengths in mm through each material, a path to a row: each alone from a foil to a wall, and then mixes."""
    count = len(attenuations)
    ladders = np.geomspace(0.1 / attenuations.max(axis=1), _DEEPEST / attenuations.min(axis=1), 80)
    alone = (ladders[:, None, :] * np.eye(count)).reshape(-1, count)
    if count == 1:
        return alone
    rng = np.random.default_rng(0)
    mixes = rng.permuted(np.tile(ladders, (4, 1)), axis=0)
    return np.vstack([alone, mixes * (rng.random(mixes.shape) < 0.7)])


def _shares(terms: Floats) -> Floats:
    """Each row over its sum, without those that hold nothing."""
    terms = terms[terms.any(axis=1)]
    return terms / terms.sum(axis=1, keepdims=True)


def _few_columns(terms: Floats) -> tuple[list[int], Floats]:
    """Few columns, and positive factors with which they add up to the sum of all: greedy non-negative least squares."""
    from scipy.optimize import nnls

    target = terms.sum(axis=1)
    norms = np.linalg.norm(terms, axis=0)
    columns = terms / norms
    kept: list[int] = []
    residual = target
    for _ in range(len(norms)):
        tried = sorted({*kept, int(np.argmax(residual @ columns))})
        factors, _ = nnls(columns[:, tried], target, maxiter=100 * len(tried))
        kept = [column for column, factor in zip(tried, factors, strict=True) if factor > 0]
        factors = factors[factors > 0]
        residual = target - columns[:, kept] @ factors
        if np.abs(residual).max() < _TOLERANCE:
            return kept, factors / norms[kept]
    return list(range(len(norms))), np.ones(len(norms))
