"""What all our widgets share: a scrolling form, buttons that start jobs, and a place for their outcome."""

import weakref
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication, QFrame, QScrollArea, QSizePolicy

from .. import duck_layers
from ..progress import Progress, Steps
from . import layers
from .calls import Call
from .chart import Chart
from .forms import Form
from .jobs import Job


def preferences() -> Any:
    from napari.settings import get_plugin_settings

    return get_plugin_settings("napari-tomoed").general


class Panel(widgets.Container):
    """A subclass adds its controls, says which `call` they describe, and ends its set-up with `ready`.

    Controls are attributes by their names, as in any magicgui container.
    """

    def __init__(self, viewer: Any, verb: str) -> None:
        super().__init__(labels=False)
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.job: Job | None = None
        self._ready = False
        self.result: Any = None
        self._rules: list[tuple[Any, bool, Callable[[], bool]]] = []
        self._actions: list[tuple[Any, Callable[[], bool]]] = []
        self._preview: Any = None
        self._chart = Chart(self.viewer)
        self._origin = np.zeros(3)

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

        self.action("run", verb, f"{verb}, in the background", lambda: self.start(self.call()), row=self._buttons)
        self._cancel = widgets.PushButton(name="cancel", text="Cancel", tooltip="Stop the job", enabled=False)
        self._cancel.clicked.connect(self._stop)
        self._buttons.append(self._cancel)
        self.action(
            "copy",
            "Copy as Python",
            "Copy code for napari's console that gives the same result",
            self._copy,
            row=self._buttons,
        )
        self._more.changed.connect(self.refresh)
        self.native.destroyed.connect(partial(_abandon, weakref.ref(self)))
        self.native_parent_changed.connect(lambda parent: None if parent else self._stop())

    def __getattr__(self, name: str) -> Any:
        for group in ("_usual", "_advanced", "_buttons", "_extras", "_body"):
            for control in self.__dict__.get(group, ()):
                if control.name == name:
                    return control
        return super().__getattr__(name)

    # Building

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
        layers.annotate(self.viewer)
        self._ready = True
        self.refresh()

    # For subclasses to fill in

    def call(self) -> Call:
        raise NotImplementedError

    def source(self) -> Any:
        """The layer that results are placed over."""
        return None

    def hint(self) -> str:
        """What to expect of a run, or what is missing for one."""
        return ""

    def deliver(self, result: Any, call: Call) -> None:
        self.add_result(result, call)

    # Running

    def refresh(self) -> None:
        if not self._ready:
            return
        for control, _, when in self._rules:
            control.visible = bool(when())
        self._more.visible = any(advanced and when() for _, advanced, when in self._rules)
        self._advanced.visible = self._more.value
        for button, when in self._actions:
            button.enabled = bool(when()) and (not self.job or button.name == "copy")
        self._cancel.enabled = bool(self.job)
        if not self.job:
            self._guarded(lambda: self.say(self.hint()), quietly=True)

    def start(
        self, call: Call, steps: Steps[Any] | None = None, deliver: Callable[[Any, Call], None] | None = None
    ) -> None:
        if self.job:
            return
        if (source := self.source()) is not None:
            if not all(unit.is_compatible_with("mm") for unit in source.units):
                source.units = "mm"  # one layer in pixels would switch units off for all
            self._origin = duck_layers.origin(source)
        ended = partial(self._ended, call, deliver or self.deliver)
        self.job = Job(steps or call.steps(), self._report, ended, preferences().live_previews)
        self._bar.value, self._bar.visible = 0, True
        self.refresh()
        self.say("Starting…")

    def add_result(self, result: Any, call: Call, name: str | None = None) -> list[Any]:
        self.result, name = result, "binned FDK" if call.name == "preview" else name
        added = layers.show(result, self.viewer, name, origin=self._origin, made_by=call.script())
        layers.frame(self.viewer, [*added, self.source()] if hasattr(result, "design") and self.source() else added)
        self.describe(result)
        return added

    def describe(self, result: Any) -> None:
        """Its summary, and its curves if it has any."""
        from ..report.pages import summary

        self._outcome.value = summary(result)
        has_curves = any(
            getattr(result, name, None) is not None for name in ("history", "spectrum", "alphas", "losses", "table")
        )
        self.draw(result if has_curves else None)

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

    def _copy(self) -> None:
        clipboard: Any = QApplication.clipboard()
        clipboard.setText(f"{self.call().script()}ted.show(result, viewer)\n")
        self.say("Copied. Paste it into napari's console.")

    def _stop(self) -> None:
        if self.job:
            self.job.cancel()

    def _alive(self) -> bool:
        try:
            return self.native.isWidgetType()
        except RuntimeError:  # Qt has deleted the widget
            return False

    def _scroll_to_outcome(self) -> None:
        if self._alive():
            self._scroll.ensureWidgetVisible(self._chart if self._chart.isVisible() else self._outcome.native)

    def _report(self, progress: Progress) -> None:
        if not self._alive():
            return
        self._bar.value = max(self._bar.value, min(1000, round(1000 * progress.fraction)))
        self.say(progress.stage)
        if progress.best:
            self.draw(progress.best)
        elif progress.preview:
            ((data, settings, _),) = layers.as_layer_data(progress.preview(), "preview", self._origin)
            if self._preview in self.viewer.layers and self._preview.data.shape == data.shape:
                self._preview.data, self._preview.contrast_limits = data, settings["contrast_limits"]
            elif self._preview is None:  # one that the user deleted stays away
                self._preview = self.viewer.add_image(data, **settings | {"metadata": {"preview": True}})

    def _ended(self, call: Call, deliver: Callable[[Any, Call], None], outcome: str, value: Any) -> None:
        if self._preview in self.viewer.layers:
            self.viewer.layers.remove(self._preview)
        self.job = self._preview = None
        if not self._alive():
            return
        self._bar.hide()
        try:
            if outcome != "failed" and value is not None:
                deliver(value, call)
        except Exception as error:  # one that escaped this slot would abort the process
            outcome, value = "failed", str(error)
        self.refresh()
        kept = "; the best so far is kept" if value else ""
        self.say(
            value if outcome == "failed" else "Done." if outcome == "done" else f"Cancelled{kept}.", outcome == "failed"
        )


def _abandon(reference: Any, *_: Any) -> None:
    if (panel := reference()) is not None and panel.job:
        panel.job.cancel()


def _text(name: str) -> Any:
    label = widgets.Label(name=name)
    label.native.setWordWrap(True)
    label.native.setTextFormat(Qt.TextFormat.RichText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return label
