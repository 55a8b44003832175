"""The Design angles widget."""

from importlib import import_module
from pathlib import Path
from typing import Any

from magicgui import widgets
from napari.layers import Labels
from qtpy.QtWidgets import QFileDialog

import napari_tomoed as ted

from ...data import is_scan
from ...data.layers import is_surface
from ...io.writing import unused_name
from ...parameters import checks
from ...progress import Steps, keeping, stages
from ..calls import Call, Stored
from . import costs
from .panel import Delivery
from .scanning import ScanningPanel, is_part


class DesignPanel(ScanningPanel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "Design")
        self.evidence: dict[str, Any] = {}  # the design and what was found about it, for the report
        self.add_layer_choice(
            "part", "Part", "A volume, a mesh, or a full scan", lambda layer: is_part(layer) or is_scan(layer)
        )
        self.form = self.add_form(ted.design_angles)
        self.add_scanning_controls()
        self.add_layer_choice(
            "region",
            "Region",
            "Only the error inside these labels counts",
            lambda layer: isinstance(layer, Labels),
            True,
            advanced=True,
        )
        self.others = self.add(
            widgets.Select(name="more_parts", label="More parts", tooltip="Train on these too", choices=self._parts),
            True,
        )
        self.others.max_height = 60
        self.add_layer_choice(
            "unseen", "Unseen part", "For the verdict: a part that is not trained on", is_part, True, advanced=True
        )
        self.target_form = self.add_form(ted.views_needed)

        def designed() -> bool:
            return bool(self.evidence)

        self.action(
            "verdict", "Verdict", "Test the design against its rivals, misalignment and a pore", self._verdict, designed
        )
        self.action("curve", "Error against K", "How many views are needed?", self._curve)
        self.action(
            "save",
            "Save…",
            "The design as JSON, and its angles as CSV",
            lambda: self._ask("design.json", self.save_design),
            designed,
        )
        self.action(
            "report",
            "Report…",
            "One HTML file for a colleague",
            lambda: self._ask("report.html", self.save_report),
            designed,
        )
        self.ready()

    def _parts(self, _: Any) -> list[tuple[str, Any]]:
        return [
            (layer.name, layer) for layer in self.viewer.layers if is_part(layer) and "preview" not in layer.metadata
        ]

    def hint(self) -> str:
        grid, layer = self.grid(), self.part.value
        _, *detector = layer.metadata["geometry"].shape if is_scan(layer) else self.geometry().shape
        views = checks.whole("views", self.form.values().get("views", 10))
        return costs.estimate(self.method.value, grid, (views, *detector), self.backend.value)

    def call(self) -> Call:
        self.grid()
        layer, options = self.part.value, self.form.values()
        if is_scan(layer):
            first = (Stored(layer, "part"), layer) if layer.metadata.get("part") else layer
            geometry = None
        else:
            first, geometry = self.part_call(layer), self.geometry_call()
            self.remember_scanner()
        parts = [first, *(self.part_call(other) for other in self.others.value if other is not layer)]
        region = {} if self.region.value is None else {"region": self.region.value}
        return Call("design_angles", parts, geometry, noise=self.noise_call(), **options, **region)

    def start(self, call: Call, steps: Steps[Any] | None = None, deliver: Any = None) -> None:
        super().start(call, self._design_and_compare(call) if call.name == "design_angles" else steps, deliver)

    @staticmethod
    def _design_and_compare(call: Call) -> Steps[Any]:
        import_module("pandas")  # the first Vectors layer would, and stall the window
        stage = stages(design=3, compare=1)
        design = yield from stage["design"].run(call.steps())
        comparing = Call("compare", design, call.arguments[0][0], call.options["noise"], backend=design.recipe.backend)
        return (yield from keeping(design, stage["compare"].run(comparing.steps())))

    def deliver(self, result: Any, call: Call) -> Delivery:
        """A comparison, or after Cancel the best design so far."""
        design = getattr(result, "design", result)
        self.evidence = {"design": design} | ({} if design is result else {"comparison": result})
        self._designed_by = call
        if design is not result and is_surface(self.part.value):  # a mesh shows nothing in a slice
            yield from self.add_result(result.truth, call, "voxelised part")
        yield from self.add_result(result, call)
        if self.viewer.dims.ndim > 2:
            self.viewer.dims.set_point(-3, self._origin[0] + design.grid.offset[0])
        if design is not result:
            self._outcome.value += f"<p>Angles: {', '.join(f'{angle:g}°' for angle in sorted(design.angles))}</p>"

    def _verdict(self) -> None:
        made = self._designed_by
        options: dict[str, Any] = {
            name: made.options[name] for name in ("noise", "region", "backend") if name in made.options
        }
        if self.unseen.value is not None:
            options["unseen"] = [self.part_call(self.unseen.value)]
        self.start(Call("verdict", self.evidence["design"], made.arguments[0], **options), deliver=self._add_evidence)

    def _curve(self) -> None:
        call = self.call()
        views = call.options.pop("views", 10)
        limit = len((self.part.value.metadata["geometry"] if is_scan(self.part.value) else self.geometry()).angles)
        counts = sorted({min(limit, max(1, round(views * factor))) for factor in (0.5, 1, 2, 3)})
        self.start(
            Call("views_needed", *call.arguments, counts, **call.options, **self.target_form.values()),
            deliver=self._add_evidence,
        )

    def _add_evidence(self, result: Any, call: Call) -> None:
        self.result = result
        if self.evidence:
            self.evidence[call.name] = result
        self.describe(result)

    def _ask(self, suggestion: str, save: Any) -> None:
        if path := QFileDialog.getSaveFileName(self.native, "Save", suggestion, f"*{Path(suggestion).suffix}")[0]:
            save(Path(path))

    def save_design(self, path: Path) -> None:
        """The dialog has asked about `path`, but not about the CSV beside it."""
        ted.write(self.evidence["design"], path, overwrite=True)
        if path.suffix.lower() == ".json":
            table = ted.write(self.evidence["design"], unused_name(path.with_suffix(".csv")))
            self.say(f"Saved {path.name} and {table.name}.")

    def save_report(self, path: Path) -> None:
        self.start(Call("save_report", path, *self.evidence.values(), overwrite=True), deliver=lambda *_: None)
