"""Command-line options made from the functions' own declarations."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import typer

from ..parameters import options

type Command = Callable[..., None]
type Declarer = Callable[..., object]  # a function or dataclass with `Option`s in its signature
type Typed = str | bool | None  # an option as it was typed; None if it was not
type Given = Mapping[str, Typed]


def with_options(*sources: Declarer) -> Callable[[Command], Command]:
    """Give a command an option for each parameter declared by `sources`. They arrive in its `**given`."""

    def extend(command: Command) -> Command:
        own = [one for one in inspect.signature(command).parameters.values() if one.kind is not one.VAR_KEYWORD]
        declared = {name: one for source in sources for name, one in options.declared(source).items()}
        added = [_parameter(name, one) for name, one in declared.items()]
        vars(command)["__signature__"] = inspect.Signature(own + added)
        command.__annotations__ = {one.name: one.annotation for one in own + added}
        return command

    return extend


def given_for(source: Declarer, given: Given) -> dict[str, Any]:
    """The options that were given and that `source` declares, parsed. `source` itself checks their types."""
    values = {}
    for name, declared in options.declared(source).items():
        typed = given.get(name)
        if typed is not None:
            values[name] = _parsed(declared, typed) if isinstance(typed, str) else typed
    return values


def refuse(names: Iterable[str], cause: str) -> None:
    """Raise if there are any `names`: those of options that were given, and would be ignored."""
    flags = [_flag(name) for name in names]
    if flags:
        raise ValueError(f"{', '.join(flags)} would be ignored: {cause}")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parsed(declared: options.Declared, text: str) -> object:
    """Where a file is allowed, whatever is no number names one, with its letter case and spaces."""
    value = options.parse(declared, text)
    if PathLike[str] in get_args(declared.type) and isinstance(value, str | tuple):
        return Path(text).expanduser()
    return value


def _parameter(name: str, declared: options.Declared) -> inspect.Parameter:
    is_switch = options.is_switch(declared.type)
    text = f"{declared.option.label}. {declared.option.help}"
    default = "" if name in ("snr_db", "photons") else options.unparse(declared.default)  # no noise unless asked for
    if default:
        text += f"  [default: {default}]"
    metavar = None if is_switch else "|".join(options.choices_of(declared.type)) or "VALUE"
    option = typer.Option(None, _flag(name), help=text, metavar=metavar)
    kind = bool | None if is_switch else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)
