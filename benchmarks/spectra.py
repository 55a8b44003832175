"""How close the shipped spectra come to SpekPy with xraylib, and coarse spectra to full ones. It takes a minute."""

import itertools
import time

import numpy as np
import spekpy

from napari_tomoed.data.material import NAMES, material
from napari_tomoed.simulation.beam import Beam

METALS = ("aluminium", "titanium", "steel")
SETUPS = ((None, None), (None, "CsI 0.6"), ("Al 1", "GOS 0.1"), ("Cu 1", "CsI 0.6"), ("Sn 0.5, Cu 0.5", None))
LENGTHS = np.geomspace(1e-4, 500, 200)  # mm


def tubes(rng):
    """The cases to report on, each a list of (anode, voltage, angle)."""
    drawn = np.exp(rng.uniform(np.log([20, 5]), np.log([450, 45]), (16, 2))).round(1).tolist()
    return {
        "80, 150 and 225 kV": [("W", kv, 12) for kv in (80, 150, 225)],
        "20 and 450 kV": [("W", kv, angle) for kv in (20, 450) for angle in (6, 12, 40)],
        "near the K edge": [("W", kv, 12) for kv in (68, 70, 72, 74.5, 78)],
        "random voltages and angles": [("W", *pair) for pair in drawn],
        "molybdenum": [("Mo", kv, angle) for kv, angle in ((20, 12), (23, 7), (31.5, 24), (43, 15), (50, 12))],
    }


def line_integrals(weights, exponents):
    return -np.log(np.maximum(np.exp(-exponents) @ weights / weights.sum(), 1e-300))


def errors(beam, energies, photons):
    """The largest relative error of line integrals from 0.02 to 4, and that of the photon count."""
    photons = photons * np.exp(-beam.filters.line_integrals(energies))
    if beam.scintillator:
        photons = photons * -np.expm1(-beam.scintillator.line_integrals(energies))
    worst = 0
    for metal in map(material, METALS):
        truth = line_integrals(photons * energies, np.outer(LENGTHS, metal.attenuation(energies)))
        ours = line_integrals(beam.spectrum.weights, np.outer(LENGTHS, metal.attenuation(beam.spectrum.energies)))
        judged = (truth > 0.02) & (truth < 4)
        worst = max(worst, np.abs(ours[judged] / truth[judged] - 1).max())
    return worst, abs(beam.spectrum.photons.sum() / photons.sum() - 1)


def against_spekpy(rng):
    print("| Tubes | SpekPy's bins | Line integrals | Filtered only | Photon count |\n|---|---|---|---|---|")
    for (name, cases), bins in itertools.product(tubes(rng).items(), ("fine", "default")):
        found = []
        for anode, kv, angle in cases:
            width = 0.5 if bins == "default" else 0.02 if kv <= 50 else 0.1
            energies, per_cm2 = spekpy.Spek(kvp=kv, th=angle, targ=anode, dk=width).get_spectrum(diff=False)
            for filters, scintillator in SETUPS if kv >= 60 else SETUPS[:3]:
                beam = Beam(kv, filters, scintillator, anode=anode, anode_angle=angle)
                worst, count = errors(beam, energies, per_cm2 / 100)
                found.append((worst, worst if filters else 0, count))
        print("| {} | {} | {:.2%} | {:.2%} | {:.2%} |".format(name, bins, *np.max(found, axis=0)))


def coarse_against_full(rng):
    print("\n| Materials | Bins: median, most | Line integrals | Count and variance | ms |\n|---|---|---|---|---|")
    for count in (1, 2, 3, 5):
        bins, worst, noise, seconds = [], 0, 0, []
        for _ in range(60):
            kv = np.exp(rng.uniform(np.log(20), np.log(450)))
            setup = SETUPS[rng.integers(5 if kv >= 60 else 3)]
            full = Beam(kv, *setup, anode=rng.choice(["W", "Mo"])).spectrum
            parts = [material(name) for name in rng.choice([*NAMES, "lead", "tungsten", "tin"], count, replace=False)]
            start = time.process_time()
            coarse = full.coarse(parts)
            seconds.append(time.process_time() - start)
            bins.append(len(coarse.energies))
            lengths = 10 ** rng.uniform(-4, 3, (3000, count)) * (rng.random((3000, count)) < 0.6)
            exponents = [lengths @ [part.attenuation(one.energies) for part in parts] for one in (full, coarse)]
            truth, ours = map(line_integrals, (full.weights, coarse.weights), exponents)
            judged = (truth > 1e-4) & (truth < 12)
            worst = max(worst, np.abs(ours[judged] / truth[judged] - 1).max())
            for power in (0, 2):
                truth, ours = (
                    np.exp(-exponent[judged]) @ (one.photons * one.signals**power)
                    for one, exponent in zip((full, coarse), exponents, strict=True)
                )
                noise = max(noise, np.abs(ours / truth - 1).max())
        print(f"| {count} | {np.median(bins):.0f}, {max(bins)} | {worst:.2%} | {noise:.2%} |", end="")
        print(f" {1e3 * np.median(seconds):.0f} |")


def making(rng):
    start = time.process_time()
    for kv in rng.uniform(80, 450, 200):
        Beam(kv, "Cu 1", "CsI 0.6")
    print(f"\nA beam with its spectrum takes {1e3 * (time.process_time() - start) / 200:.1f} ms")


if __name__ == "__main__":
    for report in (against_spekpy, coarse_against_full, making):
        report(np.random.default_rng(0))
