"""From a part to its scan."""

from typing import Annotated

import numpy as np

from ..data import Scan, Volume, VolumeLike, as_part, as_volume
from ..data.resampling import posed_grid
from ..geometry import Geometry
from ..geometry.pose import Pose
from ..parameters import checks
from ..parameters.choices import Backend, Seed
from ..parameters.options import Option
from ..progress import Steps, stepwise
from .absorption import known_hardening
from .beam import Beam
from .noise import Exposure, Noise, PoissonNoise, checked_noise, counted
from .penetration import Transmission, penetration


@stepwise
def simulate(
    part: VolumeLike,
    geometry: Geometry,
    noise: Noise = None,
    *,
    beam: Beam | None = None,
    pose: Pose | None = None,
    seed: Seed = 0,
    refine: Annotated[
        int,
        Option("Refine", "Project on voxels this many times finer, so that solvers do not meet their own model", True),
    ] = 1,
    backend: Backend = "auto",
) -> Steps[Scan]:
    """The line integrals through `part`, with noise if asked.

    A `beam` scans a part that is `made_of` materials with a tube's spectrum, and with the detector's blur and scatter.
    Without one, the part's values are its attenuation. `pose` is how the part sits; the scan does not tell it.

    With `refine` above 1, each voxel is split into refine³ equal ones and each pixel averages more rays.
    The data then come from another model than a reconstruction on the part's grid uses: no inverse crime.
    """
    from .forward import expected

    part, pose = _checked(part, geometry, beam, pose)
    counting = counted(checked_noise(noise), beam, geometry)
    rng = np.random.default_rng(checks.whole("seed", seed, 0))
    refine = checks.whole("refine", refine)
    clean = yield from expected(part, geometry, beam, pose, refine, backend, isinstance(counting, PoissonNoise))

    notes = [f"simulated with noise {noise}, seed {seed} and refine {refine}"]
    notes += [f"placed as {pose}"] * (pose != Pose())
    if beam and clean.longest:
        through = penetration(beam, clean.longest, noise, geometry)
        notes += [f"scanned with {beam.describe()}", str(through)]
    if isinstance(counting, PoissonNoise):
        if beam and counting.starves(clean.images):
            raise ValueError(f"the part is photon-starved: {through}")
        images = counting.apply(clean.images, rng, clean.gains)
    else:
        images = counting.apply(clean.images, rng) if counting else clean.images

    scan = Scan(images, geometry, posed_grid(part.grid, pose))
    scan.part = None if pose.turn or any(pose.tilt) else part.shifted(pose.shift)
    scan.fidelity, scan.energy = noise.fidelity if noise else "gaussian", beam.energy if beam else part.energy
    scan.linear = beam is None
    scan.exposure = noise.time if isinstance(noise, Exposure) else None
    if beam and part.composition and not part.composition.others:
        scan.hardening = known_hardening(beam, part.composition.material, geometry)
    return scan.noted(*part.notes, *notes)


@stepwise
def transmission(
    part: VolumeLike,
    geometry: Geometry,
    noise: Noise = None,
    *,
    beam: Beam,
    pose: Pose | None = None,
    backend: Backend = "auto",
) -> Steps[Transmission]:
    """How much of the beam gets through the part along its darkest ray, and what would do if that is too little."""
    from .forward import darkest_ray

    checks.instance("beam", beam, Beam)
    part, pose = _checked(part, geometry, beam, pose)
    lengths = yield from darkest_ray(part, geometry, beam, pose, backend)
    return penetration(beam, lengths, checked_noise(noise), geometry)


def _checked(part: VolumeLike, geometry: Geometry, beam: Beam | None, pose: Pose | None) -> tuple[Volume, Pose]:
    checks.instance("geometry", geometry, Geometry)
    for name, value, kind in (("beam", beam, Beam), ("pose", pose, Pose)):
        if value is not None:
            checks.instance(name, value, kind)
    return as_volume(part, "part") if beam else as_part(part), pose or Pose()
