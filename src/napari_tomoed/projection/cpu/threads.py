"""Compilation settings for the CPU kernels, and how their threads divide the work."""

import threading
from collections.abc import Callable
from typing import TypeVar

import numba
import numpy as np
import torch  # noqa: F401  # first, so that Numba shares torch's OpenMP threads and does not compete with them

Kernel = TypeVar("Kernel", bound=Callable[..., object])


def _can_cache() -> bool:
    """Numba tries the package's folder, then the user's cache. If it can write to neither, each process compiles."""
    try:
        numba.njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


_OPTIONS = {"nogil": True, "cache": _can_cache(), "error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}

parallel: Callable[[Kernel], Kernel] = numba.njit(parallel=True, **_OPTIONS)
# These two allocate nothing, so they need not count references.
serial: Callable[[Kernel], Kernel] = numba.njit(_nrt=False, **_OPTIONS)
inlined: Callable[[Kernel], Kernel] = numba.njit(_nrt=False, forceinline=True, **_OPTIONS)

# Numba's fallback thread pool aborts the process when two Python threads enter it.
LOCK = threading.Lock()


@inlined
def turns(
    forward: bool, thread: np.int64, threads: int, planes: int, group: int, fans: int, longest: int
) -> tuple[range, range, int]:
    """The first plane of each group and the first fan of each run that one thread projects, and a run's length.

    Threads divide the runs going forward and the groups going back, so none writes where another does.
    """
    run = min(longest, 1 + fans // (8 * threads))
    if forward:
        return range(0, planes, group), range(thread * run, fans, threads * run), run
    return range(thread * group, planes, threads * group), range(0, fans, run), run
