"""A parameter is described once, in its annotation; forms and commands read it from there."""

import inspect
import typing
from collections.abc import Callable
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
