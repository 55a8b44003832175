"""Controls made from the functions' own declarations."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets

from ..parameters import options


class Form:
    """The controls for a function's declared parameters. Numbers are typed as text, so none is rounded or capped."""

    def __init__(self, function: Any, skip: tuple[str, ...] = ()) -> None:
        self.declared = {name: one for name, one in options.declared(function).items() if name not in skip}
        self.controls = {name: _control(name, one) for name, one in self.declared.items()}
        self.active: Callable[[], bool] = lambda: True

    def applies(self, name: str) -> bool:
        """An option for some methods applies when one is chosen, and always in a form that offers none of them."""
        methods, chosen = self.declared[name].option.methods, self.controls.get("method")
        return self.active() and (chosen is None or chosen.value in methods or not {*methods} & {*chosen.choices})

    def values(self) -> dict[str, Any]:
        """Those that apply and differ from their defaults."""
        typed = {name: control.value for name, control in self.controls.items() if self.applies(name)}
        found = {
            name: options.parse(self.declared[name], value)
            if isinstance(self.controls[name], widgets.LineEdit)
            else value
            for name, value in typed.items()
        }
        return {
            name: value
            for name, value in found.items()
            if value != [] and options.unparse(value) != options.unparse(self.declared[name].default)
        }

    def fill(self, **values: Any) -> None:
        for name in values.keys() & self.controls.keys():
            control = self.controls[name]
            control.value = options.unparse(values[name]) if isinstance(control, widgets.LineEdit) else values[name]


def _control(name: str, declared: options.Declared) -> Any:
    shared: dict[str, Any] = {"name": name, "label": declared.option.label, "tooltip": declared.option.help}
    if words := options.choices_of(declared.type):
        return widgets.ComboBox(choices=words, value=declared.default, **shared)
    if declared.type is bool:
        return widgets.CheckBox(value=declared.default, **shared)
    return widgets.LineEdit(value=options.unparse(declared.default), **shared)
