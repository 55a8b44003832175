"""The Design angles widget."""

from pathlib import Path

from magicgui import widgets
from napari import Viewer
from napari.layers import Labels, Layer

import napari_tomoed as ted

from ...data import is_scan
from ...data.layers import is_surface
from ...design.evidence.results import Comparison
from ...design.fixture import room_for
from ...design.results import Design
from ...parameters import checks
from ...progress import Improving, keeping, stages
from .. import saving
from ..calls import Call, Stored
from . import costs
from .panel import Delivery, Run
from .scanning import ScanningPanel, is_part

_FLAWS = "find flaws"


class DesignPanel(ScanningPanel):
    """From a part to the best angles for it, and the evidence for them."""

    goal: widgets.ComboBox
    method: widgets.ComboBox
    mounting: widgets.ComboBox
    region: widgets.ComboBox
    unseen: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Design")
        self.evidence: dict[type, object] = {}  # the design and the latest finding of each kind, for the report
        self.add_layer_choice(
            "part", "Part", "A volume, a mesh, or a full scan", lambda layer: is_part(layer) or is_scan(layer)
        )
        tooltip = "The best reconstruction, or the most flaws found by an inspection"
        self.add(widgets.ComboBox(name="goal", label="Goal", choices=["least error", _FLAWS], tooltip=tooltip))
        self.flaw_form = self.add_form(ted.Defects, lambda: self.goal.value == _FLAWS)
        self.form = self.add_form(ted.design_angles)
        self.add_scanning_controls()
        self.mounting.changed.connect(lambda: self._guarded(self._refit_scanner, quietly=True))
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
        self.target_form = self.add_form(ted.views_needed, lambda: self.goal.value != _FLAWS)
        self.turntable_form = self.add_form(ted.Turntable)

        def designed() -> bool:
            return bool(self.evidence)

        self.action(
            "verdict", "Verdict", "Test the design against its rivals, misalignment and pores", self._verdict, designed
        )
        self.action("curve", "Views needed", "The error, or the flaws found, against the number of views", self._curve)
        self.action(
            "save",
            "Save…",
            "The design as JSON, and its angles as CSV",
            lambda: self.ask("design.json", self.save_design),
            designed,
        )
        self.action(
            "report",
            "Report…",
            "One HTML file for a colleague",
            lambda: self.ask("report.html", self.save_report),
            designed,
        )
        self.ready()

    def _parts(self, _: widgets.Widget) -> list[tuple[str, Layer]]:
        return self.layers_for(is_part)

    def parts(self) -> list[Layer]:
        """Also the other parts to train on, and the unseen one."""
        return [self.part.value, *self.others.value, *([] if self.unseen.value is None else [self.unseen.value])]

    def room(self) -> ted.Grid:
        """For the best mounting, the part on any of its sides."""
        return room_for(self.grid()) if self.mounting.value == "best" else self.grid()

    def _refit_scanner(self) -> None:
        """Unless the user has set it."""
        fitted = [ted.scanner_for(grid, angles=self.angles()) for grid in (self.grid(), room_for(self.grid()))]
        if self.geometry() in fitted:
            for form in (self.beam_form, self.distance_form):
                form.fill(**ted.scanner_for(self.room()).arguments())

    def hint(self) -> str:
        """The time and memory of a run."""
        grid, layer = self.grid(), self.part.value
        _, *detector = layer.metadata["geometry"].shape if is_scan(layer) else self.geometry().shape
        views = checks.whole("views", self.form.values().get("views", 10))
        estimate = costs.estimate(self.method.value, grid, (views, *detector), self.backend.value)
        longer = " Choosing the mounting takes up to three times as long." * (self.mounting.value == "best")
        return estimate + longer + self.duration(views)

    def call(self) -> Call[Design]:
        """Of `design_angles`."""
        self.grid()
        layer, options = self.part.value, self.form.values()
        if is_scan(layer):
            first = (Stored(layer, "part"), layer) if layer.metadata.get("part") else layer
            geometry = None
        else:
            first, geometry = self.part_call(layer), self.geometry_call()
            self.remember_scanner()
        parts = [first, *(self.part_call(other) for other in self.others.value if other is not layer)]
        if self.flaw_form.active():
            options["goal"] = Call(ted.Defects, **self.flaw_form.values())
        region = {} if self.region.value is None else {"region": self.region.value}
        return Call(
            ted.design_angles, parts, geometry, noise=self.noise_call(), **self.tube_options(), **options, **region
        )

    def steps(self, call: Call[object]) -> Improving[object, object]:
        """A design is compared with equidistant views in the same job, and so on the same snapshot."""
        return _design_and_compare(call) if call.function is ted.design_angles else call.steps()

    def deliver(self, result: object, run: Run) -> Delivery[None]:
        """Show a comparison, or after Cancel the best design so far."""
        comparison = result if isinstance(result, Comparison) else None
        design = comparison.design if comparison else result
        assert isinstance(design, Design)
        self.evidence = {Design: design, type(result): result}
        if comparison and is_surface(run.source):  # a mesh shows nothing in a slice
            yield from self.add_result(comparison.truth, run, "voxelised part")
        yield from self.add_result(result, run)
        if self.viewer.dims.ndim > 2:
            self.viewer.dims.set_point(-3, self._origin[0] + design.grid.offset[0])
        if comparison:
            self._outcome.value += f"<p>Angles: {', '.join(f'{angle:g}°' for angle in sorted(design.angles))}</p>"

    def _verdict(self) -> None:
        design = self.evidence[Design]
        assert isinstance(design, Design)
        options: dict[str, object] = {"backend": design.recipe.backend}
        if self.unseen.value is not None:
            options |= {"unseen": [self.part_call(self.unseen.value)], "noise": design.study.noise}
        self.start(Call(ted.verdict, design, **options), self._add_evidence)

    def _curve(self) -> None:
        call, layer = self.call(), self.part.value
        views = checks.number("views", call.options.pop("views", 10))
        limit = len((layer.metadata["geometry"] if is_scan(layer) else self.geometry()).angles)
        counts = sorted({min(limit, max(1, round(views * factor))) for factor in (0.5, 1, 2, 3)})
        options = call.options | self.target_form.values()
        self.start(Call(ted.views_needed, *call.arguments, counts, **options), self._add_evidence)

    def _add_evidence(self, result: object, run: Run) -> None:
        self.result = result
        if self.evidence:
            self.evidence[type(result)] = result
        self.describe(result)

    def save_design(self, path: Path) -> None:
        """Write the design as JSON with its angles beside it, or only the angles if `path` is a CSV."""
        design = self.evidence[Design]
        assert isinstance(design, Design)
        files = saving.save_design(design.on(ted.Turntable(**self.turntable_form.values())), path, add_angles=True)
        self.say(f"Saved {' and '.join(file.name for file in files)}.")

    def save_report(self, path: Path) -> None:
        """Write the design and all that was found about it as HTML, in the background."""
        self.start(Call(ted.save_report, path, *self.evidence.values(), overwrite=True), deliver=lambda *_: None)


def _design_and_compare(call: Call[object]) -> Improving[object, Comparison]:
    import pandas  # noqa: F401  # the first Vectors layer would import it, and stall the window

    stage = stages(design=3, compare=1)
    design = yield from stage["design"].run(call.steps())
    assert isinstance(design, Design)
    comparing = ted.compare.steps(design, backend=design.recipe.backend)
    return (yield from keeping(design, stage["compare"].run(comparing)))
