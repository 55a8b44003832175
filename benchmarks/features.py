"""The inputs of `survey.py`, and each feature as a function, a widget's job and a command."""

import importlib
import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import SimpleITK as sitk
import tifffile
import trimesh
from qtpy.QtCore import QEventLoop, QTimer

import napari_tomoed as ted

VIEWS, NOISE = 50, ted.GaussianNoise(20)
SCANNING = "part.tif --geometry scan.tif --snr-db 20"
SIZES = {"small": 22e3, "usual": 2.95e6, "large": 29.5e6}  # voxels
# The grid's proportions, and what differs from the scanner that fits it.
SHAPES = {
    "odd": ((61, 211, 229), {}),
    "slice": ((0, 701, 653), {}),
    "tall": ((601, 47, 53), {}),
    "wide-cone": ((97, 101, 103), {"source_origin": 1.2}),  # times the grid's width
    "rolled": ((61, 127, 131), {"detector_roll": 3}),
    "big-voxels": ((37, 83, 79), {"pixel_size": 2 / 3}),
    "tiny-voxels": ((97, 101, 103), {"pixel_size": 6}),
}


def case(shape, size):
    """A grid's shape, with every side odd, and the changes to its scanner."""
    sides, changes = SHAPES[shape]
    scaled = np.multiply(sides, (SIZES[size] / math.prod(filter(None, sides))) ** (1 / np.count_nonzero(sides)))
    grid = tuple(int(side) | 1 for side in scaled)
    return grid, {name: value * (grid[2] if name == "source_origin" else 1) for name, value in changes.items()}


@dataclass
class Feature:
    """An interface that lacks the feature is None."""

    name: str
    function: Callable
    widget: Callable | None = None
    command: str | None = None


class Bench:
    """A part, its scan, and both as layers and as files in the current folder."""

    def __init__(self, viewer, shape, changes):
        z, y, x = ted.Grid(shape, np.divide(2, shape)).coordinates()
        fins = (np.sin(25 * x + 6 * y) > 0.3) & (np.hypot(x, y) < 0.85) & (abs(z) < 0.8)
        self.viewer, self.part, self.design = viewer, ted.Volume(4 / shape[2] * fins), None
        self.scanner = ted.scanner_for(self.part.grid, VIEWS, **changes)
        self.scan = ted.simulate(self.part, self.scanner, NOISE)
        self.layers = dict(
            zip(("part", "scan"), ted.show(self.part, viewer) + ted.show(self.scan, viewer), strict=True)
        )
        self.layers["part"].metadata["scanner"] = self.scanner, None, {}  # the widgets start from this
        ted.write(self.part, "part.tif")
        ted.write(self.scan, "scan.tif")

    def press(self, name, button="run", **values):
        panel = self.viewer.window.add_plugin_dock_widget("napari-tomoed", name)[1]
        for control, value in values.items():
            getattr(panel, control).value = value
        getattr(panel, button).native.click()
        loop, timer = QEventLoop(), QTimer()
        timer.timeout.connect(lambda: panel.job or loop.quit())
        timer.start(50)
        loop.exec()
        if "Done" not in panel.status.value:
            raise RuntimeError(panel.status.value)

    def reading(self, path, name=None):
        drop = partial(self.viewer.open, path, plugin="napari-tomoed")
        return Feature(f"read {name or path}", lambda: ted.read(path).loaded(), drop, f"info {path}")

    def files(self):
        for suffix in ("tif", "zarr"):
            saving = partial(self.layers["part"].save, f"saved.{suffix}", plugin="napari-tomoed")
            yield Feature(f"write .{suffix}", partial(ted.write, self.part, f"part.{suffix}", overwrite=True), saving)
        np.save("part.npy", self.part.data)
        mrcfile.write("part.mrc", self.part.data)
        for suffix in ("nii.gz", "nrrd", "mha"):
            sitk.WriteImage(sitk.GetImageFromArray(self.part.data), f"part.{suffix}")
        for suffix in ("tif", "zarr", "npy", "mrc", "nii.gz", "nrrd", "mha"):
            yield self.reading(f"part.{suffix}")
        yield from map(self.reading, ["scan.tif", *self._scanner_files()])

        side = self.part.grid.size ** (1 / 3)
        trimesh.creation.icosphere(6, side / 2).export("ball.stl")
        yield self.reading("ball.stl")
        yield Feature("voxelise", lambda: ted.voxelize(ted.read_mesh("ball.stl"), voxel_size=1))

    def _scanner_files(self):
        """A folder of TIFF images, as most vendors write, and an HDF5 file."""
        counts, scanner = (3e4 * np.exp(-self.scan.data)).astype(np.uint16), self.scanner
        for number, image in enumerate(counts, 1):
            Path("nikon").mkdir(exist_ok=True)
            tifffile.imwrite(f"nikon/a_{number:04}.tif", image)
        stated = {"Name": "a", "SrcToObject": scanner.source_origin, "SrcToDetector": scanner.source_detector}
        for axis, count, size in zip("YX", scanner.detector_shape, scanner.pixel_size, strict=True):
            stated |= {f"DetectorPixels{axis}": count, f"DetectorPixelSize{axis}": size}
        stated |= {"Projections": VIEWS, "InitialAngle": 0, "AngularStep": -360 / VIEWS, "WhiteLevel": 3e4}
        Path("nikon/a.xtekct").write_text("[XTekCT]\n" + "".join(f"{key}={value}\n" for key, value in stated.items()))
        with h5py.File("scan.h5", "w") as file:
            file["exchange/data"], file["exchange/theta"] = counts, scanner.angles
            file["exchange/data_white"] = np.full(counts[:1].shape, 3e4)
        return "nikon/a.xtekct", "scan.h5"

    def other_readers(self):
        """At one size: the tests' small scans in each vendor's layout, and real files."""
        sys.path.extend(str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/files"))
        layouts = {
            "tescan": "flexray",
            "skyscan": "skyscan",
            "waygate": "waygate",
            "rtk": "rtk",
            "astra_vectors": "astra",
        }
        for module, vendor in layouts.items():
            Path(vendor).mkdir()
            yield self.reading(getattr(importlib.import_module(f"test_{module}"), vendor)(Path(vendor)), vendor)
        if folder := os.environ.get("TOMOED_TEST_DATA"):
            real = {"Zeiss": "zeiss/chip", "Helsinki": "fips-mat/htc2022/htc2022_ta_full.mat"}
            real["DICOM"] = min(Path(folder, "dicom").glob("*/"))
            yield from (self.reading(Path(folder, path), name) for name, path in real.items())

    def reconstructing(self, name, **settings):
        typed = {"alpha": "auto", "iterations": ""} | {key: str(value) for key, value in settings.items()}
        flags = " ".join(f"--{key} {value}" for key, value in settings.items())
        return Feature(
            name,
            partial(ted.reconstruct, self.scan, **settings),
            partial(self.press, "Reconstruct", scan=self.layers["scan"], **typed),
            f"reconstruct scan.tif -o volume.tif --overwrite {flags}",
        )

    def designing(self, method, effort):
        def design():
            self.design = ted.design_angles(self.part, self.scanner, 10, NOISE, **settings)

        settings = {"method": method, "effort": effort}
        return Feature(
            f"design, {method}" + f", effort {effort}" * (effort != 1),
            design,
            partial(self.press, "Design angles", **self._scanning(), method=method, effort=str(effort)),
            f"design {SCANNING} -o {method}.json --method {method} --effort {effort}",
        )

    def _scanning(self):
        return {"part": self.layers["part"], "angle_count": str(VIEWS)}

    def computations(self):
        yield Feature(
            "simulate",
            partial(ted.simulate, self.part, self.scanner, NOISE),
            partial(self.press, "Simulate projections", **self._scanning()),
            f"simulate {SCANNING} -o simulated.tif",
        )
        cleaning = {"rings": True, "despeckle": True}
        yield Feature(
            "prepare",
            partial(ted.prepare, self.scan, **cleaning),
            partial(self.press, "Prepare scan", scan=self.layers["scan"], **cleaning),
            "reconstruct scan.tif -o prepared.tif --method fdk --centre auto --rings --despeckle",
        )
        yield self.reconstructing("fdk", method="fdk")
        for method in ("sirt", "least-squares", "tikhonov", "smoothed-tv", "tv"):
            weight = {} if method in ("sirt", "least-squares") else {"alpha": 0.1}
            yield self.reconstructing(f"{method}, 20 iterations", method=method, iterations=20, **weight)
        yield self.reconstructing("tv", method="tv")
        yield self.reconstructing("tsvd", method="tsvd")
        yield self.designing("fast", 1)
        if self.design:
            yield Feature("write a design", partial(ted.write, self.design, "design.json"))
            yield Feature("write a report", partial(ted.save_report, "report.html", self.design))
            yield Feature(
                "verdict",
                partial(ted.verdict, self.design, self.part, NOISE),
                partial(self.press, "Design angles", "verdict"),
                f"design {SCANNING} -o judged.json --report judged.html",
            )
        yield self.designing("maid", 0.05)
