"""NXtomo: one sequence of frames in HDF5, each with a key that says whether it is a view, a flat or a dark."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...geometry import ConeBeam, Geometry, ParallelBeam
from ...geometry.grid import Floats
from ..raw import UNSTATED, Images, Raw
from . import datasets
from .nexus import Layout

if TYPE_CHECKING:
    from h5py import File, Group

_VIEW, _FLAT, _DARK = 0, 1, 2  # image keys
_SYNCHROTRON = 10_000  # mm; the rays of a source that is further away count as parallel
_SAME_MOTOR = 1  # degrees, within which its demanded, measured, least and greatest angles agree


def read(file: "File", layout: Layout) -> Raw:
    """One scan of an open file."""
    notes: list[str] = []
    path, entry, dataset = Path(file.filename), file[layout.entry], datasets.first(file, layout.images)
    stack = datasets.stack(dataset) if dataset else None
    keys, angles = _keys_and_angles(file, layout, notes)
    detector = file.get(layout.detector, entry)
    upside_down, mirrored = _flips(entry, detector, notes)
    geometry = _beam(entry, detector, stack.shape[1:] if stack else UNSTATED, angles, notes)
    if _sample_moves(entry, keys == _VIEW, geometry.pixel_size[1] / geometry.magnification):
        notes.append("the sample's translations change during the scan, and were left out")

    def images() -> Images:
        with datasets.opened(path) as reopened:
            datasets.require_images(reopened, layout.images)
        if stack is None or len(stack) != len(keys):
            raise ValueError(f"it has {len(stack or ())} images and {len(keys)} image keys")
        frames = stack.upside_down() if upside_down else stack
        frames = frames.cropped(slice(None), slice(None, None, -1)) if mirrored else frames
        flat, dark = (frames.picked(keys == key) if key in keys else None for key in (_FLAT, _DARK))
        times = datasets.flat_times(keys == _FLAT, keys == _VIEW)
        return Images(frames.picked(keys == _VIEW), flat, dark, True if flat or dark else None, times)

    return Raw(geometry, images, tuple(notes))


def _keys_and_angles(file: "File", layout: Layout, notes: list[str]) -> tuple[NDArray[np.number], Floats]:
    """The key of each frame, and the angle of each view."""
    lists = {path: datasets.degrees(found) for path in layout.angles if (found := datasets.first(file, path))}
    if not lists:
        raise ValueError(f"it lacks the angles: link them as {layout.entry}/sample/rotation_angle")
    stated, lengths = datasets.first(file, *layout.keys), [len(angles) for angles in lists.values()]
    keys = datasets.listed(stated) if stated else np.full(lengths[0], _VIEW)
    views, unused = keys == _VIEW, np.count_nonzero(~np.isin(keys, (_VIEW, _FLAT, _DARK)))
    if not views.any():
        raise ValueError("its image keys mark no frame as a view")
    if unused:
        notes.append(f"{unused} frames that are marked as invalid or for alignment were left out")
    fitting = {path: angles[views] if len(angles) == len(keys) else angles for path, angles in lists.items()}
    fitting = {path: angles for path, angles in fitting.items() if len(angles) == views.sum()}
    if not fitting:
        raise ValueError(f"it has {len(keys)} image keys and {lengths[0]} angles")
    if layout.defined:
        return keys, next(iter(fitting.values()))
    rotation = _rotation_among(fitting, layout.entry)
    notes.append(f"the entry is not defined as NXtomo: {layout.images} was taken as the images, {rotation} as angles")
    return keys, fitting[rotation]


def _rotation_among(motors: dict[str, Floats], entry: str) -> str:
    """The path of the one motor that turns."""
    turning = [path for path, angles in motors.items() if np.ptp(angles) > _SAME_MOTOR]
    if not turning or any(np.abs(motors[path] - motors[turning[0]]).max() > _SAME_MOTOR for path in turning):
        raise ValueError(
            f"it is not clear which of {', '.join(turning or motors)} is the rotation: "
            f"link the angles as {entry}/sample/rotation_angle"
        )
    return turning[0]


def _flips(entry: "Group", detector: "Group", notes: list[str]) -> tuple[bool, bool]:
    """Whether the images are upside down, and whether mirrored. A half turn about the beam does both."""
    if "transformations" not in detector:
        upside_down, mirrored = (bool(datasets.number(datasets.first(detector, f"{axis}_flipped"))) for axis in "yx")
        return upside_down, mirrored
    across, up = (1, 2) if _has_esrf_axes(entry) else (0, 1)
    upside_down = mirrored = False
    for name in datasets.in_order(detector["transformations"]):
        step = datasets.first(detector["transformations"], name)
        if step is None or name == "gravity" or not datasets.number(step):
            continue
        turns = datasets.text(step.attrs.get("transformation_type", "")) == "rotation"
        angle = datasets.degrees(step)[0] if turns else 0
        half_turns = round(angle / 180)
        if abs(angle - 180 * half_turns) > 45:
            raise ValueError(
                f"its detector is turned by {angle:g}° ({name}), and only half turns are applied: "
                "turn the images yourself, and give them to import_scan"
            )
        if half_turns % 2:
            axis = np.abs(step.attrs["vector"]).argmax()
            upside_down, mirrored = upside_down ^ bool(axis != up), mirrored ^ bool(axis != across)
        if not turns or not np.isclose(angle, 180 * half_turns):
            notes.append(f"the detector's shift or tilt in transformations/{name} was left out")
    return upside_down, mirrored


def _has_esrf_axes(entry: "Group") -> bool:
    """Before its version 3, nxtomo had the beam along x and z up. NeXus has the beam along z and y up."""
    system = datasets.text(entry.attrs.get("NeXus_Coordinate_System", ""))
    return system == "esrf" if system else datasets.text(entry.attrs.get("version", "")).startswith("1")


def _beam(entry: "Group", detector: "Group", shape: tuple[int, ...], angles: Floats, notes: list[str]) -> Geometry:
    """The pixel size at the sample counts first, since it allows for the optics in front of the camera."""
    at_sample, at_detector = _pixel(entry, "sample/", notes), _pixel(detector, "", notes)
    source = abs(datasets.length(datasets.first(entry, "instrument/source/distance"), "mm"))  # upstream is negative
    behind = abs(datasets.length(datasets.first(detector, "distance"), "mm"))
    magnification = 1.0
    if source and behind:
        magnification += behind / source
    elif source and at_sample.all():
        magnification = max(1.0, at_detector[1] / at_sample[1])
    pixel = at_sample if at_sample.all() else at_detector / magnification
    if not pixel.all():
        notes.append(datasets.NO_PITCH)
    elif source < _SYNCHROTRON and magnification > 1:
        return ConeBeam(
            source_origin=source,
            source_detector=source * magnification,
            detector_shape=shape,
            pixel_size=pixel * magnification,
            angles=angles,
        )
    if source:
        cause = "" if source >= _SYNCHROTRON else ": a cone beam needs the detector's distance and pixel size"
        notes.append(f"the rays of a source {source / 1000:g} m away were taken as parallel{cause}")
    return ParallelBeam(detector_shape=shape, pixel_size=pixel if pixel.all() else 1, angles=angles)


def _pixel(group: "Group", prefix: str, notes: list[str]) -> Floats:
    """Height and width, or zeros."""
    height, width = (datasets.pixel_size(group, f"{prefix}{axis}_pixel_size", notes) for axis in "yx")
    return np.array([height or width, width or height])


def _sample_moves(entry: "Group", views: NDArray[np.bool_], pixel: float) -> bool:
    """By more than a pixel among the views, as in a helical scan."""
    motors = filter(None, (datasets.first(entry, f"sample/{axis}_translation") for axis in "xyz"))
    logged = [motor for motor in motors if motor.size == len(views) and motor.dtype.kind in "fiu"]
    return any(np.ptp(datasets.listed(motor)[views]) * datasets.scale(motor, "mm") > pixel for motor in logged)
