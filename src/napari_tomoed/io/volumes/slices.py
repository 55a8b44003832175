"""A folder of numbered slices."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...data import Volume
from ...parameters.units import NO_SPACING
from .. import series
from ..runs import Run, left_out, named, runs_in
from ..several import Several
from . import tiff


def read(folder: Path) -> Several:
    """Each run of numbered images is a volume, and goes by the name of its first file. The longest comes first."""
    files = series.images_in(folder)
    runs = runs_in(files)
    single = [run.files[0] for run in runs if len(run.files) == 1]
    if len(single) == len(files):
        way_out = f"; to open one of its images, name it: {named(files)}" if files else ""
        raise ValueError(f"the folder holds no scanner's file, no volume and no numbered slices{way_out}")

    def volume(run: Run) -> Volume:
        return volume_of(run.whole()).noted(*left_out(single))

    return Several("runs of slices", {run.files[0].name: partial(volume, run) for run in runs if len(run.files) > 1})


def volume_of(files: Sequence[Path]) -> Volume:
    """With the spacing and the value scale that the first file states."""
    values = series.stacked(files)
    if files[0].suffix.lower() not in series.TIFF:
        return Volume(values.loaded_if_small()).noted(NO_SPACING)
    volume = tiff.described(values, files[0])
    if len(values) > len(files) > 1:
        return volume.noted(f"the {len(values)} pages of {len(files)} files were joined")
    return volume
