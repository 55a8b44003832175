"""Files whose names count up. Beside its counter, a name may hold an angle or a time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_NUMBER = re.compile(r"[-+]?\d+(?:[.,p]\d+)?")
_GAP = 1.5  # times the shortest step, which leaves room for rounded angles


@dataclass(frozen=True)
class Run:
    """Files in the order of their `numbers`. A file that belongs to no others is a run of one."""

    files: tuple[Path, ...]
    numbers: tuple[float, ...]

    def whole(self) -> list[Path]:
        """The files, unless one is missing among them or two have the same number."""
        steps = np.diff(self.numbers)
        shortest = steps.min(initial=np.inf)
        if shortest == 0:
            raise ValueError(f"{self._pair(int(steps.argmin()))} have the same number")
        gaps = np.flatnonzero(steps > _GAP * shortest).tolist()
        if gaps:
            missing = self.numbers[gaps[0]] + shortest
            raise ValueError(f"image number {missing:.10g} is missing between {self._pair(gaps[0])}")
        return list(self.files)

    def _pair(self, place: int) -> str:
        return f"{self.files[place].name} and {self.files[place + 1].name}"


def runs_in(files: Sequence[Path]) -> list[Run]:
    """All the files, as runs, with the longest first."""
    alike = defaultdict(list)
    for file in files:
        alike[_NUMBER.sub("/", file.name.lower())].append(file)
    runs = [run for group in alike.values() for run in _split(group)]
    return sorted(runs, key=lambda run: -len(run.files))


def named(files: Sequence[Path]) -> str:
    """For a note: each run by its first and last file."""
    ends = [" to ".join(dict.fromkeys([run.files[0].name, run.files[-1].name])) for run in runs_in(files)]
    return ", ".join(ends[:4]) + (" and more" if len(ends) > 4 else "")


def left_out(files: Sequence[Path]) -> tuple[str, ...]:
    """A note on images that were not read, if there are any."""
    return (f"of the folder's images, {len(files)} went unread: {named(files)}",) if files else ()


def _split(files: list[Path]) -> list[Run]:
    """Names that differ only in numbers. One that the counter does not determine tells runs apart."""
    written = zip(*(_NUMBER.findall(file.name.lower()) for file in files), strict=True)
    columns = [column for column in written if len(set(column)) > 1]
    if not columns:
        return [Run((file,), (0.0,)) for file in files]
    counting = max(reversed(columns), key=_likeness_to_a_counter)
    counter = _values(counting)
    labels = [column for column in columns if len(set(zip(counting, column, strict=True))) > len(set(counting))]
    runs = defaultdict(list)
    for number, file, *label in sorted(zip(counter, files, *labels, strict=True)):
        runs[tuple(label)].append((file, number))
    return [Run(*zip(*run, strict=True)) for run in runs.values()]


def _likeness_to_a_counter(column: Sequence[str]) -> tuple[bool, bool, bool]:
    """Whether it mostly rises by one, never repeats, and is padded to one width."""
    distinct = np.unique(_values(column))
    rises = 2 * np.count_nonzero(np.diff(distinct) == 1) >= len(distinct)
    is_unique = len(distinct) == len(column)
    return bool(rises), is_unique, is_unique and len(set(map(len, column))) == 1


def _values(column: Sequence[str]) -> list[float]:
    """A minus, or a number and a point, with which all of them begin is only part of the name."""
    numbers = [re.sub("[,p]", ".", text) for text in column]
    starts = {number[: number.find(".") + 1] for number in numbers}
    if len(starts) == 1:
        numbers = [number.removeprefix(*starts) for number in numbers]
    if all(number.startswith("-") for number in numbers):
        return [-float(number) for number in numbers]
    return [float(number) for number in numbers]
