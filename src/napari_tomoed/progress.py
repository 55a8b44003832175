"""Long computations are generators, so scripts, progress bars and widgets drive the same code."""

import functools
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float  # of the whole job, from 0 to 1
    best: Any = None  # the best result so far, for jobs that have one to keep on Cancel
    preview: Callable[[], Any] | None = None  # gives the volume so far; call it before the next step


Steps = Generator[Progress, None, T]


def finish(steps: Steps[T], report: Callable[[Progress], object] | None = None) -> T:
    """Run `steps` to the end and return its result."""
    while True:
        try:
            progress = next(steps)
        except StopIteration as end:
            return end.value
        if report:
            report(progress)


def relayed(steps: Steps[T], change: Callable[[Progress], Progress]) -> Steps[T]:
    """`steps`, with each report of progress changed on its way out."""
    while True:
        try:
            progress = next(steps)
        except StopIteration as end:
            return end.value
        yield change(progress)


def within(steps: Steps[T], start: float, end: float, **changes: Any) -> Steps[T]:
    """`steps` as the part of a longer job that lies between two fractions."""
    return relayed(steps, lambda step: replace(step, fraction=start + (end - start) * step.fraction, **changes))


class stepwise(Generic[P, T]):
    """Make a generator of progress an ordinary function; the generator stays available as `.steps`."""

    def __init__(self, steps: Callable[P, Steps[T]]) -> None:
        self.steps = steps
        functools.update_wrapper(self, steps)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(self.steps(*args, **kwargs))
