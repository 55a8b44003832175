"""Keeps the window responsive while jobs share the interpreter with it."""

import gc
import sys

_TURN = 1e-4  # seconds
_running: set[object] = set()
_USUAL_TURN = sys.getswitchinterval()


def begin(job: object) -> None:
    """Favour the window from now until the `end` of this job."""
    _running.add(job)
    sys.setswitchinterval(_TURN)  # drawing retakes the interpreter thousands of times, and would wait 5 ms for each
    gc.freeze()  # a full collection of napari's and torch's objects stops every thread for a quarter of a second


def any_running() -> bool:
    """Whether a job of any widget is under way."""
    return bool(_running)


def end(job: object) -> None:
    """Go back to the usual settings if no other job runs."""
    _running.discard(job)
    if not _running:
        sys.setswitchinterval(_USUAL_TURN)
        gc.unfreeze()
