"""How well, and how fast, `locate` finds parts. Those from files need TOMOED_TEST_DATA."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import napari_tomoed as ted

BEAM = ted.Beam(kv=160, filters={"Cu": 0.5}, scintillator={"CsI": 0.6}, blur=0.7, scatter=0.02)
WIDTH, VOXEL, SCALE = 112, 112 / 130, 1.002
MESHES = {
    "machined block": "trimesh/featuretype.STL",
    "idler riser": "trimesh/idler_riser.STL",
    "angle block": "trimesh/angle_block.STL",
    "plate": "trimesh/plate_holes.STL",
    "crossed walls": "ansys/crossed_walls_p.stl",
    "cantilever": "ansys/cantilever_s.stl",
    "arches": "ansys/double_arches_p.stl",
    "gears": "gears/gears.stl",
}


def drawn(inside, shape):
    """On voxels half as large as the nominal part's, each from eight samples."""
    z, y, x = ted.Grid(shape, VOXEL / 2).coordinates()
    offsets = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * VOXEL / 4
    return ted.Volume(sum(inside(z + a, y + b, x + c).astype(np.float32) for a, b, c in offsets) / 8, VOXEL / 2)


def block(z, y, x):
    """With slanted channels. Only a small blind hole tells it from itself after half a turn."""
    solid = (abs(x) < 50) & (abs(y) < 30.2) & (abs(z) < 14.1)
    for place in (-30, 0, 30):
        solid = solid & (np.hypot(x - place - 0.4 * y, z - 3) > 5)
    return solid & ((np.hypot(x - 42, y + 20) > 1.5) | (z < 8))


def flange(z, y, x):
    """Round but for one small hole."""
    radius = np.hypot(x, y)
    solid = (radius > 15) & (z > -15) & ((radius < 55) & (z < -5) | (radius < 25) & (z < 15))
    return solid & (np.hypot(x - 35, y - 20) > 2)


@cache
def fine(name):
    if name == "heat sink":
        part = ted.Volume(ted.cooling_device(1).data, VOXEL * 0.7)
    elif name in MESHES:
        mesh = ted.read_mesh(Path(os.environ["TOMOED_TEST_DATA"]) / "stl" / MESHES[name])
        part = ted.voxelize(
            replace(mesh, vertices=mesh.vertices * WIDTH / np.ptp(mesh.vertices, axis=0).max()), VOXEL / 2
        )
    else:
        part = drawn({"block": block, "flange": flange}[name], (80, 270, 270))
    return ted.made_of(part, "Al")


def nominal(name):
    return fine(name).binned(2)


def scanner(angles):
    return ted.ConeBeam(
        source_origin=400, source_detector=800, detector_shape=(190, 230), pixel_size=2 * VOXEL, angles=angles
    )


def random_pose(rng, kind):
    """0: standing, 1: on any face, 2: any way."""
    leaning = ted.Pose(rng.uniform(-180, 180), rng.uniform(-4, 4, 2), rng.uniform(-1, 1, 3) * (10, 20, 20))
    matrix = np.eye(4)
    matrix[:3, :3] = [
        np.eye(3),
        Rotation.create_group("O").as_matrix()[rng.integers(24)],
        Rotation.random(random_state=rng).as_matrix(),
    ][kind]
    return leaning @ ted.Pose.from_matrix(matrix)


def scanned(part, pose, angles, seed=0, photons=1e4, beam=BEAM):
    grid = part.grid
    larger = part.changed(part.data, ted.Grid(grid.shape, np.multiply(grid.voxel_size, SCALE), grid.offset))
    scan = ted.simulate(larger, scanner(angles), photons and ted.PoissonNoise(photons), beam=beam, pose=pose, seed=seed)
    return ted.Scan(scan.data, scan.geometry)


def errors(found, true, part):
    """Degrees and mm from the true pose, or from another in which the part fills the same space."""
    best = (np.inf, np.inf)
    for symmetry in symmetries(part):
        right = true.matrix @ symmetry
        degrees = np.degrees(Rotation.from_matrix(found.rotation.T @ right[:3, :3]).magnitude())
        best = min(best, (float(degrees), float(np.linalg.norm(found.shift - right[:3, 3]))))
    return best


def symmetries(part):
    from scipy import ndimage

    soft = ndimage.gaussian_filter(part.data, 1, mode="constant")
    indices = np.argwhere(soft > 0.3)[::3]
    points = indices * part.grid.voxel_size + part.grid.origin
    centre = (soft[..., None] * np.stack(np.broadcast_arrays(*part.grid.coordinates()), -1)).sum((0, 1, 2)) / soft.sum(
        dtype=float
    )
    for rotation in Rotation.create_group("O").as_matrix().round():
        moved = ((points - centre) @ rotation.T + centre - part.grid.origin) / part.grid.voxel_size
        if np.abs(ndimage.map_coordinates(soft, moved.T, order=1, mode="grid-constant") - soft[tuple(indices.T)]).max() < 0.2:
            matrix = np.eye(4)
            matrix[:3, :3], matrix[:3, 3] = rotation, centre - rotation @ centre
            yield matrix
