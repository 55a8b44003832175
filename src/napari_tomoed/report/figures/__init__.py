"""A figure for every kind of result."""

import io

from matplotlib.figure import Figure

from ...data import Scan, Volume
from ...data.hardening import Hardening
from ...design.evidence.results import Comparison, Verdict, ViewCurve
from ...design.results import Design
from ...inspection.results import Inspection
from ...reconstruction.results import Reconstruction, Spectrum, Sweep
from . import designs, inspections, volumes


def plot(result: object, figure: Figure | None = None, *, brief: bool = False) -> Figure:
    """Draw a result into a matplotlib figure. `brief` leaves out the images, for a place beside a viewer."""
    height = 6 if isinstance(result, Comparison | Inspection) else 3.2
    figure = figure or Figure((9, height), layout="constrained")
    match result:
        case Volume():
            volumes.draw_volume(figure, result)
        case Scan():
            volumes.draw_scan(figure, result)
        case Hardening():
            volumes.draw_hardening(figure, result)
        case Reconstruction():
            volumes.draw_reconstruction(figure, result, brief)
        case Spectrum():
            volumes.draw_spectrum(figure, result, brief)
        case Sweep():
            volumes.draw_sweep(figure, result)
        case Design():
            designs.draw_design(figure, result, brief)
        case Comparison():
            designs.draw_comparison(figure, result, brief)
        case Verdict():
            designs.draw_verdict(figure, result, brief)
        case ViewCurve():
            designs.draw_view_curve(figure, result)
        case Inspection():
            inspections.draw_inspection(figure, result, brief)
        case _:
            raise ValueError(f"result must be a volume, a scan or one of our results, got {type(result).__name__}")
    return figure


def as_png(result: object) -> bytes:
    """The figure of a result, as the contents of a PNG file."""
    buffer = io.BytesIO()
    plot(result).savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
