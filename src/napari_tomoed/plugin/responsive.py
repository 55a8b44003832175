"""Keeps the window responsive while jobs share the interpreter with it."""

import gc
import sys

_TURN = 1e-4  # seconds
_running: set[object] = set()
_USUAL_TURN = sys.getswitchinterval()


def begin(job: object) -> None:
    _running.add(job)
    sys.setswitchinterval(_TURN)  # drawing retakes the interpreter thousands of times, and would wait 5 ms for each
    gc.freeze()  # a full collection of napari's and torch's objects stops every thread for a quarter of a second


def end(job: object) -> None:
    _running.discard(job)
    if not _running:
        sys.setswitchinterval(_USUAL_TURN)
        gc.unfreeze()
