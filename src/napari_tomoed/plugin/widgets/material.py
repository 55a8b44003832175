"""A menu of the usual materials, for a field that takes any text."""

from magicgui.widgets.bases import ValueWidget
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QLineEdit, QMenu

from ...data.material import NAMES

_ARROW = "theme_dark:/drop_down_50.svg"  # of napari's own choices; it is grey, and suits either theme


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
    arrow = field.addAction(QIcon(_ARROW), QLineEdit.ActionPosition.TrailingPosition)
    assert arrow is not None
    arrow.setToolTip("The usual materials")
    arrow.triggered.connect(lambda: menu.popup(field.mapToGlobal(field.rect().bottomLeft())))
