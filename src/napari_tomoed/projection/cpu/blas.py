"""Keeps NumPy's and SciPy's own threads from competing with the kernels'.

After each matrix product they spin, waiting for the next. Where small products alternate with projections, that more
than doubles a job's time on two cores.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401  # so that its BLAS is found too
from threadpoolctl import ThreadpoolController

_LOCK, _LIMIT = threading.RLock(), ExitStack()  # a collected generator may leave at any moment
_holders: list[object] = []
_libraries = functools.cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last of several jobs to end lifts it."""
    holder = object()
    with _LOCK:
        if not _holders:
            _LIMIT.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders.append(holder)
    try:
        yield
    finally:
        with _LOCK:
            _holders.remove(holder)
            if not _holders:
                _LIMIT.close()
