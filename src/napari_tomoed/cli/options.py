"""Command-line options made from the functions' own declarations."""

import inspect
from collections.abc import Callable
from typing import Any

import typer

from ..parameters import options


def with_options(*sources: Any, only: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Give a command an option for each parameter declared by `sources`. They arrive in its `**given`."""

    def extend(function: Any) -> Any:
        own = [one for one in inspect.signature(function).parameters.values() if one.kind is not one.VAR_KEYWORD]
        declared = {
            name: one
            for source in sources
            for name, one in options.declared(source).items()
            if name in (only or [name])
        }
        added = [_parameter(name, one) for name, one in declared.items()]
        function.__signature__ = inspect.Signature(own + added)
        function.__annotations__ = {one.name: one.annotation for one in own + added}
        return function

    return extend


def _parameter(name: str, declared: options.Declared) -> inspect.Parameter:
    flag, words = f"--{name.replace('_', '-')}", options.choices_of(declared.type)
    default = "" if name in ("snr_db", "photons") else options.unparse(declared.default)
    text = f"{declared.option.label}. {declared.option.help}{f'  [default: {default}]' if default else ''}"
    option = typer.Option(
        None, flag, help=text, metavar="|".join(words) or None if declared.type is bool or words else "VALUE"
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=(bool if declared.type is bool else str) | None
    )


def given_for(source: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The options that were given and that `source` declares, parsed."""
    texts = {name: (one, given[name]) for name, one in options.declared(source).items() if given.get(name) is not None}
    return {name: options.parse(one, text) if isinstance(text, str) else text for name, (one, text) in texts.items()}
