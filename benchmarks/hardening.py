"""Beam-hardening correction from the scan alone. It needs TOMOED_TEST_DATA and SpekPy.

python benchmarks/hardening.py measured|simulated|heat-sink|mbirtorch
"""

import contextlib
import io
import os
import sys
import time
from pathlib import Path

import measured
import numpy as np
import tifffile
import tube
from scipy import ndimage
from skimage.filters import threshold_otsu

import napari_tomoed as ted
from napari_tomoed.preprocessing.hardening.fit import fitted
from napari_tomoed.progress import finish


def timed_fit(scan):
    start = time.process_time()
    return finish(fitted(scan)), time.process_time() - start


def fdk(scan, images=None):
    return ted.reconstruct(scan.changed(images), "fdk").volume.data[0]


class Regions:
    """Of a part with its pores filled, by depth as a share of the greatest. For the casting, the rim lies 1 to 3 mm
    deep, the core over 20 mm, and the ghost 1 to 4 mm outside. Noise is smoothed away over half a millimetre."""

    def __init__(self, image):
        material = ndimage.gaussian_filter(image, 1) > threshold_otsu(image)
        part = ndimage.binary_fill_holes(material)
        depth, distance = ndimage.distance_transform_edt(part), ndimage.distance_transform_edt(~part)
        self.unit = depth.max() / 37
        self.rim = (depth > max(1, self.unit)) & (depth <= max(2, 3.1 * self.unit)) & material
        self.core, self.sound = depth > 20 * self.unit, (depth > 10 * self.unit) & material
        self.beside = (distance > max(1, self.unit)) & (distance < 4 * self.unit)

    def figures(self, image):
        """The rim over the core's mean and over the median of sound material, and the ghost."""
        rim, core, sound = image[self.rim].mean(), image[self.core].mean(), np.median(image[self.sound])
        ghost = np.abs(ndimage.gaussian_filter(image, self.unit / 2)[self.beside]).mean()
        return f"rim {rim / core - 1:+6.1%} of core, {rim / sound - 1:+6.1%} of sound; ghost {ghost / core:5.1%}"


def measured_scans():
    """Curves from few views are judged on all of them."""
    for name in ("casting", "bar", *measured.DISCS):
        for binning in (1, 2, 4, 8) if name == "casting" else (2,):
            scan, regions = measured.load(name, binning), None
            for views in (360, 30, 20, 10) if binning == 2 else (360,):
                fit, seconds = timed_fit(scan.select(measured.evenly(scan, views)) if views < 360 else scan)
                image = fdk(scan, fit.hardening and fit.hardening.applied(scan.data))
                if not regions:
                    regions = Regions(image)
                    print(f"{name}, binned by {binning}\n  as measured {regions.figures(fdk(scan))}")
                outcome = f"{regions.figures(image)}  {fit.hardening}" if fit.hardening else fit.note
                print(f"  {views:3} views   {outcome}  {seconds:.1f} s", flush=True)


def bracket(size):
    """A ring with a web, a boss and pores, on 600 voxels across."""
    y, x = np.mgrid[-1:1:600j, -1:1:600j]
    radius = np.hypot(x, y)
    part = ((radius < 0.85) & ((radius > 0.75) | (np.abs(y - 0.4 * x) < 0.05))) | (np.hypot(x - 0.3, y + 0.1) < 0.4)
    for across, down, width in np.random.default_rng(1).uniform((0.1, -0.3, 0.005), (0.5, 0.1, 0.03), (12, 3)):
        part &= np.hypot(x - across, y - down) > width
    return ted.Volume(part[None].astype(np.float32), voxel_size=size / 600)


def simulated_scans():
    """On a part that no constant was tuned on. The error is the rms from proportional to the path, without noise."""
    beams = [("Al", 60, 80, 0), ("Al", 120, 150, 0.5), ("Ti", 30, 120, 0), ("Ti", 50, 225, 1), ("Fe", 25, 225, 0.5)]
    for formula, size, kilovolts, copper in beams:
        for scatter in (0, 0.02, 0.05):
            line = f"{formula} {size:3} mm, {kilovolts:3} kV, {copper:3} mm Cu, {scatter:.0%} scatter:"
            for views in (10, 30, 100):
                geometry = ted.ConeBeam(
                    source_origin=3 * size,
                    source_detector=6 * size,
                    detector_shape=(1, 300),
                    pixel_size=size / 140,
                    angles=np.arange(views) * 180 / views + 3,
                )
                paths = tube.paths(bracket(size), geometry)
                signal = tube.in_beam({formula: paths}, kilovolts, copper)
                hardening = finish(fitted(tube.detected(*signal, geometry, 2e4, 0.7, scatter))).hardening
                clean = tube.detected(*(one[..., ::2].repeat(2, 2) for one in signal), geometry, 1e12, 0, scatter).data
                before = crookedness(clean, paths[..., ::2])
                after = f"{crookedness(hardening.applied(clean), paths[..., ::2]):4.1%}" if hardening else "left"
                line += f"  {views} views {before:5.1%} to {after}"
            print(line, flush=True)


def crookedness(values, paths):
    scaled = values * np.vdot(paths, paths) / np.vdot(values, paths)
    return np.linalg.norm(scaled - paths) / np.linalg.norm(paths)


def heat_sink():
    """TV's relative MSE at its best α, in the middle slice of a cone beam: by the stated attenuation, and rescaled."""
    mask = tifffile.imread(Path(os.environ["TOMOED_TEST_DATA"]) / "phantoms/heat_sink.tif").astype(np.float32)
    part, truth = ted.Volume(mask.repeat(2, 1).repeat(2, 2), voxel_size=(1, 0.5, 0.5)), mask[29, 64:160, 32:192]

    def errors(images, geometry, attenuation):
        fan = ted.Scan(images, geometry).cropped(slice(35, 37), slice(None)).binned(2, 1)
        volumes = [
            ted.reconstruct(fan, "tv", ted.Grid((1, *truth.shape)), alpha, iterations=300).volume.data[0]
            for alpha in np.geomspace(0.003, 0.8, 5)
        ]
        scales = [(1 / attenuation, np.vdot(volume, truth) / np.vdot(volume, volume)) for volume in volumes]
        squares = [np.square(np.multiply.outer(both, one) - truth) for both, one in zip(scales, volumes, strict=True)]
        return np.sum(squares, axis=(2, 3)).min(axis=0) / truth.sum()

    for views in (10, 20, 30, 100):
        angles = np.arange(views) * 180 / views + 1
        geometry = ted.ConeBeam(
            source_origin=600, source_detector=1200, detector_shape=(72, 240), pixel_size=2, angles=angles
        )
        paths = tube.paths(part, geometry)
        hard, single = tube.in_beam({"Al": paths}, 180, 1), (np.exp(-0.047 * paths),) * 2
        for blur in (0.7, 0):
            scan = tube.detected(*hard, geometry, blur=blur, scatter=0.02)
            ideal = errors(tube.detected(*single, geometry, blur=blur).data, geometry, 0.047)
            fit, seconds = timed_fit(scan)
            if not fit.hardening:
                print(f"{views:3} views, blur {blur}: {fit.note}")
                continue
            images = scan.data, fit.hardening.applied(scan.data)
            before, after = (errors(one, geometry, fit.hardening.attenuation) for one in images)
            print(
                f"{views:3} views, blur {blur:3}: single energy {ideal[0]:.4f}, as measured {before[0]:.4f}, "
                f"corrected {after[0]:.4f}, or {after[0] / ideal[0]:.2f} times, "
                f"and {after[1] / ideal[1]:.2f} rescaled  {fit.hardening}  {seconds:.1f} s",
                flush=True,
            )


def beside_mbirtorch():
    """mbirtorch fits a curve to given paths. They come from our FDK and projector with Otsu's threshold, in rounds."""
    from mbirtorch.preprocess import beam_hardening as theirs

    def their_round(scan, images):
        image = fdk(scan, images)
        part = image > threshold_otsu(image)
        paths = ted.projector(scan.geometry, scan.grid)(part[None]) * image[part].mean()
        with contextlib.redirect_stdout(io.StringIO()):
            curve = theirs.fit_beam_hardening_curve(paths, scan.data)
            inverse = theirs.fit_inverse_beam_hardening_curve(curve, vmax=float(scan.data.max()))
        return np.asarray(theirs.apply_inverse_beam_hardening_curve(scan.data, *inverse), np.float32)

    for name in ("casting", "bar"):
        scan = measured.load(name, 4)
        before = fdk(scan)
        timed_fit(scan)  # which loads the kernels
        fit, seconds = timed_fit(scan)
        image = fdk(scan, fit.hardening and fit.hardening.applied(scan.data))
        regions = Regions(image)
        print(f"{name}\n  as measured         {regions.figures(before)}")
        print(f"  ours                {regions.figures(image)}  {seconds:.1f} s")
        images, seconds = scan.data, 0
        for rounds in range(1, 6):
            start = time.process_time()
            images = their_round(scan, images)
            seconds += time.process_time() - start
            print(f"  mbirtorch, round {rounds}  {regions.figures(fdk(scan, images))}  {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    runs = {
        "measured": measured_scans,
        "simulated": simulated_scans,
        "heat-sink": heat_sink,
        "mbirtorch": beside_mbirtorch,
    }
    runs[sys.argv[1]]()
