"""How our widgets are laid out: a scrolling form, a place for the outcome, a status line and buttons."""

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Protocol

from magicgui import widgets
from magicgui.widgets.bases import BaseValueWidget, Widget
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QFileDialog, QFrame, QLabel, QScrollArea, QSizePolicy

from ...geometry import ConeBeam, Geometry, ParallelBeam
from ...parameters.choices import BackendName
from ..forms import Form
from ..layers import unwrapped
from .chart import Chart

type Condition = Callable[[], bool]
WARNING = "#e5534b"


class Preferences(Protocol):
    """The settings that `napari.yaml` declares."""

    backend: BackendName
    live_previews: bool


def preferences() -> Preferences:
    """What the user has chosen in napari's preferences."""
    from napari.settings import get_plugin_settings

    return get_plugin_settings("napari-tomoed").general


class Controls(widgets.Container):
    """Controls are attributes by their names, as in any magicgui container."""

    beam: widgets.ComboBox

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(labels=False)
        self.viewer = unwrapped(viewer)
        self._ready = False
        self._rules: list[tuple[Widget, bool, Condition]] = []
        self._actions: list[tuple[widgets.PushButton, Condition]] = []
        self._chart = Chart(self.viewer)

        self._usual: widgets.Container[Widget] = widgets.Container(name="usual")
        self._advanced: widgets.Container[Widget] = widgets.Container(name="advanced")
        self._more = widgets.CheckBox(
            name="more", text="More options", tooltip="Show the settings that are seldom needed"
        )
        self._outcome = _text("outcome")
        self._body = widgets.Container(
            name="body", widgets=[self._usual, self._more, self._advanced, self._outcome], labels=False
        )
        self._buttons: widgets.Container[Widget] = widgets.Container(name="buttons", layout="horizontal", labels=False)
        self._extras: widgets.Container[Widget] = widgets.Container(name="extras", layout="horizontal", labels=False)
        self._bar = widgets.ProgressBar(name="progress", max=1000, tooltip="Progress")
        self._status = _text("status")
        self.extend([self._body, self._status, self._bar, self._buttons, self._extras])
        for part in (self._usual, self._advanced, self._body, self._buttons, self._extras):
            part.margins = (0, 0, 0, 0)
        self._body.native.layout().addWidget(self._chart)
        self._body.native.layout().addStretch()
        self._scroll = QScrollArea()
        self._scroll.setWidgetResizable(True)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setWidget(self._body.native)
        self._scroll.setMinimumWidth(370)
        self.native.layout().insertWidget(0, self._scroll, 1)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._bar.hide()
        self._more.changed.connect(self.refresh)

    def __getattr__(self, name: str) -> Widget:
        for group in ("_usual", "_advanced", "_buttons", "_extras", "_body"):
            for control in self.__dict__.get(group, ()):
                if control.name == name:
                    return control
        return super().__getattr__(name)

    def add[Control: BaseValueWidget](
        self, control: Control, advanced: bool = False, when: Condition = lambda: True
    ) -> Control:
        """Append a control that shows `when` it applies. An `advanced` one lies under More options."""
        (self._advanced if advanced else self._usual).append(control)
        control.changed.connect(self.refresh)
        self._rules.append((control, advanced, when))
        return control

    def add_form(
        self,
        function: Callable[..., object],
        when: Condition = lambda: True,
        skip: tuple[str, ...] = (),
        advanced: bool = False,
    ) -> Form:
        """Append a control for each parameter that `function` declares, but for those to `skip`."""
        form = Form(function, skip)
        form.active = when
        for name, control in form.controls.items():
            self.add(control, advanced or form.declared[name].option.advanced, partial(form.applies, name))
        form.fill(backend=preferences().backend)
        return form

    def add_beam_choice(self, when: Condition, advanced: bool = False) -> None:
        """Append the control `beam`."""
        tooltip = "A point source, or parallel rays"
        box = widgets.ComboBox(name="beam", label="Beam shape", choices=["cone", "parallel"], tooltip=tooltip)
        self.add(box, advanced, when)

    def beam_kind(self) -> type[Geometry]:
        """The class of geometry that `beam` stands on."""
        return ConeBeam if self.beam.value == "cone" else ParallelBeam

    def add_layer_choice(
        self,
        name: str,
        label: str,
        tooltip: str,
        suits: Callable[[Layer], bool],
        optional: bool = False,
        advanced: bool = False,
        when: Condition = lambda: True,
    ) -> widgets.ComboBox:
        """Append a choice among the layers that `suits` accepts. One that is `optional` starts at none."""

        def choices(_: Widget) -> list[tuple[str, Layer | None]]:
            found = self.layers_for(suits)
            return [("none", None), *found] if optional else found

        box = self.add(widgets.ComboBox(name=name, label=label, tooltip=tooltip, choices=choices), advanced, when)
        if not optional and box.choices:
            active = self.viewer.layers.selection.active
            box.value = active if active in box.choices else box.choices[-1]
        return box

    def layers_for(self, suits: Callable[[Layer], bool]) -> list[tuple[str, Layer]]:
        """The layers that a choice may offer, with their names. A running job's preview is never among them."""
        return [(layer.name, layer) for layer in self.viewer.layers if suits(layer) and "preview" not in layer.metadata]

    def action(
        self,
        name: str,
        text: str,
        tooltip: str,
        do: Callable[[], object],
        when: Condition = lambda: True,
        row: "widgets.Container[Widget] | None" = None,
    ) -> None:
        """Append a button, by default to the lower row. Bad input to `do` is reported in the status line."""
        button = widgets.PushButton(name=name, text=text, tooltip=tooltip)
        button.clicked.connect(lambda: self._guarded(do))
        (self._extras if row is None else row).append(button)
        self._actions.append((button, when))

    def ready(self) -> None:
        """End the set-up: every control exists now."""
        self._ready = True
        self.refresh()

    def refresh(self) -> None:
        """Show only the controls that apply."""
        for control, _, when in self._rules:
            control.visible = bool(when())
        self._more.visible = any(advanced and when() for _, advanced, when in self._rules)
        self._advanced.visible = self._more.value
        labels = self._usual.native.findChildren(QLabel)  # magicgui measures them without napari's larger font
        widest = max((label.sizeHint().width() for label in labels), default=0)
        for label in labels:
            label.setMinimumWidth(widest)

    def draw(self, result: object) -> None:
        """Show the curves of `result` below the form, or none for None."""
        self._chart.present(result)
        for delay in (50, 300):  # ms; once the layout has made room, and again for text that came after
            QTimer.singleShot(delay, self._scroll_to_outcome)

    def say(self, message: str, error: bool = False) -> None:
        """Put plain text into the status line."""
        style = f" style='color:{WARNING}'" if error else ""
        self._status.value = f"<span{style}>{escape(message)}</span>"

    def ask(self, suggestion: str, save: Callable[[Path], None]) -> None:
        """Let the user name a file, and `save` it."""
        path, _ = QFileDialog.getSaveFileName(self.native, "Save", suggestion, f"*{Path(suggestion).suffix}")
        if path:
            save(Path(path))

    def _guarded(self, do: Callable[[], object], quietly: bool = False) -> None:
        try:
            do()
        except (ValueError, OSError) as error:
            self.say(str(error), error=not quietly)

    def _alive(self) -> bool:
        try:
            return self.native.isWidgetType()
        except RuntimeError:  # Qt has deleted the widget
            return False

    def _scroll_to_outcome(self) -> None:
        if self._alive():
            self._scroll.ensureWidgetVisible(self._chart if self._chart.isVisible() else self._outcome.native)


def sentence(note: str) -> str:
    """A note with a capital and a full stop."""
    return f"{note[0].upper()}{note[1:]}."


def _text(name: str) -> widgets.Label:
    label = widgets.Label(name=name)
    label.native.setWordWrap(True)
    label.native.setTextFormat(Qt.TextFormat.RichText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return label
