"""The single images in a DICOM file: their attributes through pydicom, and their stored values."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import numpy as np

from ...geometry.grid import Floats
from ...parameters import checks
from ..stamps import Stamp
from .axes import require_bytes

if TYPE_CHECKING:
    from pydicom import Dataset
    from pydicom.dataelem import RawDataElement

_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


@dataclass(frozen=True, eq=False)
class Frame:
    """One image. An ordinary file has one, and an enhanced file a whole series."""

    file: Path
    index: int
    dataset: "Dataset"
    groups: "list[Dataset]"  # where an enhanced file describes this frame, and then all frames
    stamp: Stamp

    def text(self, keyword: str) -> str:
        """An attribute, with backslashes between its values; empty if the file has none."""
        from pydicom.multival import MultiValue

        value = next((group.get(keyword) for group in (*self.groups, self.dataset) if keyword in group), None)
        values = value if isinstance(value, MultiValue | list) else [value]
        return "\\".join(str(one).strip() for one in values if one is not None)

    def numbers(self, keyword: str, count: int) -> Floats | None:
        """Some programs write them with a decimal comma."""
        text = self.text(keyword).replace(",", ".")
        if not text.strip("\\"):
            return None
        return np.array(checks.numbers(f"{keyword} of {self.file.name}", text.split("\\"), count))

    def number(self, keyword: str, usual: float = 0.0) -> float:
        found = self.numbers(keyword, 1)
        return usual if found is None else float(found[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.dataset.Rows, self.dataset.Columns

    def stored(self) -> np.ndarray:
        """The values before their slope and intercept."""
        self.stamp.check()
        try:
            with self._pixel_data() as source:
                return self._decoded(source).reshape(self.shape)
        except Exception as error:  # each decoder fails in its own way
            raise ValueError(f"the pixels of {self.file.name} cannot be decoded: {checks.one_line(error)}") from error

    def _pixel_data(self) -> BinaryIO:
        """Open at the first byte of the pixels, so that a long header is not parsed again for each frame."""
        keyword = _pixel_keyword(self.dataset)
        if self.dataset.file_meta.TransferSyntaxUID.is_deflated:
            return io.BytesIO(self.dataset[keyword].value)
        source = self.file.open("rb")
        source.seek(_start_of_pixels(self.dataset))
        return source

    def _decoded(self, source: BinaryIO) -> np.ndarray:
        import imagecodecs
        from pydicom import encaps, pixels, uid

        syntax, options = self.dataset.file_meta.TransferSyntaxUID, pixels.as_pixel_options(self.dataset)
        decode: Callable[[bytes], np.ndarray]
        if syntax in uid.JPEGTransferSyntaxes:
            decode = imagecodecs.jpeg_decode
        elif syntax in uid.JPEGLSTransferSyntaxes:
            decode = imagecodecs.jpegls_decode
        elif syntax in uid.JPEG2000TransferSyntaxes:
            decode = imagecodecs.jpeg2k_decode
        else:
            options |= {"pixel_keyword": _pixel_keyword(self.dataset), "pixel_vr": "OW"}
            return pixels.get_decoder(syntax).as_array(source, index=self.index, **options)[0]
        packed = encaps.get_frame(source, self.index, number_of_frames=options["number_of_frames"])
        values = np.asarray(decode(packed), np.int32)
        unused = 32 - self.dataset.BitsStored  # JPEG has no sign, so the highest stored bit is spread
        return (values << unused) >> unused if self.dataset.PixelRepresentation else values


def frames_of(file: Path) -> list[Frame]:
    """None for a report, a directory or anything else that is no image."""
    import pydicom

    stamp = Stamp(file)
    dataset = pydicom.dcmread(file, defer_size="4 KB", force=True)  # old files have no preamble
    if not _pixel_keyword(dataset):
        kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
        if not kind or "Image Storage" in kind.name:
            raise ValueError("it has no pixels, so it is cut short or is not DICOM")
        return []
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    count = checks.whole("NumberOfFrames", dataset.get("NumberOfFrames") or 1)
    _check_size(dataset, count, file.stat().st_size)
    shared = _groups(dataset.get("SharedFunctionalGroupsSequence") or [], 0)
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    return [Frame(file, index, dataset, _groups(own, index) + shared, stamp) for index in range(count)]


def _groups(described: "list[Dataset]", index: int) -> "list[Dataset]":
    """The standard's functional groups of one frame."""
    if not described:
        return []
    return [group.value[0] for group in described[index] if group.VR == "SQ" and group.value and not group.is_private]


def _pixel_keyword(dataset: "Dataset") -> str:
    return next((keyword for keyword in _PIXELS if keyword in dataset), "")


def _start_of_pixels(dataset: "Dataset") -> int:
    return cast("RawDataElement", dataset.get_item(_pixel_keyword(dataset), keep_deferred=True)).value_tell


def _check_size(dataset: "Dataset", count: int, file_size: int) -> None:
    syntax = dataset.file_meta.TransferSyntaxUID
    needed = count * dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    if not needed:
        raise ValueError("its images are empty")
    if syntax.is_deflated:
        require_bytes(len(dataset[_pixel_keyword(dataset)].value), needed)
    else:
        require_bytes(file_size - _start_of_pixels(dataset), 8 * count if syntax.is_compressed else needed)
