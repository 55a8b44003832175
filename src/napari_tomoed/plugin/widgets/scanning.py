"""What the Simulate and Design widgets share: a part, a scanner that fits it, and noise."""

from typing import Any

import numpy as np
from magicgui import widgets
from napari.layers import Image, Labels

import napari_tomoed as ted

from ...data import is_scan
from ...data import layers as duck_layers
from ...geometry import ConeBeam, Geometry
from ...geometry.grid import Grid
from ...progress import finish
from ...simulation.defaults import likely_attenuation
from ...simulation.meshes import grid_around
from ..calls import Call
from ..layer_data import scanner_layer_data
from .panel import Panel


def is_part(layer: Any) -> bool:
    return duck_layers.is_surface(layer) or (
        isinstance(layer, Image | Labels) and layer.ndim <= 3 and not is_scan(layer)
    )


def _peak(layer: Any) -> float:
    """Roughly the largest value, without reading from disk. A mesh gets its attenuation when it is voxelised."""
    if isinstance(layer.data, np.ndarray):
        return float(np.nanmax(layer.data[:: 1 + layer.data.size // 2**24]))
    return 0 if duck_layers.is_surface(layer) else float(layer.contrast_limits[1])


def is_design(layer: Any) -> bool:
    return "design" in layer.metadata


class ScanningPanel(Panel):
    _scanner_layer: Any = None

    def add_scanning_controls(self) -> None:
        """After a control named `part`."""

        def simulated() -> bool:
            return self.part.value is not None and not is_scan(self.part.value)

        def is_mesh() -> bool:
            return duck_layers.is_surface(self.part.value)

        self.mesh_form = self.add_form(ted.voxelize, is_mesh, skip=("attenuation",))
        self.material_form = self.add_form(ted.with_attenuation, simulated)
        self.spread_form = self.add_form(ted.scanner_for, lambda: simulated() and self.spreads_angles())
        self.add(
            widgets.ComboBox(
                name="noise", label="Noise", choices=["Gaussian", "Poisson", "none"], tooltip="What the detector adds"
            ),
            when=simulated,
        )
        self.noise_forms = {
            name: self.add_form(kind, lambda name=name: simulated() and self.noise.value == name)  # type: ignore[misc]
            for name, kind in (("Gaussian", ted.GaussianNoise), ("Poisson", ted.PoissonNoise))
        }
        self.add(
            widgets.CheckBox(
                name="show_scanner", text="Show the scanner", tooltip="Draw source, cone and detector in 3D"
            ),
            when=simulated,
        )
        self.add_beam_choice(simulated, advanced=True)
        self.beam_form = self.add_form(ConeBeam, simulated, skip=("source_origin", "source_detector"), advanced=True)
        self.distance_form = self.add_form(
            ConeBeam, lambda: simulated() and self.beam.value == "cone", tuple(self.beam_form.declared), True
        )
        for control in (self.part, self.beam, *self.mesh_form.controls.values()):
            control.changed.connect(lambda: self._guarded(self.fit_scanner, quietly=True))
        self._guarded(self.fit_scanner, quietly=True)

    def spreads_angles(self) -> bool:
        return True

    def source(self) -> Any:
        return self.part.value

    def grid(self) -> Grid:
        if (layer := self.part.value) is None:
            raise ValueError("Open a volume or a mesh first, or try File > Open Sample > tomoed.")
        if duck_layers.is_surface(layer):
            return grid_around(layer, **self.mesh_form.values())
        return duck_layers.scan_grid(layer) if is_scan(layer) else duck_layers.grid(layer)

    def fit_scanner(self) -> None:
        """To the scanner that last scanned this part, or else to one that covers it."""
        if (layer := self.part.value) is None or is_scan(layer):
            return
        grid = self.grid()
        geometry, attenuation, count = layer.metadata.get("scanner", (None, None, None))
        if not geometry or isinstance(geometry, ConeBeam) != (self.beam.value == "cone"):
            geometry = ted.scanner_for(grid)
            if self.beam.value != "cone":
                geometry = geometry.changed(pixel_size=tuple(np.divide(geometry.pixel_size, 2)))
            attenuation = likely_attenuation(grid, _peak(layer))
        for form in (self.beam_form, self.distance_form):
            form.fill(**geometry.arguments())
        self.material_form.fill(attenuation=attenuation)
        self.spread_form.fill(**count or {})
        self.refresh()

    def remember_scanner(self) -> None:
        """On the part's layer, so that the other widget starts from it."""
        attenuation = self.material_form.values().get("attenuation")
        self.part.value.metadata["scanner"] = self.geometry(), attenuation, self.spread_form.values()

    def part_call(self, layer: Any) -> Any:
        if is_scan(layer):
            return layer
        material = self.material_form.values()
        if duck_layers.is_surface(layer):
            return Call("voxelize", layer, **self.mesh_form.values(), **material)
        return Call("with_attenuation", layer, **material) if material else layer

    def angles(self) -> Any:
        return ted.scanner_for(self.grid(), **self.spread_form.values()).angles

    def geometry_call(self) -> Call:
        angles, name = self.angles(), "ConeBeam" if self.beam.value == "cone" else "ParallelBeam"
        return Call(name, **self.distance_form.values(), **self.beam_form.values(), angles=angles)

    def geometry(self) -> Geometry:
        return finish(self.geometry_call().steps())

    def noise_call(self) -> Call | None:
        form = self.noise_forms.get(self.noise.value)
        return Call(f"{self.noise.value}Noise", **form.values()) if form and form.active() else None

    def refresh(self) -> None:
        super().refresh()
        if self._ready:
            self._guarded(self._draw_scanner, quietly=True)

    def _draw_scanner(self) -> None:
        shown = self._scanner_layer in self.viewer.layers
        if not self.show_scanner.value or self.part.value is None or is_scan(self.part.value):
            if shown:
                layer, self._scanner_layer = self._scanner_layer, None
                self.viewer.layers.remove(layer)
                self.viewer.dims.ndisplay = 2
                self.viewer.reset_view()
            return
        data, settings, _ = scanner_layer_data(self.geometry(), self.grid(), duck_layers.origin(self.part.value))
        if shown:
            self._scanner_layer.data = data
            for name in ("edge_color", "edge_width", "scale", "translate"):
                setattr(self._scanner_layer, name, settings[name])
        else:
            self.viewer.dims.ndisplay = 3
            self._scanner_layer = self.viewer.add_vectors(data, **settings)
            self.viewer.scene.camera.set_view_direction((-0.45, 0.3, -0.85), (1, 0, 0))
            self.viewer.reset_view(reset_camera_angle=False, margin=0.4)
