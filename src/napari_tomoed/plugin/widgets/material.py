"""A menu of the usual materials, for a field that takes any text."""

from magicgui.widgets.bases import ValueWidget
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap, QPolygon
from qtpy.QtWidgets import QLineEdit, QMenu

from ...data.material import NAMES


def offer_materials(control: ValueWidget) -> None:
    """Give a text field a menu of the usual materials. A pick replaces the last name, so lists can be built too."""
    field: QLineEdit = control.native
    menu = QMenu(field)

    def take(name: str) -> None:
        text = field.text()
        kept = text[: max(text.rfind(","), text.rfind("=")) + 1]
        field.setText(f"{kept} {name}" if kept.endswith(",") else f"{kept}{name}")

    for name in NAMES:
        menu.addAction(name)
    menu.triggered.connect(lambda action: take(action.text()))
    arrow = field.addAction(_arrow(), QLineEdit.ActionPosition.TrailingPosition)
    assert arrow is not None
    arrow.setToolTip("The usual materials")
    arrow.triggered.connect(lambda: menu.popup(field.mapToGlobal(field.rect().bottomLeft())))


def _arrow() -> QIcon:
    """Like that of napari's choices, in a grey that suits either theme."""
    picture = QPixmap(64, 64)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor("#888d93"))
        painter.drawPolygon(QPolygon([QPoint(4, 16), QPoint(60, 16), QPoint(32, 50)]))
    return QIcon(picture)
