"""Controls made from the functions' own declarations."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets
from magicgui.widgets.bases import ValueWidget

from ..parameters import options


class Form:
    """The controls for a function's declared parameters. Numbers are typed as text, so none is rounded or capped."""

    def __init__(self, function: Callable[..., object], skip: tuple[str, ...] = ()) -> None:
        self.declared = {name: one for name, one in options.declared(function).items() if name not in skip}
        self.controls = {name: _control(name, one) for name, one in self.declared.items()}
        self.active: Callable[[], bool] = lambda: True

    def applies(self, name: str) -> bool:
        """An option for some methods applies when one is chosen, and always in a form that offers none of them."""
        methods, chosen = self.declared[name].option.methods, self.controls.get("method")
        if not isinstance(chosen, widgets.ComboBox):
            return self.active()
        return self.active() and (chosen.value in methods or not {*methods} & {*chosen.choices})

    def values(self) -> dict[str, Any]:
        """Those that apply and differ from their defaults."""
        found = {name: self._value(name) for name in self.controls if self.applies(name)}
        return {
            name: value
            for name, value in found.items()
            if value != [] and options.unparse(value) != options.unparse(self.declared[name].default)
        }

    def fill(self, **values: object) -> None:
        """Show these values. Those for which the form has no control are passed over."""
        for name in values.keys() & self.controls.keys():
            control = self.controls[name]
            control.value = options.unparse(values[name]) if isinstance(control, widgets.LineEdit) else values[name]

    def _value(self, name: str) -> object:
        control = self.controls[name]
        if isinstance(control, widgets.LineEdit):
            return options.parse(self.declared[name], control.value)
        return control.value


def _control(name: str, declared: options.Declared) -> ValueWidget:
    label, tooltip = declared.option.label, declared.option.help
    words = options.choices_of(declared.type)
    if words:
        return widgets.ComboBox(choices=words, value=declared.default, name=name, label=label, tooltip=tooltip)
    if options.is_switch(declared.type):
        return widgets.CheckBox(value=declared.default, name=name, label=label, tooltip=tooltip)
    return widgets.LineEdit(value=options.unparse(declared.default), name=name, label=label, tooltip=tooltip)
