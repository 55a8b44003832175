"""The Simulate projections widget."""

from magicgui import widgets
from napari import Viewer

import napari_tomoed as ted

from ...geometry.grid import Floats
from ..calls import Call
from . import costs
from .panel import Delivery, Run
from .scanning import ScanningPanel, is_design, is_part


class SimulatePanel(ScanningPanel):
    """From a part to its scan."""

    design: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Simulate")
        self.add_layer_choice("part", "Part", "A volume or a mesh", is_part)
        self.add_layer_choice(
            "design", "Angles of", "Scan only a design's angles, with its scanner", is_design, optional=True
        )
        self.add_scanning_controls()
        self.form = self.add_form(ted.simulate)
        self.design.changed.connect(self._adopt_design)
        self.ready()

    def _adopt_design(self) -> None:
        if self.design.value is not None:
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
        """The time and memory of a run."""
        return costs.estimate("simulate", self.grid(), self.geometry().shape, self.backend.value)

    def call(self) -> Call[ted.Scan]:
        """Of `simulate`."""
        geometry = self.geometry_call()
        if self.spreads_angles():
            self.remember_scanner()
        return Call(ted.simulate, self.part_call(self.part.value), geometry, self.noise_call(), **self.form.values())

    def result_name(self, call: Call[object]) -> str:
        """The part's name and the number of views."""
        return f"{self.part.value.name}, {len(self.angles())} views"

    def deliver(self, result: object, run: Run) -> Delivery[None]:
        """Add the scan, and show its middle view."""
        (layer,) = yield from self.add_result(result, run)
        self.viewer.dims.set_point(-3, layer.translate[0] + len(layer.data) // 2 * layer.scale[0])
