"""How our widgets are laid out: a scrolling form, a place for the outcome, a status line and buttons."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from magicgui import widgets
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy

from ..forms import Form
from .chart import Chart


def preferences() -> Any:
    from napari.settings import get_plugin_settings

    return get_plugin_settings("napari-tomoed").general


class Controls(widgets.Container):
    """Controls are attributes by their names, as in any magicgui container."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(labels=False)
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self._ready = False
        self._rules: list[tuple[Any, bool, Callable[[], bool]]] = []
        self._actions: list[tuple[Any, Callable[[], bool]]] = []
        self._chart = Chart(self.viewer)

        self._usual: Any = widgets.Container(name="usual")
        self._advanced: Any = widgets.Container(name="advanced")
        self._more = widgets.CheckBox(
            name="more", text="More options", tooltip="Show the settings that are seldom needed"
        )
        self._outcome = _text("outcome")
        self._body = widgets.Container(
            name="body", widgets=[self._usual, self._more, self._advanced, self._outcome], labels=False
        )
        self._buttons: Any = widgets.Container(name="buttons", layout="horizontal", labels=False)
        self._extras: Any = widgets.Container(name="extras", layout="horizontal", labels=False)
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

    def __getattr__(self, name: str) -> Any:
        for group in ("_usual", "_advanced", "_buttons", "_extras", "_body"):
            for control in self.__dict__.get(group, ()):
                if control.name == name:
                    return control
        return super().__getattr__(name)

    def add(self, control: Any, advanced: bool = False, when: Callable[[], bool] = lambda: True) -> Any:
        (self._advanced if advanced else self._usual).append(control)
        control.changed.connect(self.refresh)
        self._rules.append((control, advanced, when))
        return control

    def add_form(
        self, function: Any, when: Callable[[], bool] = lambda: True, skip: tuple[str, ...] = (), advanced: bool = False
    ) -> Form:
        form = Form(function, skip)
        form.active = when
        for name, control in form.controls.items():
            self.add(control, advanced or form.declared[name].option.advanced, partial(form.applies, name))
        form.fill(backend=preferences().backend)
        return form

    def add_beam_choice(self, when: Callable[[], bool], advanced: bool = False) -> None:
        tooltip = "A point source, or parallel rays"
        box = widgets.ComboBox(name="beam", label="Beam", choices=["cone", "parallel"], tooltip=tooltip)
        self.add(box, advanced, when)

    def add_layer_choice(
        self, name: str, label: str, tooltip: str, suits: Callable[[Any], bool], optional: bool = False, **placing: Any
    ) -> Any:
        def choices(_: Any) -> list[tuple[str, Any]]:
            found = [
                (layer.name, layer) for layer in self.viewer.layers if suits(layer) and "preview" not in layer.metadata
            ]
            return [("none", None), *found] if optional else found

        box = self.add(widgets.ComboBox(name=name, label=label, tooltip=tooltip, choices=choices), **placing)
        if not optional and box.choices:
            active = self.viewer.layers.selection.active
            box.value = active if active in box.choices else box.choices[-1]
        return box

    def action(
        self,
        name: str,
        text: str,
        tooltip: str,
        do: Callable[[], Any],
        when: Callable[[], bool] = lambda: True,
        row: Any = None,
    ) -> None:
        button = widgets.PushButton(name=name, text=text, tooltip=tooltip)
        button.clicked.connect(lambda: self._guarded(do))
        (self._extras if row is None else row).append(button)
        self._actions.append((button, when))

    def ready(self) -> None:
        self._ready = True
        self.refresh()

    def refresh(self) -> None:
        """Show only the controls that apply."""
        for control, _, when in self._rules:
            control.visible = bool(when())
        self._more.visible = any(advanced and when() for _, advanced, when in self._rules)
        self._advanced.visible = self._more.value

    def draw(self, result: Any) -> None:
        self._chart.present(result)
        QTimer.singleShot(50, self._scroll_to_outcome)  # once the layout has made room

    def say(self, message: str, error: bool = False) -> None:
        self._status.value = (
            f"<span style='color:#e5534b'>{escape(message)}</span>" if error else f"<span>{escape(message)}</span>"
        )

    def _guarded(self, do: Callable[[], Any], quietly: bool = False) -> None:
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


def _text(name: str) -> Any:
    label = widgets.Label(name=name)
    label.native.setWordWrap(True)
    label.native.setTextFormat(Qt.TextFormat.RichText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return label
