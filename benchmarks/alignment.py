"""How often the check of the geometry harms a correct scan, and how often it mends a wrong one.

    python benchmarks/alignment.py correct|offset|reversed|rolled|transposed|measured|measured-offset [count] [seed]

The random scans are exact chords through ellipsoids and boxes. The measured ones need TOMOED_TEST_DATA.
"""

import os
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.spatial.transform import Rotation

import napari_tomoed as ted

RADIUS = 20  # mm, of the field of view


def random_angles(rng):
    count, arc = round(6 * (200 / 6) ** rng.random()), rng.choice([rng.uniform(120, 360), 180, 360, 360])
    kind = rng.choice(["even", "even", "even", "closed", "golden", "random", "designed"])
    if kind == "designed":  # bunched about the directions of a part's edges, on a grid of candidates
        near = rng.choice(rng.uniform(0, 90) + np.arange(4) * 90, 4 * count) + rng.normal(0, 12, 4 * count)
        angles = np.sort(rng.permutation(np.unique((near % arc / 1.8).round()))[:count]) * 1.8
    elif kind == "golden":
        angles = np.arange(count) * 0.618034 * arc % arc
    elif kind == "random":
        angles = np.sort(rng.uniform(0, arc, count))
    else:
        angles = np.linspace(0, arc, count, endpoint=kind == "closed")
    return rng.choice([1, -1]) * angles + rng.choice([0, rng.uniform(-400, 400)])


def random_geometry(rng, beams=("cone", "fan", "parallel"), tall=False):
    beam, columns = rng.choice(beams), int(rng.choice([48, 64, 96, 160]))
    rows = 1 if beam == "fan" else int(rng.choice([40, 56] if tall else [4, 16, 40] if beam == "cone" else [1, 4, 24]))
    columns = columns * int(rng.choice([1, 4])) if rows == 1 else min(columns, 64 if tall else 96)
    pitch = 2 * RADIUS / columns * (1 if beam == "parallel" else 2)
    shared = {"detector_shape": (rows, columns), "pixel_size": pitch, "angles": random_angles(rng)}
    if rng.random() < 0.3:
        aside = rng.choice([0.03, 0.3]) * columns * pitch * rng.uniform(-1, 1)
        shared["detector_offset"] = (rng.uniform(-0.2, 0.2) * (rows - 1) * pitch, aside)
    if rng.random() < 0.3:
        shared["axis_offset"] = rng.uniform(-2, 2)
    if rows >= 16 and rng.random() < 0.25:
        shared["detector_roll"] = rng.uniform(-8, 8)
    if beam == "parallel":
        return ted.ParallelBeam(**shared)
    distance = RADIUS * rng.uniform(3, 15)
    return ted.ConeBeam(source_origin=distance, source_detector=2 * distance, **shared)


def random_part(rng):
    """Solids as (is a box, centre, half sides, turn, attenuation), in (z, y, x)."""

    def solid(box, reach, sides, value=1.0, leaning=False):
        turn = Rotation.random(rng=rng) if leaning else Rotation.from_rotvec([rng.uniform(0, 7), 0, 0])
        centre = rng.uniform(-1, 1, 3) * reach * (0.4, 0.7, 0.7)
        return box, RADIUS * centre, RADIUS * np.array(sides), turn.as_matrix(), value

    kind = rng.choice(["round", "pin", "beads", "block", "bracket", "fins", "rods", "wide"])
    height, size = rng.choice([0.3, 0.6, 5]), rng.uniform(0.4, 0.7)
    pores = [solid(False, 0.6 * size, [rng.uniform(0.04, 0.15)] * 3, -0.8) for _ in range(6)]
    if kind == "round":
        return [solid(False, rng.choice([0, 0.03]), (height, size, size)), *pores[: rng.choice([0, 1, 6])]]
    if kind == "pin":
        return [solid(False, 0.7, (height, size / 2, size / 2))]
    if kind == "beads":
        return [solid(False, 0.8, [rng.uniform(0.08, 0.3)] * 3) for _ in range(8)]
    if kind == "block":
        return [solid(True, 0.2, (height, size, rng.uniform(0.3, 0.5))), *pores]
    if kind == "bracket":
        return [solid(True, 0.4, (height, size, 0.08)) for _ in range(2)]
    if kind == "fins":
        box, centre, sides, turn, value = solid(True, 0.1, (height, size, 0.025))
        return [(box, centre + step * 0.15 * RADIUS * turn[:, 2], sides, turn, value) for step in range(-3, 4)]
    if kind == "rods":
        return [solid(True, 0.5, (0.6, 0.1, 0.1), leaning=True) for _ in range(3)]
    return [solid(rng.random() < 0.5, 0.3, (5, 1.5, rng.uniform(0.5, 1.4))), *pores]


def chords(geometry, part):
    """Line integrals, from two rays a pixel."""
    vectors, (rows, columns) = geometry.vectors(), geometry.detector_shape
    down, across = np.arange(rows)[:, None, None, None], (np.arange(2 * columns) / 2 - 0.25)[:, None, None]
    pixels = vectors.first_pixel + down * vectors.row + across * vectors.column
    ways = vectors.directions(pixels)
    ways = (ways / np.linalg.norm(ways, axis=-1, keepdims=True)).reshape(-1, 3).T.astype(np.float32)
    total, starts = 0, pixels.reshape(-1, 3).T.astype(np.float32)
    starts -= ways * (starts * ways).sum(axis=0)
    for box, centre, sides, turn, value in part:
        into = (turn / sides).T.astype(np.float32)
        start, way = into @ (starts - centre[:, None].astype(np.float32)), into @ ways + np.float32(1e-12)
        if box:
            middle, half = -start / way, 1 / np.abs(way)
            length = np.maximum((middle + half).min(axis=0) - (middle - half).max(axis=0), 0)
        else:
            a, b, c = (way**2).sum(axis=0), (start * way).sum(axis=0), (start**2).sum(axis=0) - 1
            length = 2 * np.sqrt(np.maximum(b**2 - a * c, 0)) / a
        total = total + value * length
    return 0.04 * np.moveaxis(total.reshape(rows, columns, 2, -1).mean(axis=2), -1, 0)


def random_images(rng, geometry):
    """At 20 to 40 dB; some with a hard beam, with rings, or with a source that flickers."""
    values = chords(geometry, random_part(rng))
    if rng.random() < 0.3:
        values = -np.log(0.5 * np.exp(-0.5 * values) + 0.5 * np.exp(-2.5 * values))
    level = np.sqrt(np.mean(values**2))
    values = values + rng.normal(0, level * 10 ** (-rng.uniform(20, 40) / 20), values.shape)
    values += (rng.random() < 0.2) * rng.normal(0, 0.01 * level, values.shape[1:])
    values += (rng.random() < 0.2) * rng.normal(0, 0.01 * level, (len(values), 1, 1))
    return values.astype(np.float32)


def displaced(rng, geometry):
    """With the axis 1 to 12 px aside."""
    return geometry.with_axis_at(geometry.axis_column + rng.choice([-1, 1]) * 12 ** rng.random())


def random_case(fault, seed):
    """A scan whose stated geometry has the fault, and its true geometry."""
    rng = np.random.default_rng(seed)
    beams = {"reversed": ("cone", "fan"), "rolled": ("cone", "parallel"), "transposed": ("cone", "parallel")}
    true = stated = random_geometry(
        rng, beams.get(fault, ("cone", "fan", "parallel")), fault in ("rolled", "transposed")
    )
    if fault == "offset":
        true = displaced(rng, stated)
    if fault == "reversed":
        true = stated.reversed()
    if fault == "rolled":
        true = replace(stated, detector_roll=stated.detector_roll + rng.choice([-4, -2, -1, 1, 2, 4]))
    if fault == "transposed":
        true = stated = replace(stated, detector_shape=(48, 48))
    images = random_images(rng, true)
    return ted.Scan(images.transpose(0, 2, 1) if fault == "transposed" else images, stated), true


def measured_scans():
    folder = Path(os.environ["TOMOED_TEST_DATA"])
    yield ted.read(folder / "dxchange/tooth")
    for path in sorted(folder.glob("fips-mat/htc2022/*_full.mat")):
        yield ted.read(path)
    for name, distance in [("casting.2.225", 8696 * 0.127), ("buell_1a225", 7765 * 0.127)]:
        values = loadmat(folder / f"castings/{name}.mat")["data"].T[:, None].astype(np.float32)
        geometry = ted.ConeBeam(
            source_origin=distance,
            source_detector=1.0001 * distance,
            detector_shape=values.shape[1:],
            pixel_size=0.127,
            angles=-np.arange(360) % 360,
        )
        yield ted.prepare(ted.Scan(values - values.min(), geometry))


def measured_cases(count, seed, offset=False):
    """Some views of a measured scan, and the geometry that all its views give."""
    scans, rng = list(measured_scans()), np.random.default_rng(seed)
    for number in range(count):
        full = scans[(0, -1, -2, rng.integers(1, len(scans) - 2))[number % 4]]
        apart = (full.geometry.angles[:, None] - random_angles(rng) + 180) % 360 - 180
        views = np.unique(np.abs(apart).argmin(axis=0))
        true = full.geometry.select(views)
        yield ted.Scan(full.data[views], displaced(rng, true) if offset else true), true


def outcome(scan, true):
    """What holds of the scan after the check."""
    prepared = ted.prepare(scan)
    found, notes = prepared.geometry, " ".join(prepared.notes)
    before, after = (abs(one.axis_column - true.axis_column) for one in (scan.geometry, found))
    roll = abs(found.detector_roll - true.detector_roll)
    turns_right = np.array_equal(found.angles, true.angles)
    return {
        "unchanged": found == scan.geometry,
        "axis within 0.3 px": after <= 0.3,
        "axis within 1 px": after <= 1,
        "axis made worse by over 0.3 px": after > before + 0.3,
        "direction right": turns_right,
        "roll within 0.5°": roll < 0.5,
        "roll made worse": roll > abs(scan.geometry.detector_roll - true.detector_roll),
        "axis said to be confirmed": "confirm the axis" in notes,
        "axis said to be confirmed, and over 1 px off": "confirm the axis" in notes and after > 1,
        "said to fit no geometry": "no geometry" in notes,
    }


def survey(fault, count, seed):
    random_cases = (random_case(fault, (seed, number)) for number in range(count))
    counts, seconds = Counter(), 0.0
    for scan, true in measured_cases(count, seed, "offset" in fault) if "measured" in fault else random_cases:
        start = time.process_time()
        counts.update({name: int(holds) for name, holds in outcome(scan, true).items()})
        seconds += time.process_time() - start
    print(f"{count} {fault} scans, seed {seed}: {seconds / count:.3f} s each")
    print(*(f"{number:6} {name}" for name, number in counts.items()), sep="\n")


if __name__ == "__main__":
    fault, count, seed = (sys.argv[1:] + ["correct", "500", "0"][len(sys.argv) - 1 :])[:3]
    survey(fault, int(count), int(seed))
