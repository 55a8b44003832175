"""The Prepare scan widget."""

from collections.abc import Callable

from magicgui import widgets
from napari import Viewer
from napari.layers import Layer

import napari_tomoed as ted

from ...data import is_scan
from ..calls import Call
from ..jobs import Done, Outcome
from .controls import sentence
from .material import offer_materials
from .panel import Delivery, Panel, Run

_ALONE, _TUBE, _OTHER = "this scan", "a known tube", "another scan"


class PreparePanel(Panel):
    """From a scan to one that is cleaned, centred, cropped and binned."""

    scan: widgets.ComboBox
    centre: widgets.LineEdit
    hardening: widgets.CheckBox
    curve_from: widgets.ComboBox
    curve_of: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Prepare")
        self.add_layer_choice("scan", "Scan", "Projections with their geometry", is_scan)
        self.form = self.add_form(ted.prepare)
        self._add_curve_controls()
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

    def _add_curve_controls(self) -> None:
        def takes(origin: str) -> bool:
            return self.hardening.value and self.curve_from.value == origin

        tooltip = "A measured scan is fitted by itself, and a simulated one knows its curve"
        box = widgets.ComboBox(name="curve_from", label="Curve from", choices=[_ALONE, _TUBE, _OTHER], tooltip=tooltip)
        self.add(box, when=lambda: self.hardening.value)
        self.material_form = self.add_form(ted.made_of, lambda: takes(_TUBE))
        offer_materials(self.material_form.controls["material"])
        self.material_form.controls["material"].tooltip = "The part's one material: a name, an element or a formula"
        self.tube_form = self.add_form(ted.Beam, lambda: takes(_TUBE))
        for name, example in {"kv": "180", "filters": "Cu 1", "scintillator": "CsI 0.6"}.items():
            self.tube_form.controls[name].native.setPlaceholderText(f"such as {example}")  # no guess for a real tube
        self.add_layer_choice(
            "curve_of",
            "Curve of",
            "A prepared scan of the same material in the same beam",
            lambda layer: is_scan(layer) and bool(layer.metadata.get("hardening") and layer.metadata.get("linear")),
            when=lambda: takes(_OTHER),
        )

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
        notes = [f"the axis is now at {known['geometry'].describe_axis()}", *found]
        return " ".join(map(sentence, notes))

    def call(self) -> Call[ted.Scan]:
        """Of `prepare`."""
        self.hint()
        return Call(ted.prepare, self.scan.value, **self.form.values() | self._curve_options())

    def _curve_options(self) -> dict[str, object]:
        if not self.hardening.value or self.curve_from.value == _ALONE:
            return {}
        if self.curve_from.value == _OTHER:
            if self.curve_of.value is None:
                raise ValueError("No scan has a curve yet: correct the beam hardening of one first.")
            return {"hardening": self.curve_of.value}
        typed = self.material_form.values()
        if "material" not in typed:
            raise ValueError("Material needs a value")
        material = Call(ted.material, typed.pop("material"), **typed)
        return {"beam": Call(ted.Beam, **self.tube_form.values()), "material": material}

    def status_after(self, outcome: Outcome[object, object], run: Run) -> tuple[str, bool]:
        """Also what was found about beam hardening, or why nothing was done."""
        match outcome:
            case Done(ted.Scan() as scan) if "hardening" in run.call.options:
                note = [note for note in scan.notes if note.startswith("beam hardening")][-1]
                return f"Done. {sentence(note)}", not scan.linear
        return super().status_after(outcome, run)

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
