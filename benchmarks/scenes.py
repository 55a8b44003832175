"""Parts, scanner and flawed scans for benchmarks of inspection. Parts from files need TOMOED_TEST_DATA.

Each part is about 112 mm, or 130 pixels, wide. Scans are made on voxels of 0.5 mm, and solvers get voxels of 1 mm.
"""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import parts
from scipy import ndimage, special

import napari_tomoed as ted

FINE = 0.5  # mm
WIDTH = 112  # mm
SCALE = 1.002
BEAM = ted.Beam(kv=180, filters={"Cu": 1.0}, scintillator={"CsI": 0.6}, blur=0.7, scatter=0.02)
NOISE = ted.PoissonNoise(10_000)
FALSE_CALLS = 0.3  # the chance of one in a part, down to which an inspection lists doubtful flaws
MESHES = {
    "machined block": "trimesh/featuretype.STL",
    "riser": "trimesh/idler_riser.STL",
    "arches": "ansys/double_arches_p.stl",
    "gears": "gears/gears.stl",
    "crossed walls": "ansys/crossed_walls_p.stl",
    "plate": "trimesh/plate_holes.STL",
    "cantilever": "ansys/cantilever_s.stl",
}
TUNED_ON = ("heat sink", "block", "machined block", "riser", "gears", "arches", "plate")
HELD_OUT = ("crossed walls", "bracket", "cantilever")


def _block():
    """With slanted channels."""
    z, y, x = ted.Grid((64, 152, 232), FINE).coordinates()
    depth = np.minimum(np.minimum(14.2 - abs(z), 35.3 - abs(y)), 55.6 - abs(x))
    for start, slant, height in ((-38, 20, 4), (-14, 20, -5), (10, -15, 3), (36, -25, -4)):
        across = (x - start) * np.cos(np.radians(slant)) - y * np.sin(np.radians(slant))
        depth = np.minimum(depth, np.hypot(across, z - height) - 6)
    return np.clip(0.5 + depth / FINE, 0, 1)


@functools.cache
def drawn(name):
    """The part as designed, on fine voxels."""
    if name in MESHES:
        mesh = ted.read_mesh(Path(os.environ["TOMOED_TEST_DATA"]) / "stl" / MESHES[name])
        enlarged = WIDTH / np.ptp(mesh.bounds(), axis=0).max()
        shares = ted.voxelize(mesh, FINE / enlarged, attenuation=1).data
    elif name == "block":
        shares = _block()
    else:
        shares = parts.load(name).data
        shares = shares[ndimage.find_objects((shares > 0).view(np.uint8))[0]]
        shares = ndimage.zoom(shares, WIDTH / FINE / max(shares.shape), order=1, grid_mode=True, mode="nearest")
    return ted.made_of(ted.Volume(np.pad(shares, [(4, 4 + length % 2) for length in shares.shape]), FINE), "Al")


def nominal(name):
    return drawn(name).binned(2)


def made(part, thicker, rounding=0.4):
    """With its surface moved outwards by `thicker` mm, which may vary by voxel, and its edges rounded."""
    side = part.grid.voxel_size[-1]
    depth = rounding * special.ndtri(ndimage.gaussian_filter(part.data, rounding / side).clip(1e-7, 1 - 1e-7))
    depth *= np.hypot(1, side / rounding / 12**0.5)  # voxels add a blur of their own
    return part.changed(np.clip(0.5 + (depth + thicker) / side, 0, 1))


def ordinary(part, rng):
    """A good part: walls up to 0.15 mm off on each side, a waviness of 0.05 mm, and rounded edges."""
    waves = sum(np.sin(axis / rng.uniform(5, 12) + rng.uniform(0, 7)) for axis in part.grid.coordinates())
    return made(part, rng.uniform(-0.15, 0.15) + 0.04 * waves)


def scanner(angles):
    return ted.ConeBeam(
        source_origin=500, source_detector=1000, detector_shape=(130, 210), pixel_size=1.7, angles=angles
    )


def equidistant(views):
    """Over half a turn, since views that lie 180° apart show nearly the same."""
    return np.arange(views) * 180 / views


def designed(name, views, **options):
    return ted.design_angles(nominal(name), scanner(np.arange(120) * 3), views, NOISE, beam=BEAM, **options)


def random_pose(rng):
    return ted.Pose(rng.uniform(0, 360), rng.uniform(-2, 2, 2), rng.uniform(-4, 4, 3))


def scanned(part, angles, pose, seed=0):
    """Of the part 0.2% too large. The scan tells nothing of its beam, its pose or its part."""
    larger = part.changed(part.data, ted.Grid(part.grid.shape, np.multiply(part.grid.voxel_size, SCALE)))
    scan = ted.simulate(larger, scanner(angles), NOISE, beam=BEAM, pose=pose, seed=seed)
    return ted.Scan(scan.data, scan.geometry)


@dataclass(frozen=True)
class Scene:
    scan: ted.Scan
    part: ted.Volume  # nominal
    pose: ted.Pose
    flaws: list


def scene(name, angles, pores=0, diameter=3.0, seed=0, exact=False, mounting=None):
    """An ordinary part, or an `exact` one, with pores. A seed gives the same part and pose at any `angles`.

    `angles` is a list, or a function that makes one from the pose.
    """
    rng = np.random.default_rng(seed)
    pose = random_pose(rng) @ (mounting or ted.Pose())
    part = drawn(name) if exact else ordinary(drawn(name), rng)
    flaws = ted.random_flaws(part, pores, flaw_size=diameter, seed=seed)
    angles = angles(pose) if callable(angles) else angles
    return Scene(scanned(ted.with_flaws(part, flaws), angles, pose, seed), nominal(name), pose, flaws)


def score(calls, flaws, reach=2.0):
    """How many flaws have a call within `reach` mm or their diameter, and how many calls are left over."""
    left = [np.asarray(call) for call in calls]
    for flaw in flaws:
        distances = [np.linalg.norm(call - flaw.position) for call in left]
        if distances and min(distances) <= max(reach, flaw.diameter):
            left.pop(int(np.argmin(distances)))
    return len(calls) - len(left), len(left)


def scored(found, scene, reach=2.0):
    """`score` for an inspection. A symmetric part has several right poses, so places go through the scanner's frame."""
    to_truth = np.linalg.inv(scene.pose.matrix) @ found.pose.matrix
    return score([(to_truth @ (*defect.position, 1))[:3] for defect in found.defects], scene.flaws, reach)


def _outer_fin(part):
    """Weights that rise from 0 at the root of one of the heat sink's straight fins to 1 at its tip."""
    _, y, x = part.grid.coordinates()
    return np.clip((y - 5) / 38, 0, 1) * (abs(x - 7) < 3.4) * np.ones(part.grid.shape)


def without_fin(part):
    return part.changed(part.data * (_outer_fin(part) == 0))


def with_bent_fin(part, by=1.5):
    """Its tip is moved sideways by so many mm."""
    along, places = _outer_fin(part), np.indices(part.grid.shape, np.float32)
    places[2] -= by / FINE * _outer_fin(part).max(axis=2, keepdims=True) ** 2
    fin = ndimage.map_coordinates(part.data * (along > 0), places, order=1)
    return part.changed(np.minimum(without_fin(part).data + fin, 1))


def with_bump(part, height, width=5):
    """A bell on the surface, whose deviation is `width` mm, at the highest voxel near the middle."""
    solid = part.grid.origin + np.argwhere(part.data[::2, ::2, ::2] > 0.5) * 2 * FINE
    centre = solid[np.argmin(np.linalg.norm(solid - (100, 5, 5), axis=1))]
    squares = sum((axis - at) ** 2 for axis, at in zip(part.grid.coordinates(), centre, strict=True))
    return made(part, height * np.exp(-squares / 2 / width**2), rounding=0.6)


def changed_scene(name, change, angles, seed=0):
    """Of the part as `change` leaves it."""
    pose = random_pose(np.random.default_rng(seed))
    return Scene(scanned(change(drawn(name)), angles, pose, seed), nominal(name), pose, [])
