"""What the Simulate and Design widgets share: a part, a scanner that fits it, its X-rays, and noise."""

from dataclasses import asdict
from functools import partial

import numpy as np
from magicgui import widgets
from napari.layers import Image, Labels, Layer, Vectors
from napari.utils.events import Event

import napari_tomoed as ted

from ...data import is_scan
from ...data import layers as duck_layers
from ...design.study import Study
from ...geometry import ConeBeam, Geometry
from ...geometry.grid import Floats, Grid
from ...progress import finish
from ...report.pages import exposure_time
from ...simulation.defaults import likely_attenuation
from ...simulation.meshes import grid_around
from ...simulation.penetration import Transmission
from ..calls import Call, Named
from ..layer_data import scanner_layer_data
from .controls import Condition
from .forecast import Forecast
from .material import offer_materials
from .panel import Panel

type PartCall = Call[ted.Volume] | Layer

_ONE_ENERGY, _TUBE, _EXPOSURE = "one energy", "tube", "current and time"
_NOISES = {"Gaussian": ted.GaussianNoise, "Poisson": ted.PoissonNoise, _EXPOSURE: ted.Exposure}
_USUAL_TUBE = {"kv": 180, "filters": "Cu 1", "scintillator": "CsI 0.6", "blur": 0.7, "scatter": 0.02}
_EDITS = ("data", "paint", "scale", "translate", "rotate", "shear", "affine", "units")  # events of a layer


def is_part(layer: Layer) -> bool:
    """Whether the layer can be scanned: a mesh, or an image or labels that are not a scan."""
    return duck_layers.is_surface(layer) or (
        isinstance(layer, Image | Labels) and layer.ndim <= 3 and not is_scan(layer)
    )


def _peak(layer: Layer) -> float:
    """Roughly the largest value, without reading from disk. A mesh gets its attenuation when it is voxelised."""
    if duck_layers.is_surface(layer) or _has_materials(layer):
        return 0
    if isinstance(layer.data, np.ndarray):
        sample = layer.data[:: 1 + layer.data.size // 2**24]
        return float(np.nanmax(sample)) if np.nanmin(sample) >= 0 else 0  # Hounsfield units are converted anyway
    return float(layer.contrast_limits[1])


def is_design(layer: Layer) -> bool:
    """Whether the layer shows a design."""
    return "design" in layer.metadata


def _has_materials(layer: Layer) -> bool:
    return bool(layer.metadata.get("composition"))


class ScanningPanel(Panel):
    """A panel whose `part` is scanned by a scanner that the form describes."""

    part: widgets.ComboBox
    xrays: widgets.ComboBox
    more_meshes: widgets.Select
    noise: widgets.ComboBox
    backend: widgets.ComboBox
    show_scanner: widgets.CheckBox
    _scanner_layer: Vectors | None = None
    _recalled: Layer | None = None  # the part whose X-rays the form has taken over

    def add_scanning_controls(self) -> None:
        """Append the controls of the X-rays, the material, the noise and the scanner, after one named `part`."""

        def simulated() -> bool:
            return self.part.value is not None and not is_scan(self.part.value)

        def is_mesh() -> bool:
            return duck_layers.is_surface(self.part.value)

        def adds(noise: str) -> bool:
            return simulated() and self.noise.value == noise

        self.mesh_form = self.add_form(ted.voxelize, is_mesh, skip=("attenuation",))
        self._add_xray_controls(simulated)
        self.spread_form = self.add_form(ted.scanner_for, lambda: simulated() and self.spreads_angles())
        self.add(
            widgets.ComboBox(name="noise", label="Noise", choices=self._noises, tooltip="What the detector adds"),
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
        self.xrays.changed.connect(self._other_xrays)
        self.noise.changed.connect(lambda: self._guarded(self._suggest_attenuation, quietly=True))
        self.part.changed.connect(self._recall_xrays)
        self._recall_xrays()
        for control in (self.part, self.more_meshes, self.beam, *self.mesh_form.controls.values()):
            control.changed.connect(lambda: self._guarded(self.fit_scanner, quietly=True))
        self._guarded(self.fit_scanner, quietly=True)

    def _add_xray_controls(self, simulated: Condition) -> None:
        def needs_material() -> bool:
            return self.has_tube() and not all(map(_has_materials, self.parts()))

        tooltip = "One energy takes the part's values as its attenuation. A tube has a spectrum, which hardens"
        box = widgets.ComboBox(name="xrays", label="X-rays", choices=[_ONE_ENERGY, _TUBE], tooltip=tooltip)
        self.add(box, when=simulated)
        self.attenuation_form = self.add_form(ted.with_attenuation, lambda: simulated() and not self.has_tube())
        tooltip = "Other pieces of the same part. Name a material for each, the part's first: aluminium, steel"
        meshes = widgets.Select(name="more_meshes", label="With meshes", tooltip=tooltip, choices=self._other_meshes)
        self.add(meshes, when=lambda: self.has_tube() and bool(meshes.choices)).max_height = 60
        self.part.changed.connect(lambda: meshes.reset_choices())
        self.material_form = self.add_form(ted.made_of, needs_material)
        self.material_form.fill(material="aluminium")
        offer_materials(self.material_form.controls["material"])
        self.tube_form = self.add_form(ted.Beam, self.has_tube)
        self.tube_form.fill(**_USUAL_TUBE)

        self.forecast = Forecast()
        self.native.layout().insertWidget(1, self.forecast)  # below the form, where it cannot scroll out of sight
        self.native_parent_changed.connect(lambda parent: None if parent else self.forecast.give_way())
        self.viewer.layers.events.connect(self._layer_changed)

    def _other_meshes(self, _: widgets.Widget) -> list[tuple[str, Layer]]:
        part = self.part.value
        meshes = self.layers_for(lambda layer: duck_layers.is_surface(layer) and layer is not part)
        return meshes if duck_layers.is_surface(part) else []

    def _noises(self, _: widgets.Widget) -> list[str]:
        return [name for name in (*_NOISES, "none") if name != _EXPOSURE or self.xrays.value == _TUBE]

    def _other_xrays(self) -> None:
        """A tube's photons are counted, and only a tube scans joined meshes."""
        if self.more_meshes.value:
            self._guarded(self.fit_scanner, quietly=True)
        self.noise.reset_choices()
        if self.xrays.value == _TUBE and self.noise.value == "Gaussian":
            self.noise.value = "Poisson"

    def has_tube(self) -> bool:
        """Whether the part is to be scanned with a tube's spectrum."""
        return self.xrays.value == _TUBE and self.part.value is not None and not is_scan(self.part.value)

    def parts(self) -> list[Layer]:
        """All layers that the form's material is for."""
        return [self.part.value]

    def pieces(self) -> list[Layer]:
        """The part's layer, and the meshes that are joined to it."""
        others = self.more_meshes.value if self.has_tube() else []
        return [self.part.value, *(layer for layer in others if layer is not self.part.value)]

    def origin(self, source: Layer) -> Floats:
        """Joined meshes are centred as one."""
        if len(self.pieces()) == 1:
            return super().origin(source)
        vertices = np.concatenate([duck_layers.as_mesh(layer).vertices for layer in self.pieces()])
        return (vertices.min(axis=0) + vertices.max(axis=0)) / 2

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
            return grid_around(self.pieces(), **self.mesh_form.values())
        return duck_layers.scan_grid(layer) if is_scan(layer) else duck_layers.grid(layer)

    def fit_scanner(self) -> None:
        """Set the form to the scanner that last scanned this part, or else to one that covers it."""
        layer = self.part.value
        if layer is None or is_scan(layer):
            return
        grid = self.grid()
        geometry, attenuation, count = layer.metadata.get("scanner", (None, None, None))
        if layer.metadata.get("pieces", [])[1:] != [piece.name for piece in self.pieces()[1:]]:
            geometry = None  # it scanned another assembly
        if not geometry or isinstance(geometry, ConeBeam) != (self.beam.value == "cone"):
            geometry = ted.scanner_for(grid)
            if self.beam.value != "cone":
                geometry = geometry.changed(pixel_size=tuple(np.divide(geometry.pixel_size, 2)))
        for form in (self.beam_form, self.distance_form):
            form.fill(**geometry.arguments())
        self.attenuation_form.fill(attenuation=attenuation)
        self.spread_form.fill(**count or {})
        self._suggest_attenuation()
        self.refresh()

    def _suggest_attenuation(self) -> None:
        """No photon gets through a mask or grey values, so for counting noise the form offers a value that would do."""
        if self.noise.value == "Poisson" and self.attenuation_form.active() and not self.attenuation_form.values():
            self.attenuation_form.fill(attenuation=likely_attenuation(self.grid(), _peak(self.part.value)))

    def remember_scanner(self) -> None:
        """Keep the scanner and its X-rays on the part's layer, so that the other widget starts from them."""
        known, attenuation = self.part.value.metadata, self.attenuation_form.values().get("attenuation")
        known["scanner"] = self.geometry(), attenuation, self.spread_form.values()
        forms = self.material_form, self.tube_form, *self.noise_forms.values()
        controls = [self.xrays, self.noise, *(control for form in forms for control in form.controls.values())]
        known["xrays"] = {control.name: control.value for control in controls}
        known["pieces"] = [layer.name for layer in self.pieces()]

    def _recall_xrays(self) -> None:
        layer = self.part.value
        if layer is not self._recalled and layer is not None and "xrays" in layer.metadata:
            for name, value in layer.metadata["xrays"].items():
                getattr(self, name).value = value
            meshes = self._other_meshes(self.more_meshes)
            self.more_meshes.value = [mesh for name, mesh in meshes if name in layer.metadata["pieces"]]
        self._recalled = layer

    def adopt_xrays(self, study: Study) -> None:
        """Set the form to the tube, the material and the noise that a design was made for."""
        self.xrays.value = _TUBE if study.beam else _ONE_ENERGY
        if study.beam:
            self.tube_form.fill(**vars(study.beam))
            made_of = [part.truth.composition for part in study.parts if part.truth and part.truth.composition]
            if made_of and not made_of[0].others and not isinstance(self.part.value, Labels):
                self.material_form.fill(material=made_of[0].material.text, density=None)
        if study.knows_noise:
            self.noise.value = next((name for name, kind in _NOISES.items() if type(study.noise) is kind), "none")
        if study.noise:
            self.noise_forms[self.noise.value].fill(**asdict(study.noise))

    def part_call(self, layer: Layer) -> PartCall:
        """What gives the part in `layer` its material, or the layer if that needs nothing."""
        if is_scan(layer):
            return layer
        if self.has_tube():
            return layer if _has_materials(layer) else self._made_of(layer)
        attenuation = self.attenuation_form.values()
        if duck_layers.is_surface(layer):
            return Call(ted.voxelize, layer, **self.mesh_form.values(), **attenuation)
        return Call(ted.with_attenuation, layer, **attenuation) if attenuation else layer

    def _made_of(self, layer: Layer) -> Call[ted.Volume]:
        density = self.material_form.values()
        material = density.pop("material", "")
        if not material:
            raise ValueError("Material needs a value")
        if isinstance(layer, Labels) and "=" not in material:
            raise ValueError(f"Labels need a material for each number, as in 1={material}, 2=nylon.")
        if not duck_layers.is_surface(layer):
            return Call(ted.made_of, layer, material, **density)
        meshes, settings = self.pieces() if layer is self.part.value else [layer], self.mesh_form.values()
        whole = Call(ted.voxelize, meshes if len(meshes) > 1 else layer, **settings, attenuation=1)
        if len(meshes) == 1 or "," not in material:
            return Call(ted.made_of, whole, material, **density)
        names = [name.strip() for name in material.split(",")]
        if len(names) != len(meshes):
            raise ValueError(f"Name one material, or one for each of {', '.join(mesh.name for mesh in meshes)}.")
        pieces = []
        for mesh in meshes:
            unit = {"unit": settings["unit"]} if "unit" in settings and not mesh.metadata.get("stated_unit") else {}
            pieces.append(Call(ted.voxelize, mesh, **unit, attenuation=1, like=Named("whole", whole)))
        return Call(ted.made_of, pieces, names, **density)

    def tube_options(self) -> dict[str, Call[object]]:
        """The argument `beam`, if there is a tube."""
        return {"beam": Call(ted.Beam, **self.tube_form.values())} if self.has_tube() else {}

    def transmission_call(self) -> Call[Transmission]:
        """What tells how much of the tube's beam gets through."""
        scanned = self.part_call(self.part.value), self.geometry_call(), self.noise_call()
        return Call(ted.transmission, *scanned, **self.tube_options(), backend=self.backend.value)

    def duration(self, views: int) -> str:
        """A sentence on the time that so many views take, with a space before it, if the form says how long each is."""
        if not self.noise_forms[_EXPOSURE].active():
            return ""
        seconds = views * ted.Exposure(**self.noise_forms[_EXPOSURE].values()).time
        return f" The scan takes {exposure_time(seconds)}."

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
        """Also draw the scanner if it is to be shown, and ask for the transmission."""
        super().refresh()
        if self._ready:
            self._guarded(self._draw_scanner, quietly=True)
            self._guarded(self._ask_forecast, quietly=True)

    def _ask_forecast(self) -> None:
        call = None
        try:
            call = self.transmission_call() if self.has_tube() else None
        finally:  # a form with a mistake has no forecast
            self.forecast.ask(call)
        if self.job:
            self.forecast.give_way()

    def _layer_changed(self, event: Event) -> None:
        if event.type in _EDITS and self._alive() and self.has_tube() and event.sources[0] in self.pieces():
            self.forecast.ask(None)
            self._guarded(self._ask_forecast, quietly=True)

    def _draw_scanner(self) -> None:
        shown = self._scanner_layer in self.viewer.layers
        if not self.show_scanner.value or self.part.value is None or is_scan(self.part.value):
            if shown:
                layer, self._scanner_layer = self._scanner_layer, None
                self.viewer.layers.remove(layer)
                self.viewer.dims.ndisplay = 2
                self.viewer.reset_view()
            return
        data, settings, _ = scanner_layer_data(self.geometry(), self.grid(), self.origin(self.part.value))
        if self._scanner_layer is not None and shown:
            self._scanner_layer.data = data
            for name in ("edge_color", "edge_width", "scale", "translate"):
                setattr(self._scanner_layer, name, settings[name])
        else:
            self.viewer.dims.ndisplay = 3
            self._scanner_layer = self.viewer.add_vectors(data, **settings)
            self.viewer.scene.camera.set_view_direction((-0.45, 0.3, -0.85), (1, 0, 0))
            self.viewer.reset_view(reset_camera_angle=False, margin=0.4)
