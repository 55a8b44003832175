"""Tries a reading in a second process first.

On some damaged files the HDF5 library loops for ever, and it and SciPy's MATLAB reader crash. Neither can be caught
or interrupted in the process that calls them. The second process is started once, and ends with the first.
"""

import atexit
import faulthandler
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

_SECONDS, _SECONDS_PER_MB, _MOST_SECONDS = 3, 2, 60  # of processor time, so that a slow disk does not count
_READY = b"."


def rehearse(library: str, reading: Callable[[Path], object], path: Path) -> None:
    """Refuse the file if `reading`, which must be picklable, hangs or crashes on it. Its own errors are ignored."""
    seconds = min(_SECONDS + _SECONDS_PER_MB * path.stat().st_size / 1e6, _MOST_SECONDS)
    request = pickle.dumps((library, reading, path.absolute(), seconds))
    if not _understudies.setdefault(os.getpid(), _Understudy()).survives(request):
        raise ValueError(f"it is damaged: {library} hangs or crashes on it")


class _Understudy:
    """The second process, which is replaced when it dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def survives(self, request: bytes) -> bool:
        with self._lock:
            answered = False
            try:
                process = self._running()
                requests = cast(IO[bytes], process.stdin)
                requests.write(request)
                requests.flush()
                answered = _is_ready(process)
            finally:
                if not answered:  # after an interrupt too, since its late answer would pass for the next
                    self.stop()
            return answered

    def stop(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
        self._process = None

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._process and self._process.poll() is None:
            return self._process
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        if not _is_ready(self._process):
            raise RuntimeError(f"such files are first tried in a second process, and {sys.executable} does not start")
        return self._process


def _is_ready(process: "subprocess.Popen[bytes]") -> bool:
    """Waits for its sign, past whatever else it prints. False if it ends first."""
    return any(line.strip() == _READY for line in cast(IO[bytes], process.stdout))


def _serve() -> None:
    """The second process's whole life, which the end of its input ends."""
    while True:
        print(f"\n{_READY.decode()}", flush=True)
        library, reading, path, seconds = pickle.load(sys.stdin.buffer)
        with suppress(Exception):
            importlib.import_module(library)  # off the clock, since a first import may have to compile
            _die_after(seconds)
            reading(path)
        _die_after(0)


def _die_after(seconds: float) -> None:
    """Zero lifts the limit. Windows has no timer of processor time, so there the clock counts, more generously."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(5 * seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


_understudies: dict[int, _Understudy] = {}  # by process, since a forked one must not share its parent's pipes
atexit.register(lambda: _understudies.get(os.getpid(), _Understudy()).stop())
