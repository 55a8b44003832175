"""The Import scan widget."""

from contextlib import suppress
from pathlib import Path

from magicgui import widgets
from magicgui.types import FileDialogMode
from napari import Viewer
from napari.layers import Image, Layer

import napari_tomoed as ted

from ...data import is_scan
from ...geometry import Geometry
from ..calls import Call
from .panel import Panel

_FILES = {
    "flats": (
        "Flat fields",
        "Images of the open beam, or its counts as a number; those in the folder are found by name",
    ),
    "darks": ("Dark fields", "Images with the beam off; those in the images' folder are found by name"),
    "angles": ("Angle list", "A text file of degrees; without one, the images are spread over the arc"),
    "geometry": ("Geometry file", "A scanner's file; without one, type the geometry below"),
}


class ImportPanel(Panel):
    """From any stack of images to a scan."""

    layer: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Import")
        self.add_layer_choice("layer", "Images in layer", "A stack that is already open", self._is_stack, optional=True)
        folder = widgets.FileEdit(
            name="images",
            label="Images",
            mode=FileDialogMode.EXISTING_DIRECTORY,
            tooltip="A folder of numbered images, or type the path of a stack or a scanner's file",
        )
        self.add(folder, when=lambda: self.layer.value is None)
        for name, (label, tooltip) in _FILES.items():
            self.add(widgets.FileEdit(name=name, label=label, tooltip=tooltip))

        def typed() -> bool:
            return not self._path("geometry")

        self.add_beam_choice(typed)
        distances = ("source_origin", "source_detector")
        self.beam_form = self.add_form(ted.ConeBeam, typed, skip=(*distances, "detector_shape"))
        self.distance_form = self.add_form(
            ted.ConeBeam, lambda: typed() and self.beam.value == "cone", (*self.beam_form.declared, "detector_shape")
        )
        self.spread_form = self.add_form(
            ted.scanner_for, lambda: typed() and not self._path("angles"), skip=("angle_count",)
        )
        self.form = self.add_form(ted.import_scan, advanced=True)
        self._scroll.setMinimumWidth(430)  # room for the buttons beside the paths
        self.ready()

    @staticmethod
    def _is_stack(layer: Layer) -> bool:
        return isinstance(layer, Image) and layer.ndim == 3 and not is_scan(layer)

    def _path(self, name: str) -> Path | None:
        text = getattr(self, name).line_edit.value.strip().strip('"')
        return Path(text) if text else None

    def hint(self) -> str:
        """What is missing for a run."""
        return "" if self.layer.value is not None or self._path("images") else "Choose a folder of images, or a layer."

    def call(self) -> Call[ted.Scan]:
        """Of `import_scan`."""
        problem = self.hint()
        if problem:
            raise ValueError(problem)
        images = self.layer.value if self.layer.value is not None else self._path("images")
        paths = {name: path for name in _FILES if (path := self._path(name))}
        given: dict[str, object] = {**paths}
        for name in paths.keys() & {"flats", "darks"}:
            if not paths[name].exists():
                with suppress(ValueError):
                    given[name] = float(str(paths[name]))
        if "geometry" not in paths:
            given.pop("angles", None)
            given["geometry"] = self._typed_geometry(images, paths.get("angles"))
        return Call(ted.import_scan, images, **given, **self.form.values())

    def _typed_geometry(self, images: Layer | Path, angle_list: Path | None) -> Call[Geometry]:
        from ...io.importing import open_images

        views, *detector = open_images(images, self.form.values().get("item")).stack.shape
        angles: object
        if angle_list:
            angles = Call(ted.read_angles, angle_list)
        else:
            angles = ted.scanner_for(ted.Grid((1, 1, 1)), views, **self.spread_form.values()).angles
        typed = self.distance_form.values() | self.beam_form.values()
        return Call(self.beam_kind(), **typed, detector_shape=tuple(detector), angles=angles)

    def result_name(self, call: Call[object]) -> str:
        """After the layer, file or folder of the images."""
        images: Layer | Path = call.arguments[0]
        return f"{images.name} scan"
