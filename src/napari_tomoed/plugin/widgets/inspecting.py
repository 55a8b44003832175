"""The Inspect widget."""

from pathlib import Path

import numpy as np
from magicgui import widgets
from napari import Viewer
from napari.layers import Layer
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

import napari_tomoed as ted

from ...data import is_scan
from ...data.layers import is_surface
from ...design.results import Design
from ...geometry.grid import Floats
from ...inspection.results import Inspection
from ...io.findings import write_angles
from ...report.inspections import angles_line, flaw_table, pose_lines, table_caption
from ...report.pages import paragraphs, summary
from ..calls import Call
from ..saving import refuse_design_angles
from .panel import Deliver, Delivery, Panel, Run
from .scanning import PartCall, is_design, is_part

_ROWS_SHOWN = 6


def _is_result(layer: Layer) -> bool:
    return "inspection" in layer.metadata


def _is_nominal(layer: Layer) -> bool:
    """An inspected part is not offered: as the nominal one, it would hide its own flaws."""
    return (is_part(layer) or is_scan(layer)) and not _is_result(layer)


class FlawTable(QTableWidget):
    """Hidden while it has no rows."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Click a row to go to its flaw")
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.hide()

    def fill(self, heading: list[str], *rows: list[str]) -> None:
        """Replace all that it holds."""
        self.setRowCount(0)
        self.setRowCount(len(rows))
        self.setColumnCount(len(heading))
        self.setHorizontalHeaderLabels(heading)
        for number, row in enumerate(rows):
            for column, text in enumerate(row):
                self.setItem(number, column, QTableWidgetItem(text))
        top, side = self.horizontalHeader(), self.verticalHeader()
        assert top is not None
        assert side is not None
        side.hide()
        top.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        top.setStretchLastSection(True)
        self.setFixedHeight(top.sizeHint().height() + min(len(rows), _ROWS_SHOWN) * side.defaultSectionSize() + 4)
        self.setVisible(bool(rows))


class InspectPanel(Panel):
    """From a short scan and the nominal part to pass or fail."""

    part: widgets.ComboBox
    scan: widgets.ComboBox
    design: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Inspect")
        self.angles: Floats | None = None  # of the design, for the part as it was located
        self._inspected = ""  # the name of the result's scan
        self.add_layer_choice("part", "Nominal part", "A mesh, a volume, or the full scan of a good part", _is_nominal)
        if is_scan(self.part.value):  # more likely the one to inspect
            self.part.value = next(filter(is_part, reversed(self.part.choices)), self.part.choices[0])
        self.add_layer_choice("scan", "Scan", "Of the part to inspect; a few views will do", is_scan)
        self.form = self.add_form(ted.inspect, skip=("backend",))
        self.mesh_form = self.add_form(ted.voxelize, lambda: is_surface(self.part.value), ("attenuation",), True)
        self.backend_form = self.add_form(ted.locate)
        self.add_layer_choice(
            "design", "Design", "Locate then gives its angles for the part as it sits", is_design, optional=True
        )
        self.table = FlawTable()
        layout = self._body.native.layout()
        layout.insertWidget(layout.indexOf(self._chart), self.table)
        self.table.cellClicked.connect(self.go_to)
        self.table.currentCellChanged.connect(self.go_to)

        self.action(
            "locate", "Locate", "Find only how the part sits", self._locate, lambda: not is_scan(self.part.value)
        )
        self.action(
            "save",
            "Save angles…",
            "The design's angles for the located part, as CSV",
            lambda: self.ask("angles.csv", self.save_angles),
            lambda: self.angles is not None,
        )
        self.action(
            "report",
            "Report…",
            "One HTML file for a colleague",
            lambda: self.ask("inspection.html", self.save_report),
            lambda: isinstance(self.result, Inspection),
        )
        self.ready()

    def source(self) -> Layer | None:
        """The nominal part."""
        return self.part.value

    def hint(self) -> str:
        """What is missing for a run."""
        self.call()
        return ""

    def call(self) -> Call[Inspection]:
        """Of `inspect`."""
        return Call(ted.inspect, *self._inputs(), **self.form.values(), **self.backend_form.values())

    def _inputs(self) -> tuple[Layer, PartCall]:
        scan, part, settings = self.scan.value, self.part.value, self.mesh_form.values()
        if scan is None:
            raise ValueError("Open a scan first, or make one with Simulate projections.")
        if part is scan:
            raise ValueError("Choose the nominal part: a mesh, a volume, or the full scan of a good part.")
        return scan, Call(ted.voxelize, part, **settings) if settings else part

    def result_name(self, call: Call[object]) -> str:
        """The scan's name, since the form may have moved on to the next."""
        return str(self.scan.value and self.scan.value.name)

    def start(self, call: Call[object], deliver: Deliver | None = None) -> None:
        """The last part's outcome goes first, so that it is never taken for that of a run which fails."""
        if not self.job and call.function is not ted.save_report:
            self.result = self.angles = None
            self._outcome.value = ""
            self.table.fill([])
        super().start(call, deliver)

    def deliver(self, result: object, run: Run) -> Delivery[None]:
        """Show the outcome, and the clearest flaw's slice, with scans and earlier inspections hidden."""
        assert isinstance(result, Inspection)
        for other in self.viewer.layers:
            if is_scan(other) or _is_result(other) or other is run.source:
                other.visible = False
        self._inspected = run.name or ""
        yield from self.add_result(result, run, f"{run.name}, inspected")
        place = result.defects[0].position if result.defects else result.volume.grid.offset
        self.viewer.dims.set_point(range(-3, 0), self._origin + place)

    def describe(self, result: object) -> None:
        """The outcome and its cause, over the table of flaws."""
        assert isinstance(result, Inspection)
        caption = [table_caption(result)] if result.defects else []
        self._outcome.value = paragraphs(f"Scan: {self._inspected}") + summary(result) + paragraphs(*caption)
        self.table.fill(*flaw_table(result))
        self.draw(None)

    def go_to(self, row: int, *_: int) -> None:
        """Put the flaw of this row into the middle of the canvas."""
        if row < 0 or not isinstance(self.result, Inspection):
            return
        place = self._origin + self.result.defects[row].position
        self.viewer.dims.set_point(range(-3, 0), place)
        shown = np.array(self.viewer.dims.point)[list(self.viewer.dims.displayed)]
        self.viewer.scene.camera.center = tuple(shown)

    def _locate(self) -> None:
        design: Design | None = self.design.value and self.design.value.metadata["design"]

        def deliver(pose: object, run: Run) -> None:
            assert isinstance(pose, ted.Pose)
            self.result = pose
            self._outcome.value = paragraphs(f"Scan: {run.name}", *pose_lines(pose))
            if design:
                self._show_angles(design, pose)

        guess = {"guess": design.pose} if design and design.pose != ted.Pose() else {}
        self.start(Call(ted.locate, *self._inputs(), **guess, **self.backend_form.values()), deliver)

    def _show_angles(self, design: Design, pose: ted.Pose) -> None:
        try:
            self.angles = np.sort(design.angles_for(pose))
            self._outcome.value += paragraphs(angles_line(self.angles))
        except ValueError as error:
            self._outcome.value += paragraphs(f"There are no angles: {error}.")

    def save_angles(self, path: Path) -> None:
        """Write the angles for the located part to `path`, which a dialog has asked about."""
        assert self.angles is not None
        refuse_design_angles(path)
        write_angles(self.angles, path, overwrite=True)
        self.say(f"Saved {path.name}.")

    def save_report(self, path: Path) -> None:
        """Write the inspection as HTML, in the background."""
        self.start(Call(ted.save_report, path, self.result, title=self._inspected, overwrite=True), lambda *_: None)
