"""A form's job as a tree of calls. The same tree is run and printed, so copied code gives the same result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import numpy as np
from napari.layers import Layer

from ..progress import Improving, Stepwise
from .snapshots import Snapshot


@dataclass(frozen=True, eq=False)
class Stored:
    """Something in a layer's metadata."""

    layer: Layer | Snapshot
    key: str


@dataclass(frozen=True, eq=False)
class Named:
    """A call whose result is needed more than once. It is made once, and is a variable in the script."""

    name: str
    call: "Call[object]"


class Call[Result]:
    """Of one of the package's public names, or a method of one. Arguments may be calls too, also within lists."""

    def __init__(self, function: Callable[..., Result], /, *arguments: object, **options: object) -> None:
        self.function: Final = function  # so that a call with any result is a Call[object]
        self.arguments, self.options = arguments, options

    def steps(self) -> Improving[object, Result]:
        """Make the calls among the arguments, and then this one."""
        return self._steps({})

    def _steps(self, known: dict[str, object]) -> Improving[object, Result]:
        arguments = yield from _evaluate_all(self.arguments, known)
        values = yield from _evaluate_all(self.options.values(), known)
        options = dict(zip(self.options, values, strict=True))
        if isinstance(self.function, Stepwise):
            return (yield from self.function.steps(*arguments, **options))
        return self.function(*arguments, **options)

    def on_snapshots(self, take: Callable[[Layer], Snapshot]) -> "Call[Result]":
        """The same call, with what `take` gives in place of each layer."""
        options = {name: _on_snapshots(value, take) for name, value in self.options.items()}
        return Call(self.function, *(_on_snapshots(value, take) for value in self.arguments), **options)

    def code(self) -> str:
        """As an expression for napari's console."""
        options = (f"{name}={_code(value)}" for name, value in self.options.items())
        return f"ted.{self.function.__qualname__}({', '.join([*map(_code, self.arguments), *options])})"

    def script(self) -> str:
        """As a program that leaves the value in `result`."""
        lines = "".join(f"{name} = {call.code()}\n" for name, call in dict(_variables(Named("result", self))).items())
        return f"import numpy as np\nimport napari_tomoed as ted\n\n{lines}"


def _variables(value: object) -> Iterator[tuple[str, Call[object]]]:
    """Each after those that it uses."""
    match value:
        case Named():
            yield from _variables(value.call)
            yield value.name, value.call
        case Call():
            yield from _variables([*value.arguments, *value.options.values()])
        case list() | tuple():
            for item in value:
                yield from _variables(item)


def _evaluate(value: object, known: dict[str, object]) -> Improving[object, object]:
    match value:
        case Call():
            return (yield from value._steps(known))
        case Named():
            if value.name not in known:
                known[value.name] = yield from value.call._steps(known)
            return known[value.name]
        case Stored():
            return value.layer.metadata[value.key]
        case list() | tuple():
            return type(value)((yield from _evaluate_all(value, known)))
    return value


def _evaluate_all(values: Iterable[object], known: dict[str, object]) -> Improving[object, list[object]]:
    results = []
    for value in values:
        results.append((yield from _evaluate(value, known)))
    return results


def _on_snapshots(value: object, take: Callable[[Layer], Snapshot]) -> object:
    match value:
        case Call():
            return value.on_snapshots(take)
        case Named():
            return Named(value.name, value.call.on_snapshots(take))
        case Stored():
            return Stored(take(value.layer), value.key)
        case list() | tuple():
            return type(value)(_on_snapshots(item, take) for item in value)
        case Layer():
            return take(value)
    return value


def _code(value: object) -> str:
    match value:
        case Call():
            return value.code()
        case Named():
            return value.name
        case Stored():
            return f"{_code(value.layer)}.metadata[{value.key!r}]"
        case np.ndarray():
            return _angles_code(value)
        case list():
            return f"[{', '.join(map(_code, value))}]"
        case tuple():
            return f"({', '.join(map(_code, value))}{',' * (len(value) == 1)})"
        case Path():
            return repr(str(value))
        case Layer():
            return f"viewer.layers[{value.name!r}]"
    return repr(value)


def _angles_code(angles: np.ndarray) -> str:
    """A formula, if one gives exactly these angles."""
    count = len(angles)
    arc = round(float(count * angles[min(1, count - 1)]), 6)
    if np.array_equal(angles, np.arange(count) * arc / count):
        return f"np.arange({count}) * {arc!r} / {count}"
    return repr(angles.tolist())
