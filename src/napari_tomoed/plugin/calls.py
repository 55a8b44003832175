"""A form's job as a tree of calls. The same tree is run and printed, so copied code gives the same result."""

from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

import napari_tomoed as ted

from ..data.layers import is_layer
from ..progress import Steps, Stepwise


@dataclass(frozen=True, eq=False)
class Stored:
    """Something in a layer's metadata."""

    layer: Any
    key: str


class Call:
    """Of one of the package's public names, or a method of one."""

    def __init__(self, name: str, *arguments: Any, **options: Any) -> None:
        self.name, self.arguments, self.options = name, arguments, options

    def steps(self) -> Steps[Any]:
        arguments = yield from _evaluate(self.arguments)
        options = yield from _evaluate(tuple(self.options.values()))
        function, named = attrgetter(self.name)(ted), dict(zip(self.options, options, strict=True))
        return (
            (yield from function.steps(*arguments, **named))
            if isinstance(function, Stepwise)
            else function(*arguments, **named)
        )

    def code(self) -> str:
        options = (f"{name}={_code(value)}" for name, value in self.options.items())
        return f"ted.{self.name}({', '.join([*map(_code, self.arguments), *options])})"

    def script(self) -> str:
        return f"import numpy as np\nimport napari_tomoed as ted\n\nresult = {self.code()}\n"


def _evaluate(value: Any) -> Steps[Any]:
    if isinstance(value, Call):
        return (yield from value.steps())
    if isinstance(value, Stored):
        return value.layer.metadata[value.key]
    if type(value) in (list, tuple):
        items = []
        for item in value:
            items.append((yield from _evaluate(item)))
        return type(value)(items)
    return value


def _code(value: Any) -> str:
    if isinstance(value, Call):
        return value.code()
    if isinstance(value, Stored):
        return f"{_code(value.layer)}.metadata[{value.key!r}]"
    if is_layer(value):
        return f"viewer.layers[{value.name!r}]"
    if isinstance(value, np.ndarray):
        count, arc = len(value), round(float(len(value) * value[min(1, len(value) - 1)]), 6)
        return (
            f"np.arange({count}) * {arc!r} / {count}"
            if np.array_equal(value, np.arange(count) * arc / count)
            else repr(value.tolist())
        )
    if type(value) in (list, tuple):
        inner = ", ".join(map(_code, value))
        return f"[{inner}]" if isinstance(value, list) else f"({inner}{',' * (len(value) == 1)})"
    return repr(str(value) if isinstance(value, Path) else value)
