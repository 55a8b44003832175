"""Writes the stores beside this script. Needs ngff-zarr; they were made with version 0.50."""

from pathlib import Path

import ngff_zarr
import numpy as np

VALUES = np.arange(2 * 3 * 4 * 5, dtype=np.uint8).reshape(2, 3, 4, 5)  # (t, z, y, x)
SCALE = {"t": 1, "z": 30, "y": 20, "x": 10}


def write(name, version, values, axes):
    units = {axis: "micrometer" for axis in axes if axis != "t"}
    image = ngff_zarr.to_ngff_image(values, dims=axes, scale={axis: SCALE[axis] for axis in axes}, axes_units=units)
    levels = ngff_zarr.to_multiscales(image, scale_factors=[])
    ngff_zarr.to_ngff_zarr(str(Path(__file__).with_name(name)), levels, version=version)


for version in ("0.4", "0.5", "0.6"):
    write(f"v{version}.zarr", version, VALUES[0], "zyx")
write("times.zarr", "0.6", VALUES, "tzyx")
