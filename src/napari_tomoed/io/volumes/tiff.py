"""TIFF stacks: our own, OME's, ImageJ's and plain ones."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...data import Scan, Volume
from ...data.lazy import EAGER_IF_PACKED, Array, Lazy
from .. import records
from ..several import Several
from . import tiff_metadata
from .tiff_stacks import AXES, Slices, greys, opened, stacks_in

if TYPE_CHECKING:
    from tifffile import TiffFile


def recognises(path: Path) -> bool:
    """Stacks of grey slices. Photographs, single images, channels and time series are left to other readers."""
    with opened(path) as file:
        record = tiff_metadata.record(file)
        if record:
            return _slices_written(record) in (None, len(file.pages))
        stacks = list(stacks_in(file).values())
        if not stacks or set(file.series[stacks[0].series].axes) & set("CT") or stacks[0].axis in AXES:
            return False
        try:
            return len(greys(file, stacks[0])) > 0
        except ValueError:  # in colour
            return False


def read(path: Path) -> Volume | Scan | Several:
    """What we stored, or else each series, channel and time point as a volume."""
    with opened(path) as file:
        record, stacks = tiff_metadata.record(file), stacks_in(file)
        if record:
            return _restored(file, record, next(iter(stacks.values()), Slices([(0, 0)])))
        if not stacks:
            shape = file.pages.first.shape
            raise ValueError(f"it should hold a stack of grey slices, and has one image of shape {shape}")
        lone = len(file.series) - len({number for slices in stacks.values() for number, _ in slices.places})
    notes = [f"single images outside its stacks were left out: {lone}"] if lone else []
    return Several("stacks", {name: partial(_volume, path, slices, notes) for name, slices in stacks.items()})


def described(values: Lazy, first_slice: Path) -> Volume:
    """The slices of a folder as stored, with the spacing and the value scale that the first of them states."""
    with opened(first_slice) as file:
        record, spacing = tiff_metadata.record(file), tiff_metadata.spacing(file)
        values, notes = tiff_metadata.calibrated(values, file)
    written = _slices_written(record) if record else None
    if record and written == len(values):
        volume = records.restored(values.loaded_if_small(), record)
        assert isinstance(volume, Volume)
        return volume
    if written:
        notes.append(f"the folder holds {len(values)} slices, and {written} were written")
    return spacing.volume(values.loaded_if_small()).noted(*notes)


def pages_of(path: Path) -> Lazy | None:
    """The images of a file that has several, with the values that ImageJ shows; None if it has only one."""
    with opened(path) as file:
        if len(file.pages) == 1 and not file.is_imagej:
            return None
        stacks = list(stacks_in(file).values())
        if len(stacks) > 1:
            raise ValueError(f"{path} holds {len(stacks)} series, channels or time points: save one of them alone")
        return Lazy.over(_values(file, stacks[0])[0]) if stacks else None


def may_be_among(path: Path, count: int) -> bool:
    """Whether the file could hold some of a folder's `count` images: it has fewer, and is no stack of ours."""
    with suppress(Exception), opened(path) as file:  # tifffile fails in many ways on other files
        return len(file.pages) < count and not (file.is_ome and tiff_metadata.record(file))
    return False


def _restored(file: "TiffFile", record: records.Record, slices: Slices) -> Volume | Scan:
    written = _slices_written(record)
    if written not in (None, len(slices.places)):
        raise ValueError(f"it holds {len(slices.places)} of {written} slices: if they are in a folder, open that")
    return records.restored(_values(file, slices)[0], record)


def _slices_written(record: records.Record) -> int | None:
    """None for a scan."""
    records.check_version(record)
    return None if "geometry" in record else record["grid"]["shape"][0]


def _volume(path: Path, slices: Slices, notes: list[str]) -> Volume:
    with opened(path) as file:
        values, value_notes = _values(file, slices)
        volume = tiff_metadata.spacing(file, slices.series).volume(values).noted(*value_notes, *notes)
    return volume.noted(f"its {AXES[slices.axis]}s were taken as slices") if slices.axis in AXES else volume


def _values(file: "TiffFile", slices: Slices) -> tuple[Array | Lazy, list[str]]:
    """An array, or for a large file a lazy one, and notes on it."""
    values, notes = tiff_metadata.calibrated(greys(file, slices), file)
    packed = not file.series[slices.series].dataoffset
    return values[:] if packed and values.size <= EAGER_IF_PACKED else values.loaded_if_small(), notes
