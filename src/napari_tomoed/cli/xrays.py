"""The tube and the noise that a command's options describe, and what is said of them before the work."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import napari_tomoed as ted

from ..data import Volume
from ..geometry import Geometry
from ..report.pages import exposure_time
from ..simulation.noise import Noise
from .bar import run
from .inputs import design_in
from .options import Given, given_for, refuse

_NOISES = (ted.GaussianNoise, ted.PoissonNoise, ted.Exposure)
XRAYS = (ted.Beam, *_NOISES)  # whose options count here


def beam_from(given: Given, scanner: Path | None = None) -> ted.Beam | None:
    """The tube that --kv begins to describe, or else that of a design in `scanner` with the changes that were given."""
    settings = given_for(ted.Beam, given)
    if "kv" in settings:
        return ted.Beam(**settings)
    design = design_in(scanner)
    if design and design.study.beam:
        return replace(design.study.beam, **settings)
    refuse([*settings, *given_for(ted.Exposure, given)], "there is no tube without --kv")
    return None


def pose_from(given: Given, scanner: Path | None) -> ted.Pose:
    """The mounting of a design in `scanner`, or the part as drawn, with the changes that were given."""
    design = design_in(scanner)
    return replace(design.pose if design else ted.Pose(), **given_for(ted.Pose, given))


def noise_from(given: Given) -> Noise:
    """The one kind of noise whose options were given, if any."""
    chosen = [(kind, given_for(kind, given)) for kind in _NOISES]
    noises = [kind(**settings) for kind, settings in chosen if settings]
    if len(noises) > 1:
        raise ValueError("give one kind of noise, not both: --snr-db, --photons, or --current and --time")
    return noises[0] if noises else None


def show_forecast(
    parts: Iterable[Volume],
    geometry: Geometry,
    noise: Noise,
    beam: ted.Beam,
    given: Given,
    pose: ted.Pose | None = None,
) -> None:
    """The tube, and for each part the least transmission with any advice."""
    backend = given_for(ted.simulate, given).get("backend", "auto")
    found = [
        run(ted.transmission.steps(part, geometry, noise, beam=beam, pose=pose, backend=backend)) for part in parts
    ]
    print(f"Tube: {beam.describe()}", *(f"  {each}" for each in found), sep="\n", flush=True)


def duration_lines(seconds: float | None) -> list[str]:
    return [f"Duration: {exposure_time(seconds)}"] if seconds else []
