"""Joins the commands into one program."""

import atexit
import gc
import sys

import typer

from .demo import demo
from .design import design
from .errors import explained
from .export import export
from .info import info
from .inspect import inspect
from .locate import locate
from .prepare import prepare
from .reconstruct import reconstruct
from .simulate import simulate

app = typer.Typer(
    help="Shorter CT scans: simulate, reconstruct, design the best projection angles, and inspect parts.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (demo, info, simulate, prepare, reconstruct, design, locate, inspect, export):
    app.command()(command)


def main() -> None:
    """Run the command line. Any error ends it with status 1."""
    # Full collections walk the objects of torch and Numba, while they load and at exit: a fifth of a short run.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        app()
    except Exception as error:
        sys.exit(f"tomoed: {explained(error)}")
