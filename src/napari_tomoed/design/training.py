"""A study's parts on the scanner: pairs of a truth and its scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..data import Array, Scan, Volume
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..geometry.pose import Pose
from ..parameters.choices import BackendName
from ..preprocessing.linearising import linearised
from ..progress import WHOLE_JOB, Steps, finish
from ..reconstruction.surroundings.margin import surroundings
from ..simulation.beam import Beam
from ..simulation.noise import Noise
from ..simulation.simulate import simulate
from .inputs import hardening_for
from .simplex import Indices
from .study import Part, Study

TRAINING, TESTING = 0, 1  # draws of the noise; the search meets only the first
_REFINE = 2  # so that a design for a beam never meets data that its own solver made


@dataclass(frozen=True, eq=False)
class Pair:
    """A part, and its scan from the candidate `views`, or from all. `region` weighs each voxel in the `loss`."""

    truth: Volume
    scan: Scan
    region: Volume | None = None
    loss: str = "mse"
    views: Indices | None = None
    hidden_noise: float = 1.0  # binning lowered the noise by this factor more than it lowered the α that will be used
    beam: Beam | None = None  # that simulated the scan

    def select(self, views: Indices) -> "Pair":
        """`views` count among all the candidates."""
        places = views if self.views is None else [self.views.tolist().index(view) for view in views]
        return replace(self, scan=self.scan.select(places), views=np.asarray(views))


def scanned[Item](
    study: Study, poses: Sequence[Pose], draw: int, keep: Callable[[Pair], Item], parts: Sequence[Part] = ()
) -> Steps[list[list[Item]]]:
    """What `keep` makes of each part's pair in each pose. Only one whole scan is held at a time.

    A part's noise does not depend on its place in the list, nor on whether only some `parts` are asked for.
    """
    in_order, kept = study.sorted_parts, []
    for part, share in WHOLE_JOB.among(parts or study.parts):
        seeds = np.random.default_rng([study.search.seed, draw, in_order.index(part)])
        kept.append((yield from share.run(_posed(study, part, poses, seeds, keep), previews=False)))
    return kept


def _posed[Item](
    study: Study, part: Part, poses: Sequence[Pose], seeds: np.random.Generator, keep: Callable[[Pair], Item]
) -> Steps[list[Item]]:
    """The scanner turns in place of the part, so nothing is resampled. A measured scan keeps its own noise."""
    assert part.truth
    region, kept = region_on(part.grid, study.region), []
    measured = None
    if part.scan:
        scan = yield from _of_the_grid_alone(part.scan, part.grid, study.recipe.backend)
        measured = Pair(part.truth, _scan_of(part.truth, scan, scan.data, scan.geometry), region, study.loss)
    for pose, stage in WHOLE_JOB.among(poses):
        truth = part.truth.shifted(pose.shift_in_part)
        if measured:
            geometry = pose.seen_from_part(measured.scan.geometry)
            pair = measured if pose == Pose() else altered(measured, truth, study, geometry)
        else:
            geometry, seed = pose.seen_from_part(study.geometry), int(seeds.integers(2**31))
            scan = yield from stage.run(
                _simulated(truth, geometry, study.beam, study.noise, study.recipe.backend, seed)
            )
            pair = Pair(truth, _rows_of(scan, truth.grid), region, study.loss, beam=study.beam)
        kept.append(keep(pair))
    return kept


def _simulated(
    truth: Volume, geometry: Geometry, beam: Beam | None, noise: Noise, backend: BackendName, seed: int = 0
) -> Steps[Scan]:
    """The scan as a reconstruction will get it. A beam's is made on finer voxels, and then linearised."""
    refine = _REFINE if beam else 1
    scan = yield from simulate.steps(truth, geometry, noise, beam=beam, seed=seed, refine=refine, backend=backend)
    return linearised(scan, hardening_for(truth, beam, geometry)) if beam else scan


def altered(pair: Pair, truth: Volume, study: Study, geometry: Geometry | None = None) -> Pair:
    """The pair for a changed part or scanner, with the noise that it had."""
    geometry, backend = geometry or pair.scan.geometry, study.recipe.backend
    noise = pair.scan.data - finish(_simulated(pair.truth, pair.scan.geometry, pair.beam, None, backend)).data
    images = finish(_simulated(truth, geometry, pair.beam, None, backend)).data + noise
    return replace(pair, truth=truth, scan=_scan_of(truth, pair.scan, images, geometry))


def _rows_of(scan: Scan, grid: Grid) -> Scan:
    return scan.cropped(scan.geometry.vectors().shadow(grid)[0], slice(None)).loaded()


def _of_the_grid_alone(scan: Scan, grid: Grid, backend: BackendName) -> Steps[Scan]:
    """The rows that meet `grid`, less the material outside it. All the views tell more about that than K will."""
    scan = _rows_of(scan, grid)
    outside = (yield from surroundings(scan, grid, backend, may_grow=False)).outside
    return scan.changed(scan.data - outside.projected(scan.geometry)) if outside else scan


def _scan_of(truth: Volume, like: Scan, images: Array, geometry: Geometry) -> Scan:
    scan = like.with_images(images, geometry, truth.grid)
    scan.part = truth  # so that no reconstruction looks for more of it
    return scan


def region_on(grid: Grid, region: Volume | None) -> Volume | None:
    """The same voxels of a grid of the same shape, and the same place on any other."""
    if region is None or region.grid.shape == grid.shape:
        return region and Volume.on(grid, region.data)
    scale = np.divide(grid.voxel_size, region.grid.voxel_size)
    first = (grid.origin - region.grid.origin) / region.grid.voxel_size
    inside = ndimage.affine_transform(region.data, scale, first, grid.shape, order=0, mode="grid-constant")
    if not inside.any():
        raise ValueError(f"region lies outside a part on {grid}: give another, or None")
    return Volume.on(grid, inside)
