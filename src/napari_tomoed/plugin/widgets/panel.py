"""How our widgets run a job and show its result."""

import weakref
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

from ...data import layers as duck_layers
from ...progress import Progress, Steps
from .. import layers, responsive
from ..calls import Call
from ..jobs import Job
from ..layer_data import as_layer_data
from .controls import Controls, preferences

_PAUSE = 15  # ms
Delivery = Generator[None, None, Any]  # it pauses after each layer, and the window gets a turn
Deliver = Callable[[Any, Call], Delivery | None]


class Panel(Controls):
    """A subclass adds its controls, says which `call` they describe, and ends its set-up with `ready`."""

    def __init__(self, viewer: Any, verb: str) -> None:
        super().__init__(viewer)
        self.job: Job | None = None
        self.result: Any = None
        self._preview: Any = None
        self._origin = np.zeros(3)
        layers.annotate(self.viewer)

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
        self.native.destroyed.connect(partial(_abandon, weakref.ref(self)))
        self.native_parent_changed.connect(lambda parent: None if parent else self._stop())

    # For subclasses to fill in

    def call(self) -> Call:
        raise NotImplementedError

    def source(self) -> Any:
        """The layer that results are placed over."""
        return None

    def hint(self) -> str:
        """What to expect of a run, or what is missing for one."""
        return ""

    def deliver(self, result: Any, call: Call) -> Delivery:
        yield from self.add_result(result, call)

    # Running

    def refresh(self) -> None:
        if not self._ready:
            return
        super().refresh()
        for button, when in self._actions:
            button.enabled = bool(when()) and (not self.job or button.name == "copy")
        self._cancel.enabled = bool(self.job)
        if not self.job:
            self._guarded(lambda: self.say(self.hint()), quietly=True)

    def start(self, call: Call, steps: Steps[Any] | None = None, deliver: Deliver | None = None) -> None:
        if self.job:
            return
        if (source := self.source()) is not None:
            if not all(unit.is_compatible_with("mm") for unit in source.units):
                source.units = "mm"  # one layer in pixels would switch units off for all
            self._origin = duck_layers.origin(source)
        ended = partial(self._ended, call, deliver or self.deliver)
        self.job = Job(steps or call.steps(), self._report, ended, preferences().live_previews)
        responsive.begin(self.job)
        self._bar.value, self._bar.visible = 0, True
        self.refresh()
        self.say("Starting…")

    def add_result(self, result: Any, call: Call, name: str | None = None) -> Delivery:
        """Returns the layers."""
        self.result, name, added = result, "binned FDK" if call.name == "preview" else name, []
        for layer in layers.adding(result, self.viewer, name, self._origin, call.script()):
            added.append(layer)
            yield
        layers.frame(self.viewer, [*added, self.source()] if hasattr(result, "design") and self.source() else added)
        self.describe(result)
        yield
        return added

    def describe(self, result: Any) -> None:
        """Its summary, and its curves if it has any."""
        from ...report.pages import summary

        self._outcome.value = summary(result)
        has_curves = any(
            getattr(result, name, None) is not None for name in ("history", "spectrum", "alphas", "losses", "table")
        )
        self.draw(result if has_curves else None)

    def _copy(self) -> None:
        clipboard: Any = QApplication.clipboard()
        clipboard.setText(f"{self.call().script()}ted.show(result, viewer)\n")
        self.say("Copied. Paste it into napari's console.")

    def _stop(self) -> None:
        if self.job:
            self.job.cancel()

    def _report(self, progress: Progress) -> None:
        if not self._alive():
            return
        self._bar.value = max(self._bar.value, min(1000, round(1000 * progress.fraction)))
        self.say(progress.stage)
        if progress.best:
            self.draw(progress.best)
        elif progress.preview:
            ((data, settings, _),) = as_layer_data(progress.preview(), "preview", self._origin)
            if self._preview in self.viewer.layers and self._preview.data.shape == data.shape:
                self._preview.data, self._preview.contrast_limits = data, settings["contrast_limits"]
            elif self._preview is None:  # one that the user deleted stays away
                self._preview = self.viewer.add_image(data, **settings | {"metadata": {"preview": True}})

    def _ended(self, call: Call, deliver: Deliver, outcome: str, value: Any) -> None:
        self._continue(self._conclusion(call, deliver, outcome, value))

    def _continue(self, steps: Delivery) -> None:
        if next(steps, True) is None:
            QTimer.singleShot(_PAUSE, partial(self._continue, steps) if self._alive() else steps.close)

    def _conclusion(self, call: Call, deliver: Deliver, outcome: str, value: Any) -> Delivery:
        try:
            if self._preview in self.viewer.layers:
                self.viewer.layers.remove(self._preview)
                yield
            if outcome != "failed" and value is not None and self._alive():
                yield from deliver(value, call) or ()
        except Exception as error:  # one that escaped this slot would abort the process
            outcome, value = "failed", str(error)
        finally:
            responsive.end(self.job)
            self.job = self._preview = None
        if self._alive():
            self._bar.hide()
            self.refresh()
            cancelled = "Cancelled; the best so far is kept." if value else "Cancelled."
            residual = getattr(value, "residual", None)
            if outcome == "done" and residual and not residual.explained:
                outcome, value = (
                    "failed",
                    f"{'Done, but the' if residual.setting_at_fault else 'The'} result {residual}.",
                )
            self.say({"done": "Done.", "cancelled": cancelled, "failed": value}[outcome], outcome == "failed")


def _abandon(reference: Any, *_: Any) -> None:
    if (panel := reference()) is not None and panel.job:
        panel.job.cancel()
