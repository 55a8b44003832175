"""How well, and how fast, `locate` finds parts. It needs TOMOED_TEST_DATA.

python benchmarks/locate.py [poses for each part] [simulated] [measured] [diffdrr]
"""

import os
import sys
import time
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import imageio.v3 as imageio
import measured
import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from workloads import header, row

import napari_tomoed as ted
from napari_tomoed.inspection.match import matched
from napari_tomoed.progress import finish

BEAM = ted.Beam(kv=160, filters={"Cu": 0.5}, scintillator={"CsI": 0.6}, blur=0.7, scatter=0.02)
WIDTH, VOXEL, SCALE = 112, 112 / 130, 1.002
SCOUTS = (0, 60, 120)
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


NAMES = ("heat sink", "block", "flange", *MESHES)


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
    """The matrices that swap or reverse its axes and leave it as it is."""
    soft = ndimage.gaussian_filter(part.data, 1, mode="constant")
    indices = np.argwhere(soft > 0.3)[::3]
    points = indices * part.grid.voxel_size + part.grid.origin
    centre = (soft[..., None] * np.stack(np.broadcast_arrays(*part.grid.coordinates()), -1)).sum((0, 1, 2)) / soft.sum(
        dtype=float
    )
    for rotation in Rotation.create_group("O").as_matrix().round():
        moved = ((points - centre) @ rotation.T + centre - part.grid.origin) / part.grid.voxel_size
        if (
            np.abs(ndimage.map_coordinates(soft, moved.T, order=1, mode="grid-constant") - soft[tuple(indices.T)]).max()
            < 0.2
        ):
            matrix = np.eye(4)
            matrix[:3, :3], matrix[:3, 3] = rotation, centre - rotation @ centre
            yield matrix


def timed(job):
    """Its result, and its seconds on the clock and of CPU."""
    start, cpu = time.perf_counter(), time.process_time()
    return job(), time.perf_counter() - start, time.process_time() - cpu


def simulated(count):
    header("Part", "Within 0.1° and 0.1 mm", "Median °", "Worst °", "Worst mm", "Slowest s", "Most CPU s", "Misfit")
    for number, name in enumerate(NAMES):
        rng, part, results = np.random.default_rng(100 + number), nominal(name), []
        for trial in range(count):
            pose = random_pose(rng, trial % 3)
            scan = scanned(fine(name), pose, SCOUTS, trial)
            misfit = finish(matched(scan, part, None, None, "auto")).misfit
            found, *seconds = timed(lambda scan=scan, part=part: ted.locate(scan, part))
            results.append((*errors(found, pose, part), *seconds, misfit))
        degrees, mm, clock, cpu, misfit = np.transpose(results)
        good = np.count_nonzero((degrees < 0.1) & (mm < 0.1))
        row(name, f"{good} of {count}", np.median(degrees), *map(max, (degrees, mm, clock, cpu)), np.median(misfit))
        fine.cache_clear()


def disc_mask(name):
    """The authors' segmentation."""
    path = Path(os.environ["TOMOED_TEST_DATA"]) / f"fips-mat/htc2022/htc2022_{name}_full_recon_fbp_seg.png"
    return ted.Volume(np.atleast_3d(imageio.imread(path))[None, ::-1, :, 0] > 0, 0.1483223)


def outline(scan):
    """Of a full scan's reconstruction, filled in."""
    volume = ted.reconstruct(ted.prepare(scan, hardening=True), "fdk").volume
    solid = np.median(volume.data[volume.data > volume.data.max() / 4])
    return ted.Volume.on(volume.grid, ndimage.binary_fill_holes(volume.data[0] > solid / 2)[None])


def real():
    """Each scan is given angles that are off by a random turn, and its part a random place."""
    header("Measured", "Views", "Off by °", "Off by mm", "CPU s", "Misfit", "Another disc's mask")
    rng = np.random.default_rng(0)
    for number, name in enumerate((*measured.DISCS, "casting")):
        full = measured.load(name, 4 if name == "casting" else 1)
        part, views = (outline(full), 20) if name == "casting" else (disc_mask(name), 10)
        turn, shift = rng.uniform(-180, 180), np.r_[0, rng.uniform(-15, 15, 2)]
        scan = full.select(measured.evenly(full, views))
        scan = scan.changed(geometry=scan.geometry.turned(turn))
        match, _, cpu = timed(lambda s=scan, p=part, by=shift: finish(matched(s, p.shifted(by), None, None, "auto")))
        assert match.belongs, match.cause
        pose = match.pose @ ted.Pose(shift=shift)
        degrees = np.degrees(Rotation.from_matrix(pose.rotation.T @ ted.Pose(turn).rotation).magnitude())
        other = finish(matched(scan, disc_mask(measured.DISCS[number - 1]), None, None, "auto"))
        row(
            name,
            views,
            degrees,
            np.linalg.norm(pose.shift),
            cpu,
            match.misfit,
            "accepted" if other.belongs else "refused",
        )


def by_diffdrr(scan, part, start, steps):
    """Yields the pose after each step of Adam on the normalised cross-correlation, with DiffDRR's faster renderer.

    It is given the right scale, linearised images, only the pixels near the shadow, and one sample for each voxel.
    """
    from diffdrr.pose import convert
    from diffdrr.renderers import Trilinear

    vectors, grid = scan.geometry.vectors(), part.grid
    shaded = ndimage.maximum_filter(scan.data > 0.2, (1, 9, 9))
    pixels = vectors.pixels(*map(np.arange, scan.geometry.detector_shape))
    views = [
        [
            torch.tensor(np.float32(each))
            for each in (source[None], pixels[:, :, view][shaded[view]], image[shaded[view]])
        ]
        for view, (source, image) in enumerate(zip(vectors.source, scan.data, strict=True))
    ]
    constants = (part.data, start.rotation, start.shift, grid.offset, np.multiply(grid.voxel_size, SCALE))
    volume, rotation, shift, middle, voxel = (torch.tensor(np.float32(each)) for each in constants)
    turn, move = (torch.zeros(1, 3, requires_grad=True) for _ in range(2))
    optimiser = torch.optim.Adam([{"params": [turn], "lr": 0.01}, {"params": [move], "lr": 0.5}], betas=(0.5, 0.9))
    slowing, render = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.93), Trilinear()

    def turned():
        return convert(turn, 0 * move, parameterization="euler_angles", convention="ZXY").matrix[0, :3, :3] @ rotation

    for _ in range(steps):
        optimiser.zero_grad()
        for source, targets, image in views:
            ends = [
                (((each - shift - move) @ turned() - middle) / voxel + (torch.tensor(grid.shape) - 1) / 2)[None]
                for each in (source, targets)
            ]
            drawn = render(volume, *ends, (targets - source).norm(dim=-1)[None, None], n_points=max(grid.shape))
            (-torch.corrcoef(torch.stack([drawn.ravel(), image]))[0, 1]).backward()
        optimiser.step()
        slowing.step()
        with torch.no_grad():
            matrix = np.eye(4)
            matrix[:3, :3] = Rotation.from_matrix(turned().numpy()).as_matrix()
            matrix[:3, 3] = (shift + move[0]).numpy()
        yield ted.Pose.from_matrix(matrix)


def against_diffdrr(steps=60):
    """DiffDRR starts 3° and 3 mm off, and its clock stops as soon as it is within 0.1° and 0.1 mm of the truth."""
    header("Part", "Ours, CPU s", "°", "mm", "DiffDRR, CPU s", "Steps", "°", "mm", "Ratio")
    for number, name in enumerate(("heat sink", "block", "machined block", "arches")):
        pose, part = random_pose(np.random.default_rng(number), 0), nominal(name)
        scan = scanned(fine(name), pose, SCOUTS)
        ted.locate(scan, part)
        found, _, ours = timed(lambda scan=scan, part=part: ted.locate(scan, part))
        linear = ted.prepare(scan, hardening=True, beam=BEAM, material="Al")
        start, began = pose @ ted.Pose(2, (1.5, -1.5), (1.5, -2, 1.5)), time.process_time()
        for step, theirs in enumerate(by_diffdrr(linear, part, start, steps), 1):  # noqa: B007
            off = np.degrees(Rotation.from_matrix(theirs.rotation.T @ pose.rotation).magnitude())
            apart = np.linalg.norm(np.subtract(theirs.shift, pose.shift))
            if max(off, apart) < 0.1:
                break
        seconds = time.process_time() - began
        row(name, ours, *errors(found, pose, part), seconds, step, off, apart, seconds / ours)


if __name__ == "__main__":
    asked = {word for word in sys.argv[1:] if not word.isdecimal()} or {"simulated", "measured", "diffdrr"}
    if "simulated" in asked:
        simulated(next((int(word) for word in sys.argv[1:] if word.isdecimal()), 9))
    if "measured" in asked:
        real()
    if "diffdrr" in asked and find_spec("diffdrr"):
        against_diffdrr()
