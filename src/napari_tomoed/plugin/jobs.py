"""Runs a computation off the GUI thread."""

import itertools
import threading
import time
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass

from superqt.utils import create_worker

from ..data import Volume
from ..progress import Improving

_REPORT_EVERY = 0.25  # seconds; each report repaints the window, which holds up the kernels' threads
_PICTURE_GAPS = 1.5, 3, 5, 8  # seconds; drawing takes cores from the job, and later pictures change less


@dataclass(frozen=True)
class Update[Best]:
    """How far a job has come. It has a `best` or a `preview` only when a picture is due."""

    stage: str
    fraction: float
    best: Best | None = None
    preview: Volume | None = None


@dataclass(frozen=True)
class Done[Result]:
    """The job ran to its end."""

    result: Result


@dataclass(frozen=True)
class Cancelled[Best]:
    """The job was stopped, with its best result so far if it had one."""

    best: Best | None


@dataclass(frozen=True)
class Failed:
    """The job raised an error."""

    error: Exception


type Outcome[Result, Best] = Done[Result] | Cancelled[Best] | Failed


class Job[Result, Best]:
    """Starts at once. On the GUI thread, it calls `report` a few times a second, and at last `ended`."""

    def __init__(
        self,
        steps: Improving[Best, Result],
        report: Callable[[Update[Best]], None],
        ended: Callable[[Outcome[Result, Best]], None],
        previews: bool,
    ) -> None:
        self._steps, self._previews, self._cancelled = steps, previews, threading.Event()
        self._worker = create_worker(self._run, _start_thread=False, _ignore_errors=True)
        self._worker.yielded.connect(report)
        self._worker.returned.connect(ended)
        self._worker.start()

    def cancel(self) -> None:
        """Stop after the step that is under way."""
        self._cancelled.set()

    def _run(self) -> Generator[Update[Best], None, Outcome[Result, Best]]:
        try:
            return (yield from self._advance())
        except Exception as error:  # a worker loses a RuntimeError, such as torch's for lack of memory
            traceback.clear_frames(error.__traceback__)  # keeps the lines, and frees the arrays
            return Failed(error)
        finally:
            self._steps.close()

    def _advance(self) -> Generator[Update[Best], None, Outcome[Result, Best]]:
        gaps = itertools.chain(_PICTURE_GAPS, itertools.repeat(_PICTURE_GAPS[-1]))
        best, reported, picture_due = None, 0.0, time.monotonic() + next(gaps)
        while not self._cancelled.is_set():
            try:
                progress = next(self._steps)
            except StopIteration as end:
                return Done(end.value)
            best, now = progress.best or best, time.monotonic()
            if now - reported <= _REPORT_EVERY:
                continue
            reported = now
            if self._previews and now > picture_due and (progress.best or progress.preview):
                picture_due = now + next(gaps)
                preview = progress.preview() if progress.preview else None
                yield Update(progress.stage, progress.fraction, progress.best, preview)
            else:
                yield Update(progress.stage, progress.fraction)
        return Cancelled(best)
