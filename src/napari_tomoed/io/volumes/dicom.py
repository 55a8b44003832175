"""DICOM and DICONDE: which series a folder holds, and what their values mean."""

import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from ...data import Volume
from ...data.lazy import EAGER_IF_PACKED, Lazy
from ...data.parts import from_hounsfield
from ...data.resampling import air_level
from ...parameters import checks
from ..several import Several
from . import dicom_stacking as stacking
from .axes import placed
from .dicom_frames import Frame, frames_of

type Series = list[Frame]

_AIR = -1000.0  # HU
_NAMED = 3  # files in a note


def is_dicom(path: Path) -> bool:
    """By its content, since DICOM files often have no suffix; or by the suffix, since old ones have no mark."""
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")


def recognises(path: Path) -> bool:
    """Whether this is a DICOM file, or a folder that has one."""
    return is_dicom(path) if path.is_file() else bool(_files_in(path))


def read(path: Path) -> Several:
    """The series of a folder, the largest of CT first. A slice stands for its folder, with its own series first."""
    named = path if path.is_file() and path.name.upper() != "DICOMDIR" else None
    frames, damaged = _frames_in(path if path.is_dir() else path.parent, named)
    slices = [frame for frame in frames if _is_slice(frame)]
    if named and not any(frame.file == named for frame in slices):
        raise ValueError("it is a scout, a colour image or a report, and no slice of a volume: open its folder")
    if not slices:
        raise ValueError("; ".join(["it holds no slices of a volume", *damaged[:_NAMED]]))
    notes = [f"DICOM files were left out ({len(damaged)}): {'; '.join(damaged[:_NAMED])}"] * bool(damaged)
    if len(frames) > len(slices):
        notes.append(f"scouts and colour images were left out ({len(frames) - len(slices)})")

    def rank(series: Series) -> tuple[bool, bool, int]:
        is_ct_volume = len(series) > 1 and series[0].text("Modality") == "CT"
        return any(frame.file == named for frame in series), is_ct_volume, len(series)

    found = sorted(_series_of(slices), key=rank, reverse=True)
    return Several("series", {name: partial(_volume, series, notes) for name, series in _by_name(found).items()})


def _files_in(folder: Path) -> list[Path]:
    """In the order of the numbers in their names. A DICOMDIR stands for all the folders below it."""
    has_directory = any(file.name.upper() == "DICOMDIR" for file in folder.iterdir())
    files = folder.rglob("*") if has_directory else folder.iterdir()
    found = [file for file in files if file.is_file() and not file.name.startswith(".") and is_dicom(file)]
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _frames_in(folder: Path, named: Path | None) -> tuple[list[Frame], list[str]]:
    """All frames, and what is wrong with the files that gave none."""
    frames, damaged = [], []
    files = _files_in(folder)
    for file in files if named is None or named in files else [named]:
        try:
            frames += frames_of(file)
        except Exception as error:  # pydicom fails in many ways on a damaged file
            if file == named:
                raise
            damaged.append(f"{file.name}: {checks.one_line(error)}")
    return frames, damaged


def _is_slice(frame: Frame) -> bool:
    is_scout = re.search("LOCALIZER|SCOUT|TOPOGRAM", frame.text("ImageType").upper())
    return not is_scout and frame.text("PhotometricInterpretation").startswith("MONOCHROME")


def _series_of(frames: list[Frame]) -> list[Series]:
    """Slices of one series, shape and direction. Some programs give each slice a series UID of its own."""
    uids_count = len({frame.text("SeriesInstanceUID") for frame in frames}) < len(frames)
    groups = defaultdict(list)
    for frame in frames:
        series = (frame.text("SeriesInstanceUID") if uids_count else "", frame.text("SeriesNumber"))
        size = stacking.pixel_size(frame)
        pixels = (frame.shape, None if size is None else f"{size[0]:.3g} {size[1]:.3g}")
        groups[series, pixels, tuple(stacking.directions(frame).round(2).flat)].append(frame)
    return [one for group in groups.values() for one in _passes(_without_copies(group))]


def _without_copies(frames: list[Frame]) -> list[Frame]:
    """A slice is the same as another if it has that one's UID, number and position."""
    unique = {}
    for frame in frames:
        marks = [frame.text(keyword) for keyword in ("SOPInstanceUID", "InstanceNumber", "ImagePositionPatient")]
        unique[(*marks, frame.index) if all(marks) else (frame,)] = frame
    return list(unique.values())


def _passes(frames: list[Frame]) -> list[Series]:
    """A series that covers the same places several times, as over a heartbeat, has a volume for each time."""
    places = stacking.positions(frames)
    if places is None:
        return [frames]
    place_of = dict(zip(frames, map(tuple, places), strict=True))
    visits: Counter[tuple[float, ...]] = Counter()
    passes = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: (frame.number("AcquisitionNumber"), frame.number("InstanceNumber"))):
        passes[visits[place_of[frame]]].append(frame)
        visits[place_of[frame]] += 1
    return list(passes.values())


def _by_name(found: list[Series]) -> dict[str, Series]:
    """As viewers list them: by number and description."""
    named = {}
    repeats: Counter[str] = Counter()
    for series in found:
        name = f"series {series[0].text('SeriesNumber')} {series[0].text('SeriesDescription')}".strip()
        repeats[name] += 1
        named[name if repeats[name] == 1 else f"{name} ({repeats[name]})"] = series
    return named


def _volume(series: Series, notes: list[str]) -> Volume:
    stack = stacking.stacked(series)
    frames, middle = stack.frames, stack.frames[len(series) // 2]
    other_values = _why_not_hounsfield(middle)
    air = _air_of(middle) if other_values else _AIR
    images = Lazy((len(frames), *middle.shape), lambda index, rows: _values(frames[index], air)[rows])
    images, step, spacing_notes = stacking.evenly_spaced(images, stack)

    volume = Volume(images[:] if images.size <= EAGER_IF_PACKED else images)
    volume = volume.noted(f"its values were kept, since {other_values}") if other_values else from_hounsfield(volume)
    size = stacking.pixel_size(middle)
    if size is None:  # a step in mm says nothing about pixels of unknown size
        steps = stacking.directions(middle)
    else:
        steps = np.vstack([stacking.directions(middle)[:2] * size[:, None], step])
    if len(frames) == 1:  # a lone slice stays one, however it was tilted
        steps = np.diag(np.linalg.norm(steps, axis=1))
    lying = placed(volume.data, steps.T, in_mm=size is not None, air=None if other_values else 0.0)
    return lying.noted(*volume.notes, *stack.notes, *spacing_notes, *notes)


def _why_not_hounsfield(frame: Frame) -> str:
    """Empty for Hounsfield units. Industrial scanners often call plain grey values CT."""
    unit = frame.text("RescaleType").upper()
    if unit and not unit.startswith(("HU", "HOUNSFIELD")):
        return f"their unit is {unit} and not HU"
    if not unit and frame.text("Modality") != "CT":
        return f"its modality is {frame.text('Modality') or 'unknown'} and not CT"
    if not unit and ("DICONDE" in frame.text("SoftwareVersions").upper() or not frame.text("RescaleIntercept")):
        return "it does not give them in HU"
    if frame.text("PixelRepresentation") == "0" and frame.number("RescaleIntercept") > _AIR / 2:
        return "their scale does not reach down to air, as that of HU would"
    return ""


def _values(frame: Frame, air: float) -> np.ndarray:
    """With the frame's own slope and intercept, and with `air` for padding."""
    stored = frame.stored()
    values = stored * frame.number("RescaleSlope", 1) + frame.number("RescaleIntercept")
    return np.where(_is_padding(frame, stored), air, values)


def _air_of(frame: Frame) -> float:
    """The level of air among values that are not HU."""
    values = _values(frame, np.nan)
    measured = values[np.isfinite(values)]
    return air_level(measured) if measured.size else 0.0


def _is_padding(frame: Frame, stored: np.ndarray) -> np.ndarray:
    if not frame.text("PixelPaddingValue"):
        return np.zeros(stored.shape, bool)
    value = frame.number("PixelPaddingValue")
    ends = np.array([value, frame.number("PixelPaddingRangeLimit", value)], int)
    ends = ends.astype(
        np.int16 if frame.number("PixelRepresentation") else np.uint16
    )  # often written with the wrong sign
    return (stored >= ends.min()) & (stored <= ends.max())
