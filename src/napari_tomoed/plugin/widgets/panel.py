"""How our widgets run a job and show its result."""

import time
import weakref
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial

import numpy as np
from magicgui import widgets
from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication

import napari_tomoed as ted

from ...data import Volume
from ...data import layers as duck_layers
from ...design.evidence.results import Comparison, Tabular
from ...design.results import Design
from ...geometry.grid import Floats
from ...progress import Improving
from ...reconstruction.results import Reconstruction, Sweep
from ...report.pages import applied_curve, summary
from .. import errors, layers, responsive
from ..calls import Call
from ..jobs import Cancelled, Done, Failed, Job, Outcome, Update
from ..layer_data import as_layer_data
from ..snapshots import Copier
from .controls import Controls, preferences

_PAUSE = 15  # ms
_REPAINT_EVERY = 0.05  # seconds, while layers are copied


@dataclass(frozen=True, eq=False)
class Run:
    """What the delivery of a result needs to know, as it stood when the job started."""

    call: Call[object]  # on the layers themselves, which may have been renamed or deleted since
    script: str
    source: Layer | None
    name: str | None  # for the result's layer


type Delivery[Value] = Generator[None, None, Value]  # it pauses after each layer, and the window gets a turn
type Deliver = Callable[[object, Run], Delivery[None] | None]


class Panel(Controls):
    """A subclass adds its controls, says which `call` they describe, and ends its set-up with `ready`."""

    def __init__(self, viewer: Viewer, verb: str) -> None:
        super().__init__(viewer)
        self.job: Job[object, object] | None = None
        self.result: object = None
        self._preview: Image | None = None
        self._origin: Floats = np.zeros(3)
        self._copying = False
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

    def call(self) -> Call[object]:
        """What the form describes. Raises ValueError if something is missing from it."""
        raise NotImplementedError

    def source(self) -> Layer | None:
        """The layer that results are placed over."""
        return None

    def origin(self, source: Layer) -> Floats:
        """Where in the viewer the scanner's origin lies."""
        return duck_layers.origin(source)

    def hint(self) -> str:
        """What to expect of a run, or what is missing for one."""
        return ""

    def result_name(self, call: Call[object]) -> str | None:
        """For the layer that `call` will give, if it is not to have the usual one."""
        return "binned FDK" if call.function is ted.preview else None

    def steps(self, call: Call[object]) -> Improving[object, object]:
        """The work that the job does for `call`, whose layers are snapshots by now."""
        return call.steps()

    def deliver(self, result: object, run: Run) -> Delivery[None]:
        """Show the result of a job, or the best so far of one that was cancelled."""
        yield from self.add_result(result, run)

    def status_after(self, outcome: Outcome[object, object], run: Run) -> tuple[str, bool]:
        """What the status line says of a job that has ended, and whether that is an error."""
        return _status(outcome)

    # Running

    def refresh(self) -> None:
        """Also enable the buttons that apply, and give the hint."""
        if not self._ready:
            return
        super().refresh()
        for button, when in self._actions:
            button.enabled = bool(when()) and (not self.job or button.name == "copy")
        self._cancel.enabled = bool(self.job)
        if not self.job:
            self._guarded(lambda: self.say(self.hint()), quietly=True)

    def start(self, call: Call[object], deliver: Deliver | None = None) -> None:
        """Run `call` in the background on a snapshot of its layers, unless a job runs already.

        `deliver` replaces the widget's own.
        """
        if self.job or self._copying:
            return
        source = self.source()
        if source is not None:
            if not all(unit.is_compatible_with("mm") for unit in source.units):
                source.units = "mm"  # one layer in pixels would switch units off for all
            self._origin = self.origin(source)
        run = Run(call, call.script(), source, self.result_name(call))
        ended = partial(self._ended, run, deliver or self.deliver)
        self.job = Job(self.steps(self._on_snapshots(call)), self._report, ended, preferences().live_previews)
        responsive.begin(self.job)
        self._bar.value, self._bar.visible = 0, True
        self.refresh()
        self.say("Starting…")

    def add_result(self, result: object, run: Run, name: str | None = None) -> Delivery[list[Layer]]:
        """Add the layers of `result` and describe it. Returns the layers."""
        self.result, added = result, []
        for layer in layers.adding(result, self.viewer, name or run.name, self._origin, run.script):
            added.append(layer)
            yield
        beside_source = isinstance(result, Comparison) and run.source in self.viewer.layers
        layers.frame(self.viewer, [*added, run.source] if beside_source else added)
        self.describe(result)
        yield
        return added

    def describe(self, result: object) -> None:
        """Show its summary, and its curves if it has any."""
        self._outcome.value = summary(result)
        self.draw(result if _has_curves(result) else applied_curve(result))

    def _on_snapshots(self, call: Call[object]) -> Call[object]:
        """During a long copy the window goes on drawing, but clicks and keys wait, so no edit gets halfway in."""
        copier = Copier()
        call = call.on_snapshots(copier.take)
        self._copying, painted = True, time.monotonic()
        try:
            for share in copier.fill():
                if time.monotonic() - painted > _REPAINT_EVERY:
                    self.say(f"Copying the layers, {share:.0%}")
                    QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
                    painted = time.monotonic()
        finally:
            self._copying = False
        return call

    def _copy(self) -> None:
        clipboard = QApplication.clipboard()
        assert clipboard is not None
        clipboard.setText(f"{self.call().script()}ted.show(result, viewer)\n")
        self.say("Copied. Paste it into napari's console.")

    def _stop(self) -> None:
        if self.job:
            self.job.cancel()

    def _report(self, update: Update[object]) -> None:
        if not self._alive():
            return
        self._bar.value = max(self._bar.value, min(1000, round(1000 * update.fraction)))
        self.say(update.stage)
        if update.best:
            self.draw(update.best)
        elif update.preview:
            try:
                self._show_preview(update.preview)
            except Exception as error:  # one that escaped this slot would abort the process
                self.say(errors.explain_unexpected(error, "Showing a preview"), error=True)

    def _show_preview(self, volume: Volume) -> None:
        ((data, settings, _),) = as_layer_data(volume, "preview", self._origin)
        if self._preview is None:  # one that the user deleted stays away
            self._preview = self.viewer.add_image(data, **settings | {"metadata": {"preview": True}})
        elif self._preview in self.viewer.layers and self._preview.data.shape == volume.data.shape:
            self._preview.data, self._preview.contrast_limits = data, settings["contrast_limits"]

    def _ended(self, run: Run, deliver: Deliver, outcome: Outcome[object, object]) -> None:
        self._continue(self._conclusion(run, deliver, outcome))

    def _continue(self, steps: Delivery[None]) -> None:
        if next(steps, True) is None:
            QTimer.singleShot(_PAUSE, partial(self._continue, steps) if self._alive() else steps.close)

    def _conclusion(self, run: Run, deliver: Deliver, outcome: Outcome[object, object]) -> Delivery[None]:
        message, is_error = self.status_after(outcome, run)
        try:
            if self._preview in self.viewer.layers:
                self.viewer.layers.remove(self._preview)
                yield
            match outcome:
                case Done(result) | Cancelled(result) if result is not None and self._alive():
                    yield from deliver(result, run) or ()
        except Exception as error:  # one that escaped this slot would abort the process
            message, is_error = errors.explain_unexpected(error, "Showing a result"), True
        finally:
            responsive.end(self.job)
            self.job = self._preview = None
        if self._alive():
            self._bar.hide()
            self.refresh()
            self.say(message, is_error)


def _status(outcome: Outcome[object, object]) -> tuple[str, bool]:
    """A failure is logged."""
    match outcome:
        case Failed(error):
            return errors.explain(error, "A job"), True
        case Cancelled(best):
            return "Cancelled; the best so far is kept." if best else "Cancelled.", False
        case Done(Reconstruction() | Sweep() | Design() | Comparison() as result):
            residual = result.residual
            if residual and not residual.explained:
                return f"{'Done, but the' if residual.setting_at_fault else 'The'} result {residual}.", True
    return "Done.", False


def _has_curves(result: object) -> bool:
    if isinstance(result, Reconstruction):
        return bool(result.history or result.spectrum)
    return isinstance(result, Sweep | Design | Tabular)


def _abandon(reference: "weakref.ref[Panel]", *_: object) -> None:
    panel = reference()
    if panel is not None and panel.job:
        panel.job.cancel()
