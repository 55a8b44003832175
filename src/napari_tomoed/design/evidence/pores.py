"""Pores that a design never saw."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...data import Array, Volume
from ...geometry.grid import Grid

_USUAL = (5, 3, 2)  # voxels across
_APART = 3  # diameters of the largest pore, between the centres of any two, where the part has room


def usual_diameters(grid: Grid) -> tuple[float, ...]:
    """In mm."""
    return tuple(float(f"{voxels * max(grid.voxel_size[1:]):.2g}") for voxels in _USUAL)


class Pores:
    """Balls of these `diameters` in mm, in the thickest material that the region has."""

    def __init__(self, truth: Volume, region: Volume | None, diameters: Sequence[float]) -> None:
        grid, widest = truth.grid, max(diameters)
        if min(diameters) < 0.5 * min(grid.voxel_size[1:]):
            raise ValueError(f"pores must be at least half a voxel wide, {0.5 * min(grid.voxel_size[1:]):.3g} mm")
        solid = truth.data > 0.5 * np.quantile(truth.data[truth.data > 0], 0.9)
        blur = np.minimum(widest / 2 / np.array(grid.voxel_size), grid.shape)
        depth = ndimage.gaussian_filter(solid.astype(np.float32), blur, mode="constant")
        suited = (depth / depth.max() + solid) * (region.data if region else 1)

        remaining, kept, self._removed = truth.data.copy(), np.ones_like(truth.data), {}
        for diameter in sorted(set(diameters), reverse=True):
            distances = _distances(grid, np.unravel_index(np.argmax(suited), grid.shape))
            share = np.clip(0.5 + (diameter / 2 - distances) / min(grid.voxel_size[1:]), 0, 1)
            inside = np.nonzero(share)
            self._removed[diameter] = inside, (share * remaining)[inside]
            remaining[inside] -= self._removed[diameter][1]
            kept[inside] *= 1 - share[inside]
            suited *= np.minimum(distances / (_APART * widest), 1) ** 0.25
        self.diameters, self.part = tuple(diameters), truth.changed(remaining)
        self.part.composition = truth.composition and truth.composition.mapped(lambda shares: shares * kept)

    def contrasts(self, without: Volume, with_pores: Volume) -> tuple[float, ...]:
        """The share of each pore's contrast by which two reconstructions differ."""
        difference = without.data - with_pores.data
        pores = (self._removed[diameter] for diameter in self.diameters)
        return tuple(float(difference[inside] @ removed / max(removed @ removed, 1e-30)) for inside, removed in pores)


def _distances(grid: Grid, voxel: tuple[np.intp, ...]) -> Array:
    centre = grid.origin + np.multiply(voxel, grid.voxel_size)
    z, y, x = ((axis - middle).astype(np.float32) for axis, middle in zip(grid.coordinates(), centre, strict=True))
    return np.sqrt(z**2 + y**2 + x**2)
