"""The Reconstruct widget."""

from typing import Annotated

import numpy as np
from magicgui import widgets
from napari import Viewer
from napari.layers import Layer

import napari_tomoed as ted

from ...data import is_scan
from ...data.layers import scan_grid
from ...geometry import Geometry
from ...geometry.grid import Grid
from ...parameters.options import Option
from ..calls import Call, Stored
from . import costs
from .panel import Delivery, Panel, Run
from .scanning import is_design, is_part


def _grid_options(
    voxel_size: Annotated[float | None, Option("Voxel size (mm)", "Empty fits the scan; larger is faster")] = None,
    shape: Annotated[
        tuple[int, int, int] | None, Option("Grid (voxels)", "z, y, x; empty covers the part", True)
    ] = None,
) -> None:
    """Declares the form's two ways to change the grid."""


def _binning(geometry: Geometry, grid: Grid) -> int:
    """One factor for rows and columns, since pixels much finer than the voxels only cost time.

    A side of the detector that fits into one voxel, as a fan beam's single row does, sets no limit.
    """
    factors = geometry.vectors().pixels_per_voxel(grid)
    limits = [factor for factor, pixels in zip(factors, geometry.detector_shape, strict=True) if factor < pixels]
    return min(limits, default=max(factors))


class ReconstructPanel(Panel):
    """From a scan to a volume."""

    scan: widgets.ComboBox
    design: widgets.ComboBox
    method: widgets.ComboBox
    reference: widgets.ComboBox
    backend: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Reconstruct")
        self.add_layer_choice("scan", "Scan", "Projections with their geometry", is_scan)
        self.add_layer_choice(
            "design", "Design", "Use only this design's views, with its method and α", is_design, optional=True
        )
        self.form = self.add_form(ted.reconstruct, lambda: self.design.value is None, skip=("backend",))
        self.grid_form = self.add_form(_grid_options)
        self.add_layer_choice(
            "reference",
            "Reference",
            "The truth, for the error; a simulated scan knows its own",
            is_part,
            True,
            advanced=True,
        )
        self.backend_form = self.add_form(ted.spectrum, skip=("rank",))
        self.action(
            "sweep",
            "Sweep α",
            "One layer with α on a slider, and the L-curve",
            lambda: self.start(self.call(sweep=True)),
            self._can_sweep,
        )
        self.action("quick_look", "Preview", "A binned FDK, in seconds", self._quick_look)
        self.scan.changed.connect(self._suit_scan)
        self._suit_scan()
        self.ready()

    def _suit_scan(self) -> None:
        """A full scan starts with FDK, and a sparse one with TV."""
        if self.scan.value is not None:
            views, _, columns = self.scan.value.metadata["geometry"].shape
            self.form.fill(method="fdk" if views >= columns / 2 and views > 100 else "tv")

    def _can_sweep(self) -> bool:
        return self.form.applies("alpha")

    def _quick_look(self) -> None:
        self.grid()
        self.start(Call(ted.preview, self.scan.value, **self.backend_form.values()))

    def source(self) -> Layer | None:
        """The scan."""
        return self.scan.value

    def grid(self) -> Grid:
        """The scan's own grid, with the form's changes."""
        if self.scan.value is None:
            raise ValueError("Open a scan first, or make one with Simulate projections.")
        usual, changes = scan_grid(self.scan.value), self.grid_form.values()
        sides = Grid((1, 1, 1), changes.get("voxel_size", usual.voxel_size)).voxel_size
        return Grid(changes.get("shape", np.ceil(usual.extent / sides - 1e-6)), sides, usual.offset)

    def hint(self) -> str:
        """The time and memory of a run."""
        grid, (views, *detector) = self.grid(), self.scan.value.metadata["geometry"].shape
        design = self.design.value and self.design.value.metadata["design"]
        return costs.estimate(
            "tv" if design else self.method.value,
            grid,
            (len(design.indices) if design else views, *detector),
            self.backend.value,
        )

    def call(self, sweep: bool = False) -> Call[object]:
        """Of `reconstruct`, of `reconstruct_designed` if a design is chosen, or for a `sweep` of `sweep_alpha`."""
        grid, scan, options = self.grid(), self.scan.value, self.form.values() | self.backend_form.values()
        if self.grid_form.values():
            options["grid"] = Call(ted.Grid, grid.shape, grid.voxel_size, grid.offset)
        if self.reference.value is not None:
            options["reference"] = self.reference.value
        elif scan.metadata.get("part") and scan.metadata["part"].grid.matches(grid):
            options["reference"] = Stored(scan, "part")
        binning = _binning(scan.metadata["geometry"], grid)
        if "voxel_size" in self.grid_form.values() and binning > 1:
            scan = Call(ted.Scan.binned, Call(ted.as_scan, scan), binning)
        if self.design.value is not None:
            return Call(ted.reconstruct_designed, self.design.value, scan, **options)
        if sweep:
            options.pop("alpha", None)
        return Call(ted.sweep_alpha if sweep else ted.reconstruct, scan, **options)

    def deliver(self, result: object, run: Run) -> Delivery[None]:
        """Show the middle of the volume, with the scans hidden."""
        (layer,) = yield from self.add_result(result, run)
        for other in filter(is_scan, self.viewer.layers):
            other.visible = False  # a detector is wider than the part, and would frame it
        self.viewer.dims.set_point(range(-layer.ndim, 0), layer.extent.world.mean(axis=0))
        self.viewer.layers.selection.active = layer
