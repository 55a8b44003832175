"""Independent jobs, run here one after another or on a Dask cluster."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .progress import Progress, Steps, finish, within

T = TypeVar("T")


def spread(
    job: Callable[..., Steps[T]], arguments: Sequence[tuple], client: Any, start: float = 0, end: float = 1
) -> Steps[list[T]]:
    """`job(*each)` for each of `arguments`, as the part of a longer job between two fractions."""
    share = (end - start) / max(1, len(arguments))
    if client is None:
        results = []
        for number, each in enumerate(arguments):
            results.append((yield from within(job(*each), start + number * share, start + (number + 1) * share)))
        return results
    if not hasattr(client, "submit"):
        raise ValueError(f"client must be a dask.distributed.Client, got {type(client).__name__}")
    futures = [client.submit(_run, job, _Opaque(each), pure=False) for each in arguments]
    try:
        while (done := sum(future.done() for future in futures)) < len(futures):
            yield Progress(f"{done} of {len(futures)} jobs done on the cluster", start + done * share)
            time.sleep(0.05)
        return [future.result() for future in futures]
    finally:
        client.cancel(futures)


class _Opaque:
    """Dask would look inside tuples and dataclasses for tasks."""

    def __init__(self, arguments: tuple) -> None:
        self.arguments = arguments


def _run(job: Callable[..., Steps[T]], packed: _Opaque) -> T:
    return finish(job(*packed.arguments))
