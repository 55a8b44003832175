"""A result's curves in the colours of napari's theme, drawn off the GUI thread."""

import io

from napari import Viewer
from napari.utils.events import Event
from napari.utils.theme import get_theme
from qtpy.QtCore import QTimer
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel
from superqt.utils import create_worker

from .. import errors

_DELAY = 400  # ms; the canvas repaints first, since side by side each would slow the other
_WIDTH, _HEIGHT, _DPI = 345, 200, 100  # logical pixels


class Chart(QLabel):
    """Hidden until it has a result to `present`."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.setFixedHeight(_HEIGHT)
        self.setWordWrap(True)
        self.hide()
        self._viewer = viewer
        self._result: object = None
        self._drawing = self._stale = False
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._redraw)
        viewer.events.theme.connect(self._schedule)

    def present(self, result: object) -> None:
        """Draw this result shortly, or hide for None."""
        if type(result) is not type(self._result):
            self.clear()
        self._result = result
        self.setVisible(result is not None)
        self._schedule()

    def _schedule(self, event: Event | None = None) -> None:
        self._timer.start(_DELAY)

    def _redraw(self) -> None:
        self._stale = self._drawing
        if self._result is not None and not self._drawing:
            theme, self._drawing = get_theme(self._viewer.theme), True
            colours = theme.background.as_hex(), theme.text.as_hex()
            create_worker(
                _render,
                self._result,
                *colours,
                self.devicePixelRatioF(),
                _connect={"returned": self._show, "errored": self._explain, "finished": self._next},
            )

    def _show(self, png: bytes) -> None:
        picture = QPixmap()
        picture.loadFromData(png)
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        self.setPixmap(picture)

    def _explain(self, error: Exception) -> None:
        self.setText(f"No figure: {errors.explain_unexpected(error, 'Drawing a chart')}")

    def _next(self) -> None:
        self._drawing = False
        if self._stale:
            self._redraw()


def _render(result: object, paper: str, ink: str, sharpness: float) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    from ...report.figures import plot

    figure = plot(result, Figure((_WIDTH / _DPI, _HEIGHT / _DPI), layout="constrained", facecolor=paper), brief=True)
    for axes in figure.axes:
        axes.set_facecolor(paper)
        axes.tick_params(which="both", colors=ink, labelsize=7)
        axes.spines[:].set_color(ink)
    for text in figure.findobj(Text):
        text.set(color=ink, fontsize=7)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI * sharpness)
    return buffer.getvalue()
