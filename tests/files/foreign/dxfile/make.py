"""Writes the files beside it. Needs dxfile and dxchange."""

import dxchange
import numpy as np
from dxfile.dxtomo import Entry, File

views = np.full((5, 3, 8), 1000, np.uint16)
views[:, 0, 2:4] = 550

with File("settings.h5", mode="w") as file:
    for name in ("measurement", "process"):  # dxfile's own way to make these needs h5py 2
        file.create_group(name)
    file.add_entry(Entry.data(data={"value": views, "units": "counts"}))
    file.add_entry(Entry.data(data_white={"value": np.full((2, 3, 8), 1000, np.uint16), "units": "counts"}))
    file.add_entry(Entry.data(data_dark={"value": np.full((2, 3, 8), 100, np.uint16), "units": "counts"}))
    file.add_entry(Entry.detector(actual_pixel_size_x={"value": 1.2e-6}, actual_pixel_size_y={"value": 2.4e-6}))
    file.add_entry(Entry.acquisition_setup(rotation_start_angle={"value": 10.0}, angular_step={"value": 72.0}))

dxchange.write_dxf(views.swapaxes(0, 1), "sinograms.h5", axes="y:theta:x", overwrite=True)
