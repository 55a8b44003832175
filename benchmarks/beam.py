"""What a real beam costs to simulate, and what is left of it after correction.

python benchmarks/beam.py [cost] [gvxr] [sink]

gvxr needs `pip install gvxr` and a display, such as xvfb-run's. sink needs TOMOED_TEST_DATA.
"""

import os
import sys
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import trimesh
from workloads import cone, header, paper, row, seconds

import napari_tomoed as ted

BEAM = ted.Beam(180, {"Cu": 1}, {"CsI": 0.6}, blur=0.7, scatter=0.02)
NOISE = ted.PoissonNoise(1e4)


def cost():
    """A one-material scan's time over that of a single energy, on workload P."""
    single, hard = ted.cooling_device(), replace(BEAM, blur=0, scatter=0)
    part = ted.made_of(single, "Al")
    header("Views", "Noise", "One energy (s)", "Spectrum", "With blur and scatter")
    for views in (20, 100):
        for noise in (None, NOISE):
            geometry, _ = paper(views)
            base = seconds(partial(ted.simulate, single, geometry, noise), 9)
            ratios = [seconds(partial(ted.simulate, part, geometry, noise, beam=b), 9) / base for b in (hard, BEAM)]
            row(views, "Poisson" if noise else "none", base, *ratios)


def gvxr():
    """From a mesh in memory to 100 images of a filtered tube's beam, with voxels of one pixel."""
    header("Mesh", "Triangles", "Detector", "gVXR (s)", "Ours (s)", "Ratio", "Difference")
    meshes = {"ring": trimesh.creation.annulus(12, 30, 30, sections=64), "ball": trimesh.creation.icosphere(5, 30)}
    if "TOMOED_TEST_DATA" in os.environ:
        meshes["gears"] = trimesh.load_mesh(Path(os.environ["TOMOED_TEST_DATA"], "stl/gears/gears.stl"))
    beam = ted.Beam(180, {"Cu": 1})
    for name, mesh in meshes.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "part.stl")
            mesh.apply_translation(-mesh.bounds.mean(axis=0)).export(path)
            for side in (200, 400):
                geometry, triangles = cone(100, 300, (side, side), 180 / side), ted.read_mesh(path)
                ours, theirs = partial(_our_images, triangles, geometry, beam), _gvxr_job(path, geometry, beam)
                times = [seconds(job, 1) for job in (theirs, ours)]
                first, other = ours()[0], theirs()[0]  # gVXR counts its pixels from another corner
                flipped = (np.flip(other, axes) for axes in ((), 0, 1, (0, 1)))
                difference = min(np.linalg.norm(first - image) for image in flipped) / np.linalg.norm(first)
                row(name, len(mesh.faces), f"{side}²", *times, times[0] / times[1], f"{difference:.1%}")


def _our_images(mesh, geometry, beam):
    part = ted.made_of(mesh, "Al", voxel_size=geometry.pixel_size[0] / geometry.magnification)
    return ted.simulate(part, geometry, beam=beam, backend="cpu").data


def _gvxr_job(path, geometry, beam):
    """It gets our spectrum in few bins, since its time grows with their number."""
    gvxr = _opened_gvxr()
    gvxr.removePolygonMeshesFromSceneGraph()
    gvxr.setSourcePosition(0, -geometry.source_origin, 0, "mm")
    gvxr.usePointSource()
    gvxr.setDetectorPosition(0, geometry.source_detector - geometry.source_origin, 0, "mm")
    gvxr.setDetectorUpVector(0, 0, -1)
    gvxr.setDetectorNumberOfPixels(*geometry.detector_shape)
    gvxr.setDetectorPixelSize(*geometry.pixel_size, "mm")
    gvxr.resetBeamSpectrum()
    spectrum = beam.spectrum.coarse(["Al"])
    for energy, weight in zip(spectrum.energies, spectrum.weights, strict=True):
        gvxr.addEnergyBinToSpectrum(float(energy), "keV", 1e6 * float(weight / energy))
    gvxr.loadMeshFile("part", str(path), "mm")
    gvxr.setElement("part", "Al")

    def images():
        found = np.empty(geometry.shape, np.float32)
        for image in found:
            image[:] = gvxr.computeXRayImage()
            gvxr.rotateNode("part", -360 / len(found), 0, 0, 1)
        return -np.log(found / found[0, 0, 0])

    return images


@cache
def _opened_gvxr():
    from gvxrPython3 import gvxr

    gvxr.createOpenGLContext()
    return gvxr


def sink():
    """MSE over the square of the attenuation. All scans are made on finer voxels, and reconstructed by TV."""
    mask = ted.read(Path(os.environ["TOMOED_TEST_DATA"], "phantoms/heat_sink.tif"))
    part, attenuation = ted.made_of(mask, "Al"), float(ted.material("Al").attenuation(BEAM.energy))
    single, (candidates, _) = ted.with_attenuation(mask, attenuation), paper(100)
    design = ted.design_angles(part, candidates, 10, NOISE, beam=BEAM)
    print(design)

    def error(scan):
        return ted.reconstruct(scan, alpha="best", reference=single).quality.mse / attenuation**2

    def corrected(geometry, beam):
        scan = ted.simulate(part, geometry, NOISE, beam=beam, refine=2, seed=7)
        return error(ted.prepare(scan, centre="keep", hardening=True))

    header("10 views", "One energy", "Corrected, over that", "Without the blur", "Not corrected")
    for name, indices in {"equidistant": design.equidistant.indices, "designed": design.indices}.items():
        geometry = candidates.select(indices)
        base = error(ted.simulate(single, geometry, NOISE, refine=2, seed=7))
        raw = error(ted.simulate(part, geometry, NOISE, beam=BEAM, refine=2, seed=7))
        row(name, base, *(corrected(geometry, beam) / base for beam in (BEAM, replace(BEAM, blur=0))), raw / base)


if __name__ == "__main__":
    for job in (cost, gvxr, sink):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
