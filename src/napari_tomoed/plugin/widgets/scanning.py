"""What the Simulate and Design widgets share: a part, a scanner that fits it, and noise."""

from functools import partial

import numpy as np
from magicgui import widgets
from napari.layers import Image, Labels, Layer, Vectors

import napari_tomoed as ted

from ...data import is_scan
from ...data import layers as duck_layers
from ...geometry import ConeBeam, Geometry
from ...geometry.grid import Floats, Grid
from ...progress import finish
from ...simulation.meshes import grid_around
from ..calls import Call
from ..layer_data import scanner_layer_data
from .panel import Panel

_NOISES = {"Gaussian": ted.GaussianNoise, "Poisson": ted.PoissonNoise}


def is_part(layer: Layer) -> bool:
    """Whether the layer can be scanned: a mesh, or an image or labels that are not a scan."""
    return duck_layers.is_surface(layer) or (
        isinstance(layer, Image | Labels) and layer.ndim <= 3 and not is_scan(layer)
    )


def is_design(layer: Layer) -> bool:
    """Whether the layer shows a design."""
    return "design" in layer.metadata


class ScanningPanel(Panel):
    """A panel whose `part` is scanned by a scanner that the form describes."""

    part: widgets.ComboBox
    noise: widgets.ComboBox
    backend: widgets.ComboBox
    show_scanner: widgets.CheckBox
    _scanner_layer: Vectors | None = None

    def add_scanning_controls(self) -> None:
        """Append the controls of the material, the noise and the scanner, after one named `part`."""

        def simulated() -> bool:
            return self.part.value is not None and not is_scan(self.part.value)

        def is_mesh() -> bool:
            return duck_layers.is_surface(self.part.value)

        def adds(noise: str) -> bool:
            return simulated() and self.noise.value == noise

        self.mesh_form = self.add_form(ted.voxelize, is_mesh, skip=("attenuation",))
        self.material_form = self.add_form(ted.with_attenuation, simulated)
        self.spread_form = self.add_form(ted.scanner_for, lambda: simulated() and self.spreads_angles())
        self.add(
            widgets.ComboBox(name="noise", label="Noise", choices=[*_NOISES, "none"], tooltip="What the detector adds"),
            when=simulated,
        )
        self.noise_forms = {name: self.add_form(kind, partial(adds, name)) for name, kind in _NOISES.items()}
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
        """Whether the angles are those that the form spreads over an arc."""
        return True

    def source(self) -> Layer | None:
        """The part."""
        return self.part.value

    def grid(self) -> Grid:
        """Where the part's voxels lie."""
        layer = self.part.value
        if layer is None:
            raise ValueError("Open a volume or a mesh first, or try File > Open Sample > tomoed.")
        if duck_layers.is_surface(layer):
            return grid_around(layer, **self.mesh_form.values())
        return duck_layers.scan_grid(layer) if is_scan(layer) else duck_layers.grid(layer)

    def fit_scanner(self) -> None:
        """Set the form to the scanner that last scanned this part, or else to one that covers it."""
        layer = self.part.value
        if layer is None or is_scan(layer):
            return
        grid = self.grid()
        geometry, attenuation, count = layer.metadata.get("scanner", (None, None, None))
        if not geometry or isinstance(geometry, ConeBeam) != (self.beam.value == "cone"):
            geometry = ted.scanner_for(grid)
            if self.beam.value != "cone":
                geometry = geometry.changed(pixel_size=tuple(np.divide(geometry.pixel_size, 2)))
        for form in (self.beam_form, self.distance_form):
            form.fill(**geometry.arguments())
        self.material_form.fill(attenuation=attenuation)
        self.spread_form.fill(**count or {})
        self.refresh()

    def remember_scanner(self) -> None:
        """Keep the scanner on the part's layer, so that the other widget starts from it."""
        attenuation = self.material_form.values().get("attenuation")
        self.part.value.metadata["scanner"] = self.geometry(), attenuation, self.spread_form.values()

    def part_call(self, layer: Layer) -> Call[ted.Volume] | Layer:
        """What gives the part in `layer` its material, or the layer if that needs nothing."""
        if is_scan(layer):
            return layer
        material = self.material_form.values()
        if duck_layers.is_surface(layer):
            return Call(ted.voxelize, layer, **self.mesh_form.values(), **material)
        return Call(ted.with_attenuation, layer, **material) if material else layer

    def angles(self) -> Floats:
        """The scanner's angles, in degrees."""
        return ted.scanner_for(self.grid(), **self.spread_form.values()).angles

    def geometry_call(self) -> Call[Geometry]:
        """What makes the scanner."""
        angles = self.angles()
        return Call(self.beam_kind(), **self.distance_form.values(), **self.beam_form.values(), angles=angles)

    def geometry(self) -> Geometry:
        """The scanner that the form describes."""
        return finish(self.geometry_call().steps())

    def noise_call(self) -> Call[object] | None:
        """What makes the noise, if there is any."""
        form = self.noise_forms.get(self.noise.value)
        return Call(_NOISES[self.noise.value], **form.values()) if form and form.active() else None

    def refresh(self) -> None:
        """Also draw the scanner, if it is to be shown."""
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
        if self._scanner_layer is not None and shown:
            self._scanner_layer.data = data
            for name in ("edge_color", "edge_width", "scale", "translate"):
                setattr(self._scanner_layer, name, settings[name])
        else:
            self.viewer.dims.ndisplay = 3
            self._scanner_layer = self.viewer.add_vectors(data, **settings)
            self.viewer.scene.camera.set_view_direction((-0.45, 0.3, -0.85), (1, 0, 0))
            self.viewer.reset_view(reset_camera_angle=False, margin=0.4)
