"""Zeiss Xradia `.txm`: a reconstructed volume."""

from pathlib import Path

import numpy as np

from ...data import Volume
from .xradia import Container


def read(path: Path) -> Volume:
    """The slices in their stored order. Whole numbers are mapped back to the range that they were scaled from."""
    file = Container(path)
    slices = file.images(file.count("ImageInfo/NoOfImages"))
    voxel_size = file.number("ImageInfo/PixelSize") / 1000
    low, high = (file.number(f"GlobalMinMax/Global{end}", 0) for end in ("Min", "Max"))
    note = "the values are as stored, and the file does not state their unit"
    if file.data_type().kind == "u" and low < high:
        top = np.iinfo(file.data_type()).max
        slices = slices.mapped(lambda grey, *_: low + grey * (high - low) / top)
        note = f"grey values 0 to {top} were mapped to {low:g} to {high:g}, whose unit the file does not state"
    return Volume(slices.loaded_if_small(), voxel_size).noted(note)
