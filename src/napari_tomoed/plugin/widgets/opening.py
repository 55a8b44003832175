"""The Open with options widget."""

from contextlib import suppress
from pathlib import Path

from magicgui import widgets
from napari import Viewer

import napari_tomoed as ted

from ...io.formats import is_mesh
from ..calls import Call
from .panel import Panel


class OpenPanel(Panel):
    """For a file that holds several things, or that leaves something open."""

    path: widgets.FileEdit
    item: widgets.ComboBox

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Open")
        self._names: list[str] = []
        self.add(widgets.FileEdit(name="path", label="File", tooltip="A scan, volume or mesh; a folder can be typed"))
        tooltip = "Which of the file's series, entries or bodies to open"
        choice = widgets.ComboBox(name="item", label="Item", tooltip=tooltip, choices=lambda _: self._names)
        self.add(choice, when=lambda: len(self._names) > 1)
        self.form = self.add_form(ted.read, lambda: not is_mesh(self._path()), skip=("item",), advanced=True)
        self.path.changed.connect(self._list_items)
        self.ready()

    def _path(self) -> Path:
        return Path(self.path.line_edit.value.strip().strip('"')).expanduser()

    def _list_items(self) -> None:
        self._names = []
        with suppress(ValueError):  # a path that is half typed; a run names the cause
            self._names = [] if self.hint() else ted.contents(self._path())
        self.item.reset_choices()
        self.refresh()

    def hint(self) -> str:
        """What is missing for a run."""
        return "" if self._path().name else "Choose a file."

    def call(self) -> Call[object]:
        """Of `read`, or for a mesh of `read_mesh`."""
        if self.hint():
            raise ValueError(self.hint())
        item = {"item": self.item.value} if len(self._names) > 1 else {}
        return Call(ted.read_mesh if is_mesh(self._path()) else ted.read, self._path(), **item, **self.form.values())

    def result_name(self, call: Call[object]) -> str:
        """After the item, or else the file."""
        return str(call.options.get("item", self._path().stem))
