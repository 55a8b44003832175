"""Long computations are generators, so scripts, progress bars and widgets drive the same code."""

import functools
import inspect
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Never, Protocol, cast, get_args, runtime_checkable

from .data import Volume


@dataclass(frozen=True)
class Progress[Best]:
    stage: str
    fraction: float  # of the whole job, from 0 to 1
    best: Best | None = None  # the best result so far, for jobs that have one to keep on Cancel
    preview: Callable[[], Volume] | None = None  # gives the volume so far; call it before the next step


type Improving[Best, Result] = Generator[Progress[Best], None, Result]  # a job with a best-so-far
type Steps[Result] = Generator[Progress[Never], None, Result]  # and one without


def finish[Best, Result](
    steps: Improving[Best, Result], report: Callable[[Progress[Best]], object] | None = None
) -> Result:
    """Run `steps` to the end and return its result."""
    while True:
        try:
            progress = next(steps)
        except StopIteration as end:
            return end.value
        if report:
            report(progress)


def relayed[Best, Other, Result](
    steps: Improving[Best, Result], change: Callable[[Progress[Best]], Progress[Other]]
) -> Improving[Other, Result]:
    """`steps`, with each report of progress changed on its way out."""
    while True:
        try:
            progress = next(steps)
        except StopIteration as end:
            return end.value
        yield change(progress)


def offering[Best, Other, Result](
    best: Callable[[Best | None], Other | None], steps: Improving[Best, Result]
) -> Improving[Other, Result]:
    """`steps`, with a best-so-far that is made from their own."""
    return relayed(steps, lambda step: Progress(step.stage, step.fraction, best(step.best), step.preview))


def keeping[Other, Result](best: Other | None, steps: Improving[object, Result]) -> Improving[Other, Result]:
    """`steps`, during which the best-so-far stays `best`."""
    return offering(lambda _: best, steps)


@dataclass(frozen=True)
class Stage:
    """A share of a job's progress."""

    start: float = 0.0
    end: float = 1.0

    def run[Best, Result](
        self, steps: Improving[Best, Result], label: str = "", *, previews: bool = True
    ) -> Improving[Best, Result]:
        """`steps`, with their progress scaled to this share. A `label` replaces theirs."""

        def scaled(step: Progress[Best]) -> Progress[Best]:
            preview = step.preview if previews else None
            return replace(step, stage=label or step.stage, fraction=self._at(step.fraction), preview=preview)

        return relayed(steps, scaled)

    def among[Item](self, items: Sequence[Item]) -> Iterator[tuple[Item, "Stage"]]:
        """Each item with an equal part of this stage."""
        for done, item in enumerate(items):
            yield item, Stage(self._at(done / len(items)), self._at((done + 1) / len(items)))

    def round(self, done: int, share: float) -> "Stage":
        """For rounds whose number is not known: each takes this `share` of what the earlier ones left."""
        return Stage(self._at(1 - (1 - share) ** done), self._at(1 - (1 - share) ** (done + 1)))

    def _at(self, fraction: float) -> float:
        return self.start + (self.end - self.start) * fraction


WHOLE_JOB = Stage()


def stages(**weights: float) -> dict[str, Stage]:
    """A job's stages by name, in order. A weight is the stage's usual time, in any unit."""
    total, start, found = sum(weights.values()), 0.0, {}
    for name, weight in weights.items():
        found[name] = Stage(start, start + weight / total)
        start += weight / total
    return found


@runtime_checkable
class Stepwise[**Arguments, Best, Result](Protocol):
    """A function that can also run step by step."""

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...

    def steps(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Improving[Best, Result]: ...


def stepwise[**Arguments, Best, Result](
    steps: Callable[Arguments, Improving[Best, Result]],
) -> Stepwise[Arguments, Best, Result]:
    """Make a generator of progress an ordinary function; the generator stays available as `.steps`."""

    @functools.wraps(steps)
    def function(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return finish(steps(*args, **kwargs))

    signature = inspect.signature(steps)
    result = get_args(signature.return_annotation)[-1]
    vars(function).update(steps=steps, __signature__=signature.replace(return_annotation=result))
    steps.__qualname__ += ".steps"  # where a cluster's workers find it
    return cast(Stepwise[Arguments, Best, Result], function)
