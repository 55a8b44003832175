"""What `inspect` finds from few views, in simulated and in measured scans. Needs TOMOED_TEST_DATA.

Run it with the names of some tables, or of none for all. `--trials` sets the scans of each kind for each part.
"""

import argparse
import os
import time
from collections import Counter
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import measured
import numpy as np
import scenes
from scipy import ndimage, special
from workloads import header, row

import napari_tomoed as ted

PARTS = (*scenes.TUNED_ON, *scenes.HELD_OUT)
THICK = ("block", "gears", "plate")  # as drawn, they let too few photons through for a decision
PORES = 8  # in a part with several
IDEAL_THRESHOLD = 4.6  # deviations: noise passes it about once in three parts, as it does that for listing a flaw
DISCS = ("ta", "tb", "03c", "04c", "05a", "06b", "07a")
DISC_PIXEL = 0.1483223  # mm


def outcomes(found):
    counts = Counter(each.outcome for each in found)
    return " / ".join(str(counts[outcome]) for outcome in ("pass", "undecided", "fail"))


def ideal_share(name, scene):
    """Of the pores, for an observer who knows the part, its pose and the beam exactly: what the photons allow."""
    scan = partial(ted.simulate, geometry=scene.scan.geometry, beam=scenes.BEAM, pose=scene.pose)
    part = scenes.drawn(name)
    clean = scan(part).data
    per_photon = np.mean(((scan(part, noise=scenes.NOISE).data - clean) ** 2 * np.exp(-clean))[clean > 0.5])
    squares = (scan(ted.with_flaws(part, scene.flaws)).data - clean) ** 2 * np.exp(-clean) / per_photon
    places = np.array([(scene.pose.matrix @ (*flaw.position, 1))[:3] for flaw in scene.flaws])
    rows, columns, _ = np.round(scene.scan.geometry.vectors().project(places)).astype(int)
    sums = ndimage.uniform_filter(squares, (1, 7, 7)) * 49
    scores = np.sqrt(sums[np.arange(len(sums))[:, None], rows, columns].sum(axis=0))
    return special.ndtr(scores - IDEAL_THRESHOLD).mean()


def pore_rows(sizes, trials, scan_of):
    """`scan_of` gives the angles and the mounting."""
    header(
        "Part", "Views", "Pores (mm)", "Found", "Ideal observer", "False calls", "Pass / undecided / fail", "CPU (s)"
    )
    for views, diameter in sizes:
        for name in PARTS:
            (angles, mounting), counts, ideal, found, times = (
                scan_of(name, views, diameter),
                np.zeros(2, int),
                [],
                [],
                [],
            )
            for seed in 100 + 10 * PARTS.index(name) + np.arange(trials):
                scene = scenes.scene(name, angles, PORES, diameter, int(seed), mounting=mounting)
                start = time.process_time()
                found.append(ted.inspect(scene.scan, scene.part, diameter))
                times.append(time.process_time() - start)
                counts += scenes.scored(found[-1], scene)
                ideal.append(ideal_share(name, scene))
            shares = f"{counts[0]} of {PORES * trials}", f"{np.mean(ideal):.0%}"
            row(name, views, diameter, *shares, counts[1], outcomes(found), float(np.median(times)))


def decision_rows(names, trials, scan_of):
    """Outcomes for good parts and for those with one pore, from 10 views, where a flaw of 3 mm matters."""
    header(
        "Part", "Good: pass / undecided / fail", "Worst detectable (mm)", "One pore: pass / undecided / fail", "Found"
    )
    for name in names:
        seeds, (angles, mounting) = 200 + 10 * PARTS.index(name) + np.arange(trials), scan_of(name, 10, 3.0)
        good, flawed = (
            [scenes.scene(name, angles, count, 3.0, int(seed) + 500 * count, mounting=mounting) for seed in seeds]
            for count in (0, 1)
        )
        passed, failed = ([ted.inspect(scene.scan, scene.part, 3.0) for scene in each] for each in (good, flawed))
        worst = float(np.median([found.detectable.data.max() for found in passed]))
        hits = sum(scenes.scored(*pair)[0] for pair in zip(failed, flawed, strict=True))
        row(name, outcomes(passed), worst, outcomes(failed), f"{hits} of {trials}")


def as_drawn(name, views, diameter):
    return scenes.equidistant(views), None


def as_designed(name, views, diameter):
    design = scenes.designed(name, views, goal=ted.Defects(diameter), mounting="best")
    return design.angles_for, design.pose


def pores(trials):
    pore_rows([(6, 3.0), (10, 2.0)], trials, as_drawn)


def decisions(trials):
    decision_rows(PARTS, trials, as_drawn)


def designed(trials):
    """The mounting and the views are designed for such pores."""
    pore_rows([(10, 2.0)], trials, as_designed)
    decision_rows(THICK, trials, as_designed)


def kinds(trials):
    """Other flaws, and changes within the tolerance of 0.5 mm, from 10 views."""

    def flawed(**flaws):
        return lambda part: ted.with_flaws(part, ted.random_flaws(part, **flaws))

    header("Part", "Change", "Should", "Outcome", "Flaws listed", "The clearest", "Largest deviation (mm)")
    for name, label, should, change in (
        ("heat sink", "a fin is missing", "fail", scenes.without_fin),
        ("heat sink", "a fin's tip is 1.5 mm off", "fail", scenes.with_bent_fin),
        ("heat sink", "a fin's tip is 0.35 mm off", "pass", partial(scenes.with_bent_fin, by=0.35)),
        ("heat sink", "all surfaces 0.25 mm out", "pass", partial(scenes.made, thicker=0.25)),
        ("heat sink", "all surfaces 0.25 mm in", "pass", partial(scenes.made, thicker=-0.25)),
        ("machined block", "all surfaces 0.7 mm out", "fail", partial(scenes.made, thicker=0.7, rounding=0.6)),
        ("machined block", "a bump of 0.4 mm", "pass", partial(scenes.with_bump, height=0.4)),
        ("machined block", "a bump of 1 mm", "fail", partial(scenes.with_bump, height=1)),
        ("machined block", "3 steel inclusions of 2 mm", "fail", flawed(inclusions=3, flaw_size=2)),
        ("machined block", "3 cracks of 6 × 0.6 mm", "fail", flawed(cracks=3, flaw_size=6)),
        ("machined block", "2 voids of 12 mm", "fail", flawed(pores=2, flaw_size=12)),
    ):
        scene = scenes.changed_scene(name, change, scenes.equidistant(10), seed=6)
        found = ted.inspect(scene.scan, scene.part, 3.0)
        largest = float(np.abs(found.deviation.data).max())
        row(name, label, should, found.outcome, len(found.defects), next(iter(found.defects), ""), largest)


def disc(name, holes, seed):
    """Holes of 1 mm are cut into the disc's mask, so that the measured disc has as many lumps too many."""
    picture = Path(os.environ["TOMOED_TEST_DATA"]) / f"fips-mat/htc2022/htc2022_{name}_full_recon_fbp_seg.png"
    part = ted.Volume(np.atleast_3d(iio.imread(picture))[None, ::-1, :, 0] > 0, DISC_PIXEL)
    lumps = [ted.Pore(flaw.position, 1.0) for flaw in ted.random_flaws(part, holes, flaw_size=2, seed=seed)]
    _, y, x = part.grid.coordinates()
    for _, at_y, at_x in (lump.position for lump in lumps):
        part = part.changed(part.data * np.clip(0.5 + (np.hypot(y - at_y, x - at_x) - 0.5) / DISC_PIXEL, 0, 1))
    rng, full = np.random.default_rng(seed), measured.load(name, 1)
    scan, pose = full.select(measured.evenly(full, 10) + rng.integers(180)), ted.Pose(rng.uniform(0, 360))
    return scenes.Scene(ted.Scan(scan.data, scan.geometry.turned(pose.turn)), part, pose, lumps)


def discs(trials):
    header("Disc", "Lumps found", "Other calls", "Without lumps: pass / undecided / fail")
    for name in DISCS:
        seeds = 10 * DISCS.index(name) + 10 + np.arange(trials)
        flawed, good = ([disc(name, holes, int(seed)) for seed in seeds] for holes in (5, 0))
        hits, others = np.sum(
            [scenes.scored(ted.inspect(each.scan, each.part, 1.0), each, reach=1) for each in flawed], axis=0
        )
        row(
            name, f"{hits} of {5 * trials}", others, outcomes([ted.inspect(each.scan, each.part, 1.0) for each in good])
        )


def casting(trials):
    """From 20 views, against its own outline filled in. All 360 views show what is really there."""
    full = measured.load("casting", 2)
    volume = ted.reconstruct(ted.prepare(full, hardening=True), "fdk").volume
    calm = ndimage.gaussian_filter(volume.data[0], 1)
    solid = np.median(calm[calm > np.quantile(calm, 0.999) / 2])
    labels, _ = ndimage.label(calm > solid / 2)
    outline = ndimage.binary_fill_holes(labels == 1 + np.bincount(labels.ravel())[1:].argmax())
    found = ted.inspect(full.select(measured.evenly(full, 20)), volume.changed(solid * outline[None]))
    header("Flaw in the casting", "Confidence", "Least density within 1 mm, from 360 views")
    least = ndimage.minimum_filter(calm, 2 * round(1 / volume.grid.voxel_size[1]) + 1) / solid
    for defect in found.defects:
        _, y, x = np.round((defect.position - volume.grid.origin) / volume.grid.voxel_size).astype(int)
        row(defect, defect.confidence, f"{least[y, x]:.0%}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (pores, decisions, kinds, designed, discs, casting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    parser.add_argument("--trials", type=int, default=2)
    arguments = parser.parse_args()
    for chosen in arguments.tables or tables:
        tables[chosen](arguments.trials)
