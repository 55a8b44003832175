"""Independent jobs, run here one after another or on a Dask cluster."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from .progress import WHOLE_JOB, Improving, Progress, finish

if TYPE_CHECKING:
    from distributed import Client

type Job[Best, Result] = Callable[[], Improving[Best, Result]]
_POLL = 0.05  # seconds


def spread[Best, Result](jobs: Sequence[Job[Best, Result]], client: "Client | None") -> Improving[Best, list[Result]]:
    """The result of each job. For a cluster, a job must be a `functools.partial` of a module's function."""
    if client is None:
        results = []
        for job, stage in WHOLE_JOB.among(jobs):
            results.append((yield from stage.run(job())))
        return results
    if not hasattr(client, "submit"):
        raise ValueError(f"client must be a dask.distributed.Client, got {type(client).__name__}")
    futures = [client.submit(partial(_run, job), pure=False) for job in jobs]
    try:
        while (done := sum(future.done() for future in futures)) < len(futures):
            yield Progress(f"{done} of {len(futures)} jobs done on the cluster", done / len(futures))
            time.sleep(_POLL)
        return [future.result() for future in futures]
    finally:
        client.cancel(futures)


def _run[Best, Result](job: Job[Best, Result]) -> Result:
    return finish(job())
