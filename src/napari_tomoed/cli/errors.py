"""How a command tells that something went wrong."""

import logging
import sys
from pathlib import Path

from ..parameters.checks import one_line
from ..reconstruction.results import Residual

_log = logging.getLogger("napari_tomoed")


def explained(error: Exception) -> str:
    """The error in one line. Its traceback is logged: for an unexpected error at a level that shows by default."""
    if _is_ordinary(error):
        _log.debug("The command failed", exc_info=error)
        return one_line(error)
    _log.error("An unexpected error", exc_info=error)
    return f"unexpected {type(error).__name__}: {one_line(error)}"


def warn(message: str) -> None:
    """Say something on the standard error stream, and go on."""
    print(f"tomoed: {message}", file=sys.stderr)


def require_explained(residual: Residual | None, output: Path) -> None:
    """A volume that the user's own settings keep from its scan is still the one that was asked for."""
    if residual and not residual.explained:
        message = f"{output} was written, but its volume {residual}"
        if not residual.setting_at_fault:
            raise ValueError(message)
        warn(message)


def _is_ordinary(error: Exception) -> bool:
    """Bad input, trouble with a file, or lack of memory, which torch reports as a RuntimeError."""
    if isinstance(error, RuntimeError):
        return any(words in str(error) for words in ("out of memory", "allocate memory", "not enough memory"))
    return isinstance(error, ValueError | OSError | MemoryError)
