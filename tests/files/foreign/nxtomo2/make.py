"""Writes the file beside it. Needs nxtomo 2, whose axes are not those of later versions."""

import numpy as np
import pint
from nxtomo import NXtomo

frames = np.full((4, 3, 8), 1000, np.uint16)
frames[1:, 0, 1] = 500

for entry, mirrored in {"mirrored": True, "upside_down": False}.items():
    scan = NXtomo()
    scan.instrument.detector.data = frames
    scan.instrument.detector.image_key_control = [1, 0, 0, 0]
    scan.sample.rotation_angle = np.array([0, 0, 60, 120.0]) * pint.get_application_registry().degree
    scan.instrument.detector.set_transformation_from_x_flipped(mirrored)
    scan.instrument.detector.set_transformation_from_y_flipped(not mirrored)
    scan.save("flips.nx", entry, overwrite=True)
