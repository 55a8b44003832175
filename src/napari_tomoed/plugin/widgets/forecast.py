"""How much of a tube's beam gets through the part, worked out in the background whenever the form comes to rest."""

import contextlib
from functools import partial
from html import escape

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLabel, QSizePolicy

from ...progress import Improving, Progress
from ...simulation.penetration import Transmission
from .. import errors, responsive
from ..calls import Call
from ..jobs import Done, Failed, Job, Outcome
from ..snapshots import Copier
from .controls import WARNING, sentence

_DELAY = 500  # ms; longer than the gap between two keys


class Forecast(QLabel):
    """Hidden until it is asked for something. One job runs at a time, and a newer question cancels it."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.hide()
        self.answer: Transmission | None = None
        self._question = ""  # as a script
        self._open: Call[Transmission] | None = None  # the call that has yet to answer it
        self._job: Job[Transmission, object] | None = None
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._start)

    def ask(self, call: Call[Transmission] | None) -> None:
        """Show the result of `call` shortly, unless it is the last one again. None clears the forecast."""
        question = call.script() if call else ""
        if question == self._question:
            return
        self._question, self._open, self.answer = question, call, None
        self.setText("Working out the least transmission…")
        self.setVisible(bool(call))
        if self._job:
            self._job.cancel()
        self._timer.start(_DELAY)

    def give_way(self) -> None:
        """Drop an unanswered question, so that a run has the cores to itself."""
        if self._open:
            self.ask(None)

    def _start(self) -> None:
        if self._open and not self._job:
            copier = Copier()
            try:
                steps = _steps(self._open.on_snapshots(copier.take), copier)
            except ValueError as error:
                self._show(Failed(error))
                return
            self._job = Job(steps, lambda _: None, partial(self._ended, self._open), previews=False)
            responsive.begin(self._job)

    def _ended(self, call: Call[Transmission], outcome: Outcome[Transmission, object]) -> None:
        responsive.end(self._job)
        self._job = None
        with contextlib.suppress(RuntimeError):  # Qt has deleted the widget
            if call is self._open:
                self._show(outcome)
            else:
                self._timer.start(_DELAY)

    def _show(self, outcome: Outcome[Transmission, object]) -> None:
        self._open = None
        match outcome:
            case Done(result):
                self.answer = result
                text, is_fine = sentence(str(result)), result.enough
            case Failed(error):
                text, is_fine = errors.explain(error, "Working out the transmission"), False
            case _:
                return
        self.setText(escape(text) if is_fine else f"<span style='color:{WARNING}'>{escape(text)}</span>")


def _steps(call: Call[Transmission], copier: Copier) -> Improving[object, Transmission]:
    """The layers are copied here, off the GUI thread: an edit that gets halfway in also asks anew."""
    for share in copier.fill():
        yield Progress("Copying the layers", share)
    return (yield from call.steps())
