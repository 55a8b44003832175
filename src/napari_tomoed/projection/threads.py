"""Compilation settings for the CPU kernels, and the lock around their threads."""

import threading
from typing import Any

import numba
import torch  # noqa: F401  # first, so that Numba shares torch's OpenMP threads and does not compete with them


def _can_cache() -> bool:
    """Numba tries the package's folder, then the user's cache. If it can write to neither, each process compiles."""
    try:
        numba.njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


_OPTIONS = {"nogil": True, "cache": _can_cache(), "error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}

parallel: Any = numba.njit(parallel=True, **_OPTIONS)
serial: Any = numba.njit(_nrt=False, **_OPTIONS)  # allocates nothing, so it need not count references
inlined: Any = numba.njit(_nrt=False, forceinline=True, **_OPTIONS)

# Numba's fallback thread pool aborts the process when two Python threads enter it.
LOCK = threading.Lock()
