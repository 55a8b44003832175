"""The nominal part on the voxels of the search, and the rays through it."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from ..data import Array, Volume
from ..geometry.grid import Floats, Grid
from ..parameters.choices import BackendName
from ..projection.operator import Projector
from .match import Match
from .rays import Rays
from .results import LEAST_VIEWS
from .voxels import Mask, axes_of, core_of, diameter_of, gradient, grown, in_voxels, side_of, smoothed

ACROSS = 3  # voxels or pixels that are enough for the smallest flaw
_FAINTEST = 0.1  # of the densest material: less counts as air
_SMALL_CAVITY = 2  # times the smallest flaw
_FULL = 0.9  # share of a voxel, from which it counts as all material or all air
_GONE = 0.5  # of a thin wall or a narrow gap: the loss of so much is a flaw at any tolerance
_HAIRLINE = 0.3  # share of material that the voxels of a narrow gap all keep
_INTERPOLATION = 0.18  # voxels², about the variance of a back projection's own blur
_FEW_RAYS = 0.5  # of a voxel's usual share
_SHARPEST = 0.5  # pixels
_MARGIN = 3  # voxels of air beyond the tolerance, in which extra material is looked for


class Model:
    """Images here are cropped to the grid's shadow, and lengths are in mm."""

    def __init__(self, match: Match, smallest: float, tolerance: float, backend: BackendName) -> None:
        self.match, self.smallest, self.tolerance = match, smallest, tolerance
        vectors = match.scan.geometry.vectors()
        given = match.nominal.grid
        pixel = vectors.footprint(given)[1] * min(given.voxel_size[1:])
        part = _with_margin(_resized(match.nominal, max(pixel, min(smallest / ACROSS, 2 * pixel))), tolerance)
        self.grid, self.nominal = part.grid, part.data
        rows, columns = vectors.shadow(self.grid)
        self.scan = match.scan.cropped(rows, columns).loaded()
        self.expected = match.expected[:, rows, columns]
        self.excess = self.scan.data - self.expected  # what a perfect part leaves unexplained
        self.straight = Projector(self.scan.geometry, self.grid, backend)  # without the detector's blur
        self._paths = self.straight(self.nominal)
        self.A = self.rays(self.grid)
        self.pixel = np.array(vectors.footprint(Grid((1, 1, 1), 1, self.grid.offset)))  # height and width at the part

    def rays(self, grid: Grid) -> Rays:
        return Rays(self.scan, self._paths, grid, self.straight.backend)

    def image_blur(self, diameter: float) -> Floats:
        """The deviations, in views, rows and columns, that match the shadow of a ball after a back projection."""
        variances = ((diameter / 4) ** 2 - _INTERPOLATION * side_of(self.grid) ** 2) / self.pixel**2
        deviations = np.sqrt(np.maximum(variances + np.square(self.scan.blur), _SHARPEST**2))
        return np.array([0, *deviations]) * np.greater(self.scan.data.shape, 1)

    @cached_property
    def attenuation(self) -> float:
        """Of the densest material."""
        return float(np.quantile(self.nominal[self.nominal > self.nominal.max() / 100], 0.95))

    @cached_property
    def contrast(self) -> Array:
        """The attenuation of the material at or near each voxel; far from any, that of the densest."""
        near = ndimage.maximum_filter(self.nominal, 5).clip(max=self.attenuation)
        return np.where(near > _FAINTEST * self.attenuation, near, np.float32(self.attenuation))

    @cached_property
    def solid(self) -> Mask:
        return self.nominal > self.contrast / 2

    @cached_property
    def has_material(self) -> Mask:
        """Enough of it that some can be missing."""
        return self.nominal > self.contrast / 4

    @cached_property
    def core(self) -> Mask:
        return core_of(self.solid, self.smallest, self.grid)

    @cached_property
    def outline(self) -> Array:
        """The part without cavities that are as small as flaws. No tolerance excuses the lack of one."""
        labels, _ = ndimage.label(self.nominal < _FULL * self.contrast)
        sizes = np.array([diameter_of(int(count), self.grid) for count in np.bincount(labels.ravel())])
        small = (sizes < _SMALL_CAVITY * self.smallest + side_of(self.grid))[labels] & (labels > 0)
        return np.where(ndimage.maximum_filter(small, 3), self.contrast, self.nominal)

    @cached_property
    def slope(self) -> Array:
        """The outline's gradient, which points inwards."""
        return gradient(self.outline, self.grid)

    @cached_property
    def steepness(self) -> Array:
        """What each voxel gains when the surface moves outwards by 1 mm."""
        return np.linalg.norm(self.slope, axis=0)

    @cached_property
    def stretch(self) -> Array:
        """How far the part's scale moves its surface outwards."""
        places = [self.grid.coordinates()[axis] for axis in axes_of(self.grid)]
        outwards = -self.slope / np.maximum(self.steepness, 1e-12)
        heights = sum(normal * (place - place.mean()) for normal, place in zip(outwards, places, strict=True))
        return np.asarray((1 - 1 / self.match.scale) * heights, np.float32)

    @cached_property
    def at_surface(self) -> Mask:
        return self.steepness > self.contrast / side_of(self.grid) / 4

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """How far the surface may move inwards and outwards: the tolerance, or less where a feature would vanish."""
        reach = max(side_of(self.grid), self.tolerance)
        size = 2 * np.round(in_voxels(1.5 * reach, self.grid)).astype(int) + 1
        share = self.outline / self.contrast
        area = smoothed(self.steepness / self.contrast, reach, self.grid) + np.float32(1e-9)
        rooms = (ndimage.maximum_filter(smoothed(side, reach, self.grid), size) / area for side in (share, 1 - share))
        inwards, outwards = (np.clip(_GONE * room, 0, self.tolerance) for room in rooms)
        resolved = ndimage.minimum_filter(share, size) < 1 - _FULL  # a gap that holds no whole voxel may close
        return inwards, np.where(resolved, outwards, np.float32(self.tolerance))

    @cached_property
    def hairlines(self) -> Array:
        """What each voxel gains when gaps close that are narrower than it. Their two sides cancel in the slope."""
        size = np.where(np.greater(self.grid.shape, 1), 3, 1)
        narrow = ndimage.minimum_filter(self.outline, size) > _HAIRLINE * self.contrast
        return (ndimage.grey_closing(self.outline, size) - self.outline) * narrow

    @cached_property
    def allowance(self) -> tuple[Array, Array]:
        """What each voxel may lose, and gain, while the surface keeps within the tolerance."""
        loss, gain = (grown(values, self.tolerance, self.grid) - values for values in (-self.outline, self.outline))
        return loss, np.maximum(gain, self.hairlines.clip(max=2 * self.tolerance / side_of(self.grid) * self.contrast))

    @cached_property
    def views_seeing(self) -> Array:
        """For each voxel, how many views have it on the detector."""
        counts, (rows, columns) = np.zeros(self.grid.shape, np.float32), self.scan.geometry.detector_shape
        z, y, x = (axis.astype(np.float32) for axis in self.grid.coordinates())
        for matrix in self.scan.geometry.vectors().matrices().astype(np.float32):
            row, column, depth = (a * z + b * y + d + c * x for a, b, c, d in matrix)
            within = np.abs(column / depth - (columns - 1) / 2) <= columns / 2
            counts += within & (np.abs(row / depth - (rows - 1) / 2) <= rows / 2)
        return counts

    @cached_property
    def reach(self) -> Array:
        """The length of one view's rays in each voxel, which is greater near the source."""
        return self.straight.T(np.ones_like(self.expected)) / self.views_seeing.clip(min=1)

    @cached_property
    def well_seen(self) -> Mask:
        """By enough views, and not only at the detector's very edge, where a voxel has too few rays for a score."""
        enough = self.views_seeing >= LEAST_VIEWS
        return enough & (self.reach > _FEW_RAYS * np.median(self.reach[enough])) if enough.any() else enough


def _resized(part: Volume, side: float) -> Volume:
    """With voxels merged or split, so that they come near this `side`."""
    ratios = np.where(np.greater(part.grid.shape, 1), np.divide(side, part.grid.voxel_size), 1)
    merged = Volume.on(part.grid, part.data).binned(np.maximum(1, np.floor(ratios + 0.4)).astype(int))
    splits = np.maximum(1, np.floor(1 / ratios + 0.4)).astype(int)
    if splits.max() == 1:
        return merged
    return Volume(
        np.kron(merged.data, np.ones(splits, np.float32)), merged.grid.voxel_size / splits, merged.grid.offset
    )


def _with_margin(part: Volume, tolerance: float) -> Volume:
    """The box around the material, and some air."""
    (box,) = ndimage.find_objects((part.data > _FAINTEST / 10 * part.data.max()).view(np.uint8))
    margin = np.ceil(in_voxels(tolerance + _MARGIN * side_of(part.grid), part.grid)).astype(int)
    padding = np.column_stack([margin, margin])
    return Volume.on(part.grid.cropped(*box).padded(padding), np.pad(part.data[box].clip(min=0), padding))
