"""The Simulate projections widget."""

import numpy as np
from magicgui import widgets
from napari import Viewer
from napari.layers import Layer

import napari_tomoed as ted

from ...data.resampling import posed_grid
from ...geometry import Geometry
from ...geometry.grid import Floats
from ...simulation.penetration import Transmission
from ..calls import Call, Named
from . import costs
from .material import offer_materials
from .panel import Delivery, Run
from .scanning import PartCall, ScanningPanel, is_design, is_part


class SimulatePanel(ScanningPanel):
    """From a part to its scan."""

    design: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Simulate")
        self.add_layer_choice("part", "Part", "A volume or a mesh", is_part)
        self.add_layer_choice(
            "design",
            "Angles of",
            "Scan only a design's angles, with its scanner, tube, noise and mounting",
            is_design,
            optional=True,
        )
        self.add_scanning_controls()
        self.pose_form = self.add_form(ted.Pose)
        self.flaw_form = self.add_form(ted.random_flaws, skip=("seed",))
        offer_materials(self.flaw_form.controls["inclusion"])
        self.form = self.add_form(ted.simulate)
        self.design.changed.connect(self._adopt_design)
        self.ready()

    def _adopt_design(self) -> None:
        if self.design.value is not None:
            self.adopt_xrays(self.design.value.metadata["design"].study)
            self.pose_form.fill(**vars(self.design.value.metadata["design"].pose))
            geometry = self.design.value.metadata["design"].geometry
            self.beam.value = "cone" if isinstance(geometry, ted.ConeBeam) else "parallel"
            for form in (self.beam_form, self.distance_form):
                form.fill(**geometry.arguments())

    def spreads_angles(self) -> bool:
        """Unless they are a design's."""
        return self.design.value is None

    def angles(self) -> Floats:
        """The design's, if one is chosen."""
        return super().angles() if self.spreads_angles() else self.design.value.metadata["design"].angles

    def hint(self) -> str:
        """The time and memory of a run, the scan's duration, and whether the pose takes the part out of sight."""
        grid, geometry = self.grid(), self.geometry()
        estimate = costs.estimate("simulate", grid, geometry.shape, self.backend.value)
        return estimate + self.duration(len(geometry.angles)) + self._room(grid, geometry)

    def _room(self, grid: ted.Grid, geometry: Geometry) -> str:
        pose = ted.Pose(**self.pose_form.values() | {"turn": 0})  # the scanner goes all round anyway
        if pose == ted.Pose() or not isinstance(geometry, ted.ConeBeam):
            return ""
        needed = ted.scanner_for(
            posed_grid(grid, pose),
            source_origin=geometry.source_origin,
            source_detector=geometry.source_detector,
            pixel_size=geometry.pixel_size,
        )
        rows, columns = np.maximum(needed.detector_shape, geometry.detector_shape)
        if (rows, columns) == geometry.detector_shape:
            return ""
        return f" In this pose the part may leave the detector, which would need {rows} × {columns} pixels."

    def part_call(self, layer: Layer) -> PartCall:
        """With its flaws, whose places follow the seed."""
        part, flaws = super().part_call(layer), self.flaw_form.values()
        if not flaws.keys() & {"pores", "inclusions", "cracks"}:
            return part
        sound = Named("part", part) if isinstance(part, Call) else part
        seed = self.form.values().get("seed", 0)
        return Call(ted.with_flaws, sound, Call(ted.random_flaws, sound, **flaws, seed=seed))

    def _pose_options(self) -> dict[str, Call[object]]:
        pose = self.pose_form.values()
        return {"pose": Call(ted.Pose, **pose)} if pose else {}

    def transmission_call(self) -> Call[Transmission]:
        """In the part's pose."""
        call = super().transmission_call()
        call.options |= self._pose_options()
        return call

    def call(self) -> Call[ted.Scan]:
        """Of `simulate`."""
        geometry = self.geometry_call()
        if self.spreads_angles():
            self.remember_scanner()
        options = self.tube_options() | self._pose_options() | self.form.values()
        return Call(ted.simulate, self.part_call(self.part.value), geometry, self.noise_call(), **options)

    def result_name(self, call: Call[object]) -> str:
        """The part's name and the number of views."""
        return f"{self.part.value.name}, {len(self.angles())} views"

    def deliver(self, result: object, run: Run) -> Delivery[None]:
        """Add the scan, and show its middle view."""
        (layer,) = yield from self.add_result(result, run)
        self.viewer.dims.set_point(-3, layer.translate[0] + len(layer.data) // 2 * layer.scale[0])
