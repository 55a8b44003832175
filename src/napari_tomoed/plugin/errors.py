"""An error as one line for the user, with its traceback in the log.

Call these on the GUI thread: napari's log viewer draws each record on the thread that logs it.
"""

import logging

from ..parameters.checks import one_line

_logger = logging.getLogger("napari_tomoed")
if _logger.level == logging.NOTSET:
    _logger.setLevel(logging.INFO)  # the log viewer keeps such records, and the terminal shows only warnings and worse


def explain(error: Exception, doing: str) -> str:
    """For an error that bad input may have caused. The messages of those say all that the user needs."""
    if not isinstance(error, ValueError | OSError | MemoryError):
        return explain_unexpected(error, doing)
    _logger.info("%s stopped", doing, exc_info=error)
    return one_line(error)


def explain_unexpected(error: Exception, doing: str) -> str:
    """For a fault of ours or of a library. The line says where the traceback is."""
    _logger.error("%s failed", doing, exc_info=error)
    message = one_line(error).removesuffix(".")
    return f"{type(error).__name__}: {message}. The traceback is in the terminal, and under Help > Show logs."
