"""A parameter is described once, in its annotation; forms and commands read it from there."""

import contextlib
import inspect
import re
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """Prints as its label and help alone, which keeps signatures legible in `help()`."""

    label: str
    help: str
    advanced: bool = field(default=False, repr=False)  # folded away in forms
    methods: tuple[str, ...] = field(default=(), repr=False)  # the values of `method` for which it matters, or all
    verbatim: bool = field(default=False, repr=False)  # what is typed is a name, and is passed on as it is


@dataclass(frozen=True)
class Declared:
    option: Option
    type: object  # as annotated
    default: Any  # `inspect.Parameter.empty` where the caller must give a value


def declared(function: Callable[..., object]) -> dict[str, Declared]:
    """The parameters of a function or dataclass that are annotated with an `Option`."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if typing.get_origin(parameter.annotation) is typing.Annotated:
            kind, option = typing.get_args(parameter.annotation)
            found[name] = Declared(option, kind, parameter.default)
    return found


def is_switch(kind: object) -> bool:
    """Whether it is on or off in a form, whatever else a script may pass."""
    return kind is bool or bool in typing.get_args(kind)


def choices_of(kind: object) -> tuple[str, ...]:
    """The words to pick from, for a type that allows nothing else that can be typed."""
    members = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)
    typed = [member for member in members if not _is_for_scripts(member)]
    only_words = len(typed) == 1 and typing.get_origin(typed[0]) is typing.Literal
    return typing.get_args(typed[0]) if only_words else ()


def _is_for_scripts(kind: object) -> bool:
    """A function, an object, or a list of objects."""
    return typing.get_origin(kind) is Callable or any(map(is_dataclass, (kind, *typing.get_args(kind))))


def parse(parameter: Declared, text: str) -> object:
    """Typed text as a value: numbers or words, separated by commas or spaces, with `a:b` for a range."""
    label = parameter.option.label
    if parameter.option.verbatim:
        return text.strip() or parameter.default
    if text.lower() in choices_of(parameter.type):  # which may be of several words
        return text.lower()
    if parameter.type == tuple[float, float] and re.fullmatch(r"\s*-?\d+,\d+\s*", text):
        raise ValueError(
            f"{label}: {text!r} could be one number or two; write {text.replace(',', '.')} or {text.replace(',', ', ')}"
        )
    words = re.split(r"[\s,;×]+|(?<=\d)x(?=\d)", text.replace("−", "-").strip(" ()[]"))
    values = [_word(word) for word in words if word]
    if not values and parameter.default is inspect.Parameter.empty:
        raise ValueError(f"{label} needs a value")
    if typing.get_origin(parameter.type) is Sequence:
        return values
    if len(values) > 1:
        return tuple(values)
    return values[0] if values else parameter.default


def unparse(value: object) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(map(unparse, value))
    if value is None or value is inspect.Parameter.empty:
        return ""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _word(word: str) -> object:
    if ":" in word:
        return tuple(map(_word, word.split(":")))
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(word)
    return None if word.lower() == "none" else word.lower()
