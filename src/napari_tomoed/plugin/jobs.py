"""Runs a computation off the GUI thread."""

import itertools
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

from superqt.utils import create_worker

from ..parameters.checks import one_line
from ..progress import Progress, Steps

_REPORT_EVERY = 0.25  # seconds; each report repaints the window, which holds up the kernels' threads
_PICTURE_GAPS = 1.5, 3, 5, 8  # drawing takes cores from the job, and later pictures change less


class Job:
    """`ended(outcome, value)` is called once, on the GUI thread, with "done" and the result,
    "cancelled" and the best result so far, or "failed" and a message."""

    def __init__(
        self, steps: Steps[Any], report: Callable[[Progress], None], ended: Callable[[str, Any], None], previews: bool
    ) -> None:
        self._steps, self._previews, self._cancelled = steps, previews, threading.Event()
        self._worker: Any = create_worker(self._run, _start_thread=False, _ignore_errors=True)
        self._worker.yielded.connect(report)
        self._worker.returned.connect(lambda ending: ended(*ending))
        self._worker.start()

    def cancel(self) -> None:
        self._cancelled.set()

    def _run(self) -> Generator[Progress, None, tuple[str, Any]]:
        gaps = itertools.chain(_PICTURE_GAPS, itertools.repeat(_PICTURE_GAPS[-1]))
        best, reported, picture_due = None, 0.0, time.monotonic() + next(gaps)
        try:
            while not self._cancelled.is_set():
                progress, now = next(self._steps), time.monotonic()
                best = progress.best or best
                if now - reported > _REPORT_EVERY:
                    draws = self._previews and now > picture_due and bool(progress.best or progress.preview)
                    volume = progress.preview() if draws and progress.preview else None
                    yield replace(
                        progress,
                        best=progress.best if draws else None,
                        preview=volume and (lambda volume=volume: volume),
                    )
                    reported, picture_due = now, now + next(gaps) if draws else picture_due
            return "cancelled", best
        except StopIteration as end:
            return "done", end.value
        except Exception as error:  # a worker loses a RuntimeError, such as torch's for lack of memory
            explains_itself = isinstance(error, ValueError | OSError | MemoryError)
            return "failed", ("" if explains_itself else f"{type(error).__name__}: ") + one_line(error)
        finally:
            self._steps.close()
