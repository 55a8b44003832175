"""TESCAN, XRE and FleX-ray folders: settings files beside `scan_*`, `io*` and `di*` images."""

import re
from pathlib import Path

import numpy as np

from ...geometry import ConeBeam
from ...geometry.grid import Floats
from .. import series
from ..raw import Images, Raw
from ..roles import flat_times
from ..text import Settings, beside

_FILES = (r"data settings xre\.txt", r"acquisition settings xre\.txt", r"scan settings\.txt")
_VIEW_COUNT = ("number projections", "total projections", "# projections", "Nr. of frames")


def recognises(path: Path) -> bool:
    """Whether the file is named as one of the settings files."""
    return any(re.fullmatch(pattern, path.name.lower()) for pattern in _FILES)


def read(path: Path) -> Raw:
    """The scan that all the settings files of the folder describe together."""
    settings = Settings(*filter(None, (beside(path, pattern) for pattern in _FILES)))
    everything = series.images_in(path.parent)
    files = series.numbered(everything, settings.text("File base name") or "scan_")
    stated = int(settings.number(*_VIEW_COUNT, default=0))
    found = series.stacked_if_any(files)
    count = len(found) if found else 0
    if not found or count < stated - 1:
        stated = settings.count(*_VIEW_COUNT)
    views = stated if count < stated - 1 else count or stated
    closes = views == stated + 1 or views % 2 == 1  # FleX-ray repeats the first view at the last angle
    start = settings.number("Start angle", "CT start angle", default=0)
    last = settings.number("Last angle", "CT stop angle", default=360)
    direction = settings.number(
        "CT-parameters IN/Direction", default=0 if "unitom" in settings.text("Scanner type").lower() else 1
    )

    (rows, columns), pitch = _detector(settings, found.shape[1:] if found else None)
    near, far = settings.number("CT-parameters IN/SOD", "SOD"), settings.number("CT-parameters IN/SDD", "SDD")
    across, down = settings.number("HC", default=columns / 2), settings.number("VC", default=rows / 2)
    axis = settings.number("COR", default=across)
    # These three count from the image's edge, and may date from before the images were binned again.
    stale = 2.0 ** max(0, round(np.log2(max(across, 1) / (columns / 2))))
    geometry = ConeBeam(
        source_origin=near,
        source_detector=far,
        detector_shape=(rows, columns),
        pixel_size=pitch,
        angles=(1 if direction else -1) * np.linspace(start, last, views, endpoint=closes) + 0.0,
        detector_offset=((rows / 2 - down / stale) * pitch, (columns / 2 - across / stale) * pitch),
        axis_offset=(axis - across) / stale * pitch * near / (far or 1),
    )

    def images() -> Images:
        if not found:
            raise ValueError(f"its {views} images, named scan_…, are missing from {path.parent}")
        flats, darks = (
            [file for file in everything if re.match(rf"{kind}_?\d*\.", file.name.lower())] for kind in ("io", "di")
        )
        times = _flat_times(settings, flats, count)
        flat, dark = series.stacked_if_any(flats), series.stacked_if_any(darks)
        return Images(found, flat, dark, True, times, files + flats + darks)

    return Raw(geometry, images)


def _flat_times(settings: Settings, flats: list[Path], views: int) -> Floats | None:
    """Each series of flats is usually saved as its mean: `io000000` before the views, and `io000001` after."""
    before, after = (settings.number(f"# {when} flat fields", default=-1) for when in ("pre", "post"))
    if before == 0 or after == 0:
        return None
    frames = sum(series.lengths(flats))
    if before + after == frames:
        return np.where(np.arange(frames) < before, -0.5, views - 0.5)
    return flat_times(flats, views)


def _detector(settings: Settings, found: tuple[int, ...] | None) -> tuple[tuple[int, ...], float]:
    """The shape and pitch. The region in unbinned pixels stays right when images are binned, so it comes first."""
    region = [int(value) for value in re.findall(r"\d+", settings.text("ROI", "ROI (LTRB)"))]
    unbinned = settings.number("Unbinned pixelsize (mm)", "Original pixel size", default=0)
    pitch = settings.number("Binned pixelsize (mm)", "Binned pixel size", "Pixel size")
    if len(region) == 4 and unbinned and pitch > 0:
        size = np.array([region[3] - region[1] + 1, region[2] - region[0] + 1]) * unbinned
    elif found and not settings.text("Columns"):
        return found, pitch
    else:
        size = np.array([settings.count("Rows"), settings.count("Columns")]) * pitch
    rows, columns = found or (size / (pitch or 1) + 1e-6).astype(int).tolist()
    if found and abs(size[0] / size[1] * columns - rows) > 2:
        raise ValueError(f"the images have shape {found}, which is no binning of the stated region {region}")
    return (rows, columns), pitch if abs(size[1] / columns / pitch - 1) < 0.01 else size[1] / columns
