"""Make the table of tube spectra, simulation/spectra.npz, with SpekPy. It takes about three minutes.

For each anode, voltage and anode angle the table holds the continuum, as the logarithm of its ratio to Kramers' law,
and the photons in each characteristic line. The continuum is sampled between the anode's absorption edges, at points
that move with the voltage, so that interpolating between voltages blurs neither an edge nor the spectrum's end.

SpekPy's molybdenum stops at 50 kV. Above that its spectrum at 50 kV is scaled by `molybdenum_model`.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import spekpy
import xraylib
from tqdm import tqdm

from napari_tomoed.geometry.grid import Floats
from napari_tomoed.simulation.spectra import LEAST_KEV, TABLE

VOLTAGES = (
    *(20, 21, 22, 23, 25, 27, 30, 33, 36, 40, 45, 50, 55, 60, 65, 69.5, 71, 73, 76, 80, 85, 90),
    *(100, 110, 125, 137, 150, 165, 180, 200, 225, 250, 275, 300, 325, 350, 400, 450),
)
ANGLES = (5, 8, 12, 19, 30, 45)
LAST_MOLYBDENUM_KV = 50
TUNGSTEN_DENSITY = 19.3  # g/cm³
MM2_PER_CM2 = 100


@dataclass(frozen=True)
class Anode:
    symbol: str
    edges: tuple[float, ...]  # keV, where SpekPy's continuum steps
    samples: tuple[int, ...]  # of the continuum, below each edge and above the last
    lines: tuple[str, ...]  # as xraylib names them; weaker lines are counted with the nearest of these

    @property
    def line_energies(self) -> Floats:
        number = xraylib.SymbolToAtomicNumber(self.symbol)
        return np.array([xraylib.LineEnergy(number, getattr(xraylib, f"{line}_LINE")) for line in self.lines])

    def stretches(self, kv: float) -> list[Floats]:
        """The energies that sample each stretch between edges. One above the voltage shrinks to a point."""
        bounds = np.sqrt(np.minimum([LEAST_KEV, *self.edges, kv], kv))
        return [np.linspace(*ends, count) ** 2 for ends, count in zip(pairwise(bounds), self.samples, strict=True)]


TUNGSTEN = Anode(
    "W",
    edges=(1.82, 2.28, 2.82, 10.21, 11.55, 12.1, 69.5),
    samples=(8, 5, 4, 22, 3, 2, 32, 32),
    lines=("LL", "LA", "LB1", "LB2", "LG1", "KA2", "KA1", "KB1", "KB2"),
)
MOLYBDENUM = Anode(
    "Mo", edges=(2.53, 2.87, 20.0), samples=(12, 4, 32, 40), lines=("LL", "LA", "LB1", "LG1", "KA", "KB")
)


def tube(anode: Anode, kv: float, angle: float) -> spekpy.Spek:
    return spekpy.Spek(kvp=kv, th=angle, targ=anode.symbol, dk=0.05 if kv <= 50 else 0.1 if kv <= 100 else 0.2)


def sampled(anode: Anode, kv: float, energies: Floats, continuum: Floats) -> Floats:
    """The logarithm of a continuum over Kramers' law, at the table's energies."""
    ratio = np.log(continuum * energies / (kv - energies))
    samples = []
    for stretch in anode.stretches(kv):
        inside = (energies > stretch[0] + 0.04) & (energies < stretch[-1] - 0.04)  # clear of the edges
        known = inside if inside.any() else slice(None)
        samples.append(np.interp(stretch, energies[known], ratio[known]))
    return np.concatenate(samples)


def tabulated(anode: Anode, kv: float, source: spekpy.Spek) -> tuple[Floats, Floats]:
    """The continuum and the lines of one tube."""
    source.set(brem=True, char=False)
    energies, continuum = source.get_spectrum()
    source.set(brem=False, char=True)
    _, characteristic = source.get_spectrum(diff=False)
    nearest = np.abs(energies[:, None] - anode.line_energies).argmin(axis=1)
    lines = np.bincount(nearest, characteristic, len(anode.lines))
    return sampled(anode, kv, energies, continuum / MM2_PER_CM2), lines / MM2_PER_CM2


def molybdenum_model(kv: float, angle: float, tungsten: spekpy.Spek) -> tuple[Floats, Floats]:
    """Molybdenum's continuum and lines, up to factors that do not depend on the voltage.

    Bremsstrahlung arises as in tungsten, at the same depths in g/cm², and leaves through molybdenum. A line arises in
    proportion to the bremsstrahlung above its edge, at the same depths.
    """
    energies, emitted = tungsten.model.k, tungsten.model.brem_kt  # by energy and depth
    depths = tungsten.model.t * TUNGSTEN_DENSITY

    def escaping(kev: Floats, photons: Floats) -> Floats:
        attenuation = np.array([xraylib.CS_Total(42, energy) for energy in kev])
        return np.trapezoid(photons * np.exp(-np.outer(attenuation, depths) / np.sin(np.radians(angle))), depths)

    edges = [MOLYBDENUM.edges[-1 if line.startswith("K") else 0] for line in MOLYBDENUM.lines]
    ionising = np.array([emitted[energies > edge].sum(axis=0) for edge in edges]) * (energies[1] - energies[0])
    continuum = sampled(MOLYBDENUM, kv, energies, escaping(energies, emitted))
    return continuum, escaping(MOLYBDENUM.line_energies, ionising)


def at_angle(angle: float) -> dict[Anode, list[tuple[Floats, Floats]]]:
    """Each anode's continuum and lines, at every voltage."""
    rows: dict[Anode, list[tuple[Floats, Floats]]] = {TUNGSTEN: [], MOLYBDENUM: []}
    for kv in tqdm(VOLTAGES, f"{angle}°"):
        tungsten = tube(TUNGSTEN, kv, angle)
        rows[TUNGSTEN].append(tabulated(TUNGSTEN, kv, tungsten))
        model_continuum, model_lines = molybdenum_model(kv, angle, tungsten)
        if kv <= LAST_MOLYBDENUM_KV:
            continuum, lines = tabulated(MOLYBDENUM, kv, tube(MOLYBDENUM, kv, angle))
            offset, factors = continuum - model_continuum, lines / np.maximum(model_lines, 1e-300)
        else:
            continuum, lines = model_continuum + offset, model_lines * factors
        rows[MOLYBDENUM].append((continuum, lines))
    return rows


def main() -> None:
    by_angle = [at_angle(angle) for angle in ANGLES]
    table = {"voltages": np.array(VOLTAGES, float), "angles": np.array(ANGLES, float)}
    for anode in (TUNGSTEN, MOLYBDENUM):
        continuum = np.array([[row[0] for row in rows[anode]] for rows in by_angle])
        lines = np.array([[row[1] for row in rows[anode]] for rows in by_angle])
        table |= {
            f"{anode.symbol} edges": np.array(anode.edges),
            f"{anode.symbol} energies": np.array([np.concatenate(anode.stretches(kv)) for kv in VOLTAGES]),
            f"{anode.symbol} continuum": np.float32(np.round(continuum * 2048) / 2048),  # which compresses well
            f"{anode.symbol} line energies": anode.line_energies,
            f"{anode.symbol} lines": np.float32(lines),
        }
    np.savez_compressed(TABLE, **table)


if __name__ == "__main__":
    main()
