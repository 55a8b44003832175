"""Voxel sides as a header states them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data import Volume
from ...data.lazy import Values
from ...parameters import checks
from ...parameters.units import NO_SPACING, millimetres

_NO_UNITS = ("", "pixel", "pixels", "voxel", "voxels", "reference frame")


@dataclass(frozen=True)
class Spacing:
    """Sides and their units, as (z, y, x). The default is that of a file which states none."""

    sides: Sequence[float] = (1.0, 1.0, 1.0)
    units: Sequence[str] = ("", "", "")
    notes: Sequence[str] = ()

    def volume(self, values: Values) -> Volume:
        """In mm. Without a known unit only the proportions are kept."""
        sides = np.array(checks.numbers("the voxel size", self.sides, 3, positive=True))
        lengths = np.array([millimetres(unit) or 0 for unit in self.units])
        if lengths.all():
            return Volume(values, sides * lengths).noted(*self.notes)
        proportions = sides / sides.min() if len(set(self.units)) == 1 else 1.0
        unknown = [unit for unit in self.units if not millimetres(unit) and unit.strip().lower() not in _NO_UNITS]
        if not unknown:
            return Volume(values, proportions).noted(NO_SPACING)
        return Volume(values, proportions).noted(f"its unit {unknown[0]!r} is not known", NO_SPACING)
