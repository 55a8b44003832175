"""The Prepare scan widget."""

from collections.abc import Callable

from magicgui import widgets
from napari import Viewer
from napari.layers import Layer

import napari_tomoed as ted

from ...data import is_scan
from ..calls import Call
from .panel import Delivery, Panel, Run


class PreparePanel(Panel):
    """From a scan to one that is cleaned, centred, cropped and binned."""

    scan: widgets.ComboBox
    centre: widgets.LineEdit

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Prepare")
        self.add_layer_choice("scan", "Scan", "Projections with their geometry", is_scan)
        self.form = self.add_form(ted.prepare)
        self._settled: Layer | None = None  # the layer whose geometry the user has just decided
        self.scan.changed.connect(self._another_scan)
        self.action(
            "sweep",
            "Sweep the axis",
            "The central slice for several axis columns, to judge by eye",
            lambda: self._look(ted.sweep_centre),
        )
        self.action("quick_look", "Preview", "A binned FDK, in seconds", lambda: self._look(ted.preview))
        self.ready()

    def source(self) -> Layer | None:
        """The scan."""
        return self.scan.value

    def hint(self) -> str:
        """Where the axis is, and what its check found."""
        if self.scan.value is None:
            raise ValueError("Open a scan first, or use Import scan.")
        known = self.scan.value.metadata
        if known.get("correction"):
            found = ["it has yet to be checked against the images"]
        else:
            found = known["checked"].notes if known.get("checked") else []
        sentences = [f"the axis is now at {known['geometry'].describe_axis()}", *found]
        return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)

    def call(self) -> Call[ted.Scan]:
        """Of `prepare`."""
        self.hint()
        return Call(ted.prepare, self.scan.value, **self.form.values())

    def _look(self, function: Callable[..., object]) -> None:
        self.hint()
        self.start(Call(function, self.scan.value))

    def result_name(self, call: Call[object]) -> str | None:
        """A prepared scan is named after the original."""
        return f"{self.scan.value.name}, prepared" if call.function is ted.prepare else super().result_name(call)

    def deliver(self, result: object, run: Run) -> Delivery[None]:
        """Show the result in place of the scan. A prepared scan becomes the one to work on."""
        (layer,) = yield from self.add_result(result, run)
        if run.source is not None:
            run.source.visible = False
        self.viewer.dims.set_point(range(-layer.ndim, 0), layer.extent.world.mean(axis=0))
        if run.call.function is ted.prepare:
            self.reset_choices()
            self.scan.value = layer
            self.form.fill(**{name: one.default for name, one in self.form.declared.items()})  # they are applied now
            if run.call.options.keys() & {"centre", "flip"}:  # the next run must not check what was just decided
                self.form.fill(centre="keep")
                self._settled = layer

    def _another_scan(self) -> None:
        """A keep that we filled in would undo the check of another scan."""
        if self._settled not in (None, self.scan.value):
            self._settled = None
            if self.centre.value == "keep":
                self.form.fill(centre="auto")
