"""`tomoed demo`: the main job on our own phantom."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ..design.api import compare, design_angles
from ..design.evidence.results import Comparison
from ..geometry import ConeBeam
from ..io.writing import replacing, unused_name
from ..parameters.choices import Backend
from ..progress import Steps, keeping, stages
from ..simulation.noise import GaussianNoise
from ..simulation.phantoms import cooling_device
from . import outputs
from .bar import run
from .options import Typed, given_for, with_options
from .outputs import Overwrite

_PICTURE = "tomoed-demo.png"
SCANNER = ConeBeam(
    source_origin=500, source_detector=1000, detector_shape=(400, 400), pixel_size=1.7, angles=np.arange(100) * 3.6
)


def _designed(backend: Backend = "auto") -> Steps[Comparison]:
    """Design 10 of 100 angles for the cooling device at 20 dB, and reconstruct from them and from equidistant ones."""
    part, noise = cooling_device(), GaussianNoise(20)
    stage = stages(design=7, compare=3)
    designing = design_angles.steps(part, SCANNER, 10, noise, backend=backend)
    design = yield from keeping(None, stage["design"].run(designing))
    return (yield from stage["compare"].run(compare.steps(design, backend=backend)))


@with_options(_designed)
def demo(
    figure: Annotated[
        str | None, typer.Option(metavar="PATH", help="Save this picture instead of opening napari")
    ] = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Design 10 of 100 angles for a cooling device, and compare with equidistant ones."""
    from ..projection.backends import describe
    from ..report.figures import as_png

    picture = outputs.file_for(figure, _PICTURE) if figure else None
    if not picture and not _has_window():
        picture = Path(_PICTURE) if overwrite else unused_name(Path(_PICTURE))
    if picture:
        outputs.check(picture, overwrite, "the picture", ".png")
    backend = given_for(_designed, given).get("backend", "auto")
    print(f"Designing on {describe(backend)}", flush=True)
    comparison = run(_designed(backend))
    print(comparison.design, comparison, sep="\n\n", flush=True)
    if picture:
        with replacing(outputs.with_folder(picture), overwrite) as temporary:
            temporary.write_bytes(as_png(comparison))
        print(f"Saved {picture}")
    else:
        from ..plugin.layers import open_viewer

        open_viewer(comparison)


def _has_window() -> bool:
    screen = sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    return screen and any(map(find_spec, ("PyQt6", "PySide6", "PyQt5")))
