"""The slices that NRecon reconstructs from a SkyScan scan, beside their `_rec.log`."""

import re
from pathlib import Path

from ...data import Volume
from ...data.lazy import Lazy
from .. import series
from ..text import Settings

_REC = re.compile(r"_rec(_|$)", re.IGNORECASE)
_FLIPPED = "NRecon's slices are seen from above, so their rows were reversed to keep the part unmirrored"


def folders_near(log: Path) -> list[Path]:
    """The log's folder, and those in it."""
    return [log.parent, *sorted(entry for entry in log.parent.iterdir() if entry.is_dir())]


def logs_near(log: Path) -> list[Path]:
    """The logs of a scan's reconstructions, beside its own or one folder below."""
    logs = (file for folder in folders_near(log) for file in sorted(folder.glob("*.[lL][oO][gG]")))
    return [file for file in logs if file != log and file.stem.startswith(log.stem) and _REC.search(file.stem)]


def slices_beside(log: Path) -> list[Path]:
    """Named as the log is, or as it says, and then numbered. Previews such as `_rec_spr.bmp` are not."""
    settings = Settings(log)
    scan = settings.text("Acquisition/Filename Prefix")
    for prefix in (log.stem, settings.text("File name convention/Filename Prefix")):
        named = [file for file in series.images_in(log.parent) if is_numbered(file, prefix)]
        if named and _REC.search(prefix) and prefix != scan:
            return named
    return []


def is_numbered(file: Path, prefix: str) -> bool:
    """Whether the file's name is `prefix` and a number."""
    return bool(re.fullmatch(rf"{re.escape(prefix)}_?\d+", file.stem, re.IGNORECASE))


def read(log: Path) -> Volume:
    """As attenuation, if the log gives the range of the grey values. Slices count upwards, as z does."""
    settings, files = Settings(log), series.numbered(slices_beside(log))
    values, note = _attenuation(files, settings)
    pixel = settings.number("Reconstruction/Pixel Size (um)") / 1000
    volume = Volume(values.upside_down().loaded_if_small(), (pixel * _slice_step(files, settings), pixel, pixel))
    volume = volume.noted(note, _FLIPPED)

    keys = ("Sections Count", "Result Image Height (pixels)", "Result Image Width (pixels)")
    stated = tuple(int(settings.number(key, default=found)) for key, found in zip(keys, values.shape, strict=True))
    if stated != values.shape:
        return volume.noted(f"the slices have shape {values.shape}, though {log.name} states {stated}")
    return volume


def _slice_step(files: list[Path], settings: Settings) -> float:
    """In pixels. Sections are numbered by the detector's rows, of which an undersampled pixel spans several."""
    numbers = [int(re.findall(r"\d+", file.stem)[-1]) for file in files[:2]]
    undersampling = settings.number("Undersampling factor", default=1)
    rows = max(settings.number("Section to Section Step", default=1), numbers[-1] - numbers[0], undersampling)
    return rows / max(undersampling, 1)


def _attenuation(files: list[Path], settings: Settings) -> tuple[Lazy, str]:
    grey, bits = _grey_values(files), series.bits(files[0])
    keys = [f"{end} for CS to Image Conversion" for end in ("Minimum", "Maximum")]
    if not bits or not all(map(settings.text, keys)):
        return grey, "the values are as stored, and may not be attenuation in 1/mm"
    low, high = map(settings.number, keys)
    if low >= high:
        raise ValueError(f"its {keys[0]}, {low:g}, is not below the maximum, {high:g}")
    top = 2**bits - 1
    note = f"grey values 0 to {top} were mapped back to {low:g} to {high:g} /mm"
    return grey.mapped(lambda block, *_: low + block * (high - low) / top), note


def _grey_values(files: list[Path]) -> Lazy:
    """A bitmap's palette, which may be inverted or coloured, is only for display."""
    import imageio.v3 as iio

    stack = series.stacked(files)
    if files[0].suffix.lower() == ".bmp" and iio.immeta(files[0])["mode"] == "P":
        return Lazy(stack.shape, lambda index, rows: iio.imread(files[index], mode="P")[rows])
    return stack
