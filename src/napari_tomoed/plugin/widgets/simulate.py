"""The Simulate projections widget."""

from typing import Any

import napari_tomoed as ted

from ..calls import Call
from . import costs
from .panel import Delivery
from .scanning import ScanningPanel, is_design, is_part


class SimulatePanel(ScanningPanel):
    def __init__(self, napari_viewer: Any) -> None:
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
        return self.design.value is None

    def angles(self) -> Any:
        return super().angles() if self.spreads_angles() else self.design.value.metadata["design"].angles

    def hint(self) -> str:
        return costs.estimate("simulate", self.grid(), self.geometry().shape, self.backend.value)

    def call(self) -> Call:
        geometry = self.geometry_call()
        if self.spreads_angles():
            self.remember_scanner()
        return Call("simulate", self.part_call(self.part.value), geometry, self.noise_call(), **self.form.values())

    def deliver(self, result: Any, call: Call) -> Delivery:
        part = call.arguments[0]
        (layer,) = yield from self.add_result(
            result, call, f"{getattr(part, 'arguments', [part])[0].name}, {len(result.data)} views"
        )
        self.viewer.dims.set_point(-3, layer.translate[0] + len(result.data) // 2 * layer.scale[0])
