"""The one forward model: a part's materials, its pose, the beam and the detector. Noise comes after it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..data import Array, Volume
from ..data.material import Material
from ..data.shares import shares_of
from ..geometry import Geometry
from ..geometry.grid import Grid
from ..geometry.pose import Pose
from ..parameters import checks
from ..parameters.choices import BackendName
from ..progress import Progress, Steps
from ..projection import backends
from ..projection.operator import as_tensor, projector
from .beam import Beam
from .detection import detect

_WORK_PER_STEP = 2**30  # voxel-views between two reports of progress


@dataclass(frozen=True, eq=False)
class Expected:
    """A scan without its noise."""

    images: Array  # line integrals
    gains: Array | None = None  # each pixel's variance over that of equal photons; None where that is 1 or not needed
    longest: dict[Material, float] | None = None  # the mm of each material along the darkest ray of a beam


def expected(
    part: Volume, geometry: Geometry, beam: Beam | None, pose: Pose, refine: int, backend: BackendName, counted: bool
) -> Steps[Expected]:
    """`counted` asks for the gains of a beam."""
    checks.require_memory(4 * (2 + counted) * np.prod(geometry.shape, dtype=float), f"{geometry.shape} images")
    images = np.empty(geometry.shape, np.float32)
    if not beam:
        for views, (projected,) in _projections([part.data], part.grid, geometry, pose, refine, backend):
            images[views] = projected
            yield _progress(views, geometry, backend)
        return Expected(images)

    shares, gains, darkest = shares_of(part), np.empty_like(images) if counted else None, []
    shaded, _ = pose.seen_from_part(geometry).vectors().shadow(part.shifted(pose.shift_in_part).grid)
    for views, projected_shares in _projections(list(shares.values()), part.grid, geometry, pose, refine, backend):
        paths = dict(zip(shares, projected_shares, strict=True))
        detect(beam, paths, shaded, images[views], None if gains is None else gains[views])
        darkest.append(_darkest({material: path[:, shaded] for material, path in paths.items()}, beam))
        yield _progress(views, geometry, backend)
    return Expected(images, gains, _darkest_of(darkest, beam))


def darkest_ray(
    part: Volume, geometry: Geometry, beam: Beam, pose: Pose, backend: BackendName
) -> Steps[dict[Material, float]]:
    """The mm of each material along it, without holding a whole scan."""
    shares, darkest = shares_of(part), []
    for views, projected in _projections(list(shares.values()), part.grid, geometry, pose, 1, backend):
        darkest.append(_darkest(dict(zip(shares, projected, strict=True)), beam))
        yield _progress(views, geometry, backend)
    return _darkest_of(darkest, beam)


def _projections(
    volumes: list[Array], grid: Grid, geometry: Geometry, pose: Pose, refine: int, backend: BackendName
) -> Iterator[tuple[slice, list[Array]]]:
    """Some views at a time. The scanner moves in place of the part, so nothing is resampled."""
    fine = Grid(np.multiply(grid.shape, refine), np.divide(grid.voxel_size, refine), grid.offset + pose.shift_in_part)
    checks.require_memory(4 * (len(volumes) + 1) * fine.size, f"simulating a {fine.shape} volume")
    tensors, scanner = [_refined(volume, refine, backend) for volume in volumes], pose.seen_from_part(geometry)
    count, rows, columns = geometry.shape
    at_once = max(8, _WORK_PER_STEP // max(fine.size, 16 * rows * columns))
    for first in range(0, count, at_once):
        views = slice(first, min(first + at_once, count))
        A = projector(scanner.select(views), fine, backend)
        yield views, [A(tensor).cpu().numpy() for tensor in tensors]


def _progress(done: slice, geometry: Geometry, backend: BackendName) -> Progress:
    return Progress(f"Projecting on {backends.describe(backend)}", done.start / len(geometry.angles))


def _refined(volume: Array, refine: int, backend: BackendName) -> Tensor:
    tensor = as_tensor(volume, backends.device_of(backends.choose(backend)))
    for axis in range(3 if refine > 1 else 0):
        tensor = tensor.repeat_interleave(refine, axis)
    return tensor


def _darkest(paths: Mapping[Material, Array], beam: Beam) -> dict[Material, float]:
    """The lengths of the ray that attenuates most at the beam's effective energy."""
    first, *others = paths.values()
    weighed = (
        sum(float(material.attenuation(beam.energy)) * path for material, path in paths.items()) if others else first
    )
    ray = np.argmax(weighed)
    return {material: max(0.0, float(path.flat[ray])) for material, path in paths.items()}


def _darkest_of(rays: list[dict[Material, float]], beam: Beam) -> dict[Material, float]:
    return _darkest({material: np.array([ray[material] for ray in rays], np.float32) for material in rays[0]}, beam)
