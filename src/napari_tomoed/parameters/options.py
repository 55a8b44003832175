"""A parameter is described once, in its annotation; forms and commands read it from there."""

import contextlib
import inspect
import re
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    label: str
    help: str
    advanced: bool = False  # folded away in forms
    methods: tuple[str, ...] = ()  # the values of `method` for which it matters; all, if empty


@dataclass(frozen=True)
class Declared:
    option: Option
    type: Any
    default: Any  # `inspect.Parameter.empty` where the caller must give a value


def declared(function: Callable[..., Any]) -> dict[str, Declared]:
    """The parameters of a function or dataclass that are annotated with an `Option`."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if typing.get_origin(parameter.annotation) is typing.Annotated:
            kind, option = typing.get_args(parameter.annotation)
            found[name] = Declared(option, kind, parameter.default)
    return found


def choices_of(kind: Any) -> tuple[str, ...]:
    """The words to pick from, for a type that allows nothing else that can be typed."""
    members = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)
    typed = [member for member in members if typing.get_origin(member) is not Callable]
    return typing.get_args(typed[0]) if len(typed) == 1 and typing.get_origin(typed[0]) is typing.Literal else ()


def parse(parameter: Declared, text: str) -> Any:
    """Typed text as a value: numbers or words, separated by commas or spaces, with `a:b` for a range."""
    label, is_list = parameter.option.label, typing.get_origin(parameter.type) is Sequence
    if text.lower() in choices_of(parameter.type):  # which may be of several words
        return text.lower()
    if parameter.type == tuple[float, float] and re.fullmatch(r"\s*-?\d+,\d+\s*", text):
        raise ValueError(
            f"{label}: {text!r} could be one number or two; write {text.replace(',', '.')} or {text.replace(',', ', ')}"
        )
    values = [
        _word(word) for word in re.split(r"[\s,;×]+|(?<=\d)x(?=\d)", text.replace("−", "-").strip(" ()[]")) if word
    ]
    if not values and parameter.default is inspect.Parameter.empty:
        raise ValueError(f"{label} needs a value")
    return values if is_list else tuple(values) if len(values) > 1 else values[0] if values else parameter.default


def unparse(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(map(unparse, value))
    if value is None or value is inspect.Parameter.empty:
        return ""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _word(word: str) -> Any:
    if ":" in word:
        return tuple(map(_word, word.split(":")))
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return None if word.lower() == "none" else word.lower()
