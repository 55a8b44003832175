"""A figure for every kind of result."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

OURS, THEIRS = "#e8833a", "#5b8fd1"


def plot(result: Any, figure: Figure | None = None, *, brief: bool = False) -> Figure:
    """Draw a result into a matplotlib figure. `brief` leaves out the images, for a place beside a viewer."""
    if not (draw := _DRAWINGS.get(type(result).__name__)):
        raise ValueError(f"result must be a volume, a scan or one of our results, got {type(result).__name__}")
    figure = figure or Figure((9, 6 if draw is _comparison else 3.2), layout="constrained")
    draw(figure, result, brief)
    return figure


def as_png(result: Any) -> bytes:
    plot(result).savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return buffer.getvalue()


def _image(axes: Axes, values: Any, sides: Any, title: str, **style: Any) -> None:
    axes.imshow(values, **{"cmap": "gray", "aspect": sides[0] / sides[1]} | style)
    axes.set(title=title, xticks=[], yticks=[])


def _volume(figure: FigureBase, volume: Any, brief: bool = False) -> None:
    z, y, x = (length // 2 for length in volume.grid.shape)
    cuts = [(volume.data[z], (1, 2), "From above")]
    if isinstance(volume.data, np.ndarray) and z:
        cuts += [(volume.data[:, y], (0, 2), "From the front"), (volume.data[:, :, x], (0, 1), "From the side")]
    for axes, (values, kept, title) in zip(figure.subplots(1, len(cuts), squeeze=False)[0], cuts, strict=True):
        _image(axes, values, np.take(volume.grid.voxel_size, kept), title, origin="lower")


def _scan(figure: FigureBase, scan: Any, brief: bool) -> None:
    first, sinogram = figure.subplots(1, 2)
    _image(
        first,
        scan.data[0],
        scan.geometry.pixel_size,
        f"View at {scan.geometry.angles[0]:g}°",
        aspect="auto" if scan.data.shape[1] < 8 else "equal",
    )
    views = np.argsort(scan.geometry.angles)[:: 1 + len(scan.data) // 200]
    _image(sinogram, scan.data[views, scan.data.shape[1] // 2], (1, 1), "Sinogram of the middle row", aspect="auto")


def _reconstruction(figure: FigureBase, result: Any, brief: bool) -> None:
    if result.spectrum:
        return _spectrum(figure, result.spectrum, brief, result.rank)
    if not (history := result.history):
        return _volume(figure, result.volume)
    curves = {"Objective": history.objective} | ({} if np.isnan(history.mse[0]) else {"MSE": history.mse})
    panels = list(figure.subplots(1, len(curves) + (not brief), squeeze=False)[0])
    if not brief:
        middle = result.volume.data[len(result.volume.data) // 2]
        _image(panels.pop(0), middle, result.volume.grid.voxel_size[1:], result.method, origin="lower")
    for axes, (name, values) in zip(panels, curves.items(), strict=True):
        axes.plot(history.iteration, values, color=OURS)
        axes.set(title=name, xlabel="Iteration", yscale="log" if values.min() > 0 else "linear")


def _spectrum(figure: FigureBase, spectrum: Any, brief: bool, rank: int | None = None) -> None:
    values = spectrum.singular_values
    sizes = np.abs(spectrum.coefficients)
    rank = rank or spectrum.picard_rank()
    index, alpha = np.arange(1, len(values) + 1), values[rank - 1] ** 2
    *singular, picard, filters = figure.subplots(1, 2 if brief else 3)
    for axes in (*singular, picard):
        axes.semilogy(index, values, color="grey", label="σ")
        axes.set(title="Singular values", xlabel="i")
    picard.semilogy(index, sizes, ".", markersize=2, color=THEIRS, label="|uᵀb|")
    picard.semilogy(index, sizes / values, ".", markersize=2, color=OURS, label="|uᵀb| / σ")
    picard.set_title("Picard plot")
    filters.plot(index, spectrum.truncation_factors(rank), color=THEIRS, label=f"TSVD, {rank}")
    filters.plot(index, spectrum.tikhonov_factors(alpha), color=OURS, label=f"Tikhonov, {alpha:.2g}")
    filters.set(title="Filter factors", xlabel="i")
    for axes in (picard, filters):
        axes.legend(fontsize="x-small", frameon=False)


def _sweep(figure: FigureBase, sweep: Any, brief: bool) -> None:
    curve, *errors = figure.subplots(1, 1 if np.isnan(sweep.mse[0]) else 2, squeeze=False)[0]
    curve.loglog(sweep.misfits, sweep.priors, ".-", color=THEIRS)
    at = sweep.alphas == sweep.corner
    curve.plot(sweep.misfits[at], sweep.priors[at], "o", color=OURS, label=f"α = {sweep.corner:.2g}")
    curve.set(title="L-curve", xlabel="Data term", ylabel="J")
    curve.legend(frameon=False)
    for axes in errors:
        axes.loglog(sweep.alphas, sweep.mse, ".-", color=OURS)
        axes.set(title="MSE", xlabel="α")
    for axes in (curve, *errors):
        axes.tick_params(which="minor", labelleft=False, labelbottom=False)


def _weights(axes: Any, design: Any, y_down: bool = False) -> None:
    """Each weight points at its source, in the plane of the slices; napari draws those with y downwards."""
    angles = np.deg2rad(design.geometry.angles)
    axes.vlines(angles, 0, design.weights, color=THEIRS, linewidth=1.2)
    axes.plot(angles[design.indices], design.weights[design.indices], "o", color=OURS, markersize=4, clip_on=False)
    axes.set(theta_offset=np.pi / 2 if y_down else -np.pi / 2, theta_direction=-1 if y_down else 1)
    axes.set(title="View weights", yticks=[], ylim=(0, 1.05 * design.weights.max()), xticks=np.arange(4) * np.pi / 2)


def _design(figure: FigureBase, design: Any, brief: bool) -> None:
    _weights(figure.add_subplot(1, 2, 1, projection="polar"), design, brief)
    axes = figure.add_subplot(1, 2, 2)
    axes.plot(design.work or range(1, len(design.losses) + 1), design.losses, ".-", color=OURS)
    axes.set(title="Loss while searching", xlabel="Solver iterations" if design.work else "Designs tried")
    axes.ticklabel_format(axis="y", scilimits=(-2, 2))
    axes.locator_params(axis="x", integer=True, nbins=4)


def _comparison(figure: FigureBase, comparison: Any, brief: bool) -> None:
    if brief:
        return _design(figure, comparison.design, brief)
    middle, sides = len(comparison.truth.data) // 2, comparison.truth.grid.voxel_size[1:]
    truth, peak = comparison.truth.data[middle], comparison.truth.data.max()
    _image(figure.add_subplot(2, 3, 1), truth, sides, "The part", origin="lower", vmin=0, vmax=peak)
    _weights(figure.add_subplot(2, 3, 4, projection="polar"), comparison.design)
    for column, (name, result) in enumerate(comparison.results.items(), 2):
        found, title = result.volume.data[middle], f"Error, MSE {result.quality.mse:.2g}"
        _image(figure.add_subplot(2, 3, column), found, sides, name.capitalize(), origin="lower", vmin=0, vmax=peak)
        _image(
            figure.add_subplot(2, 3, column + 3),
            abs(found - truth),
            sides,
            title,
            origin="lower",
            vmin=0,
            vmax=peak,
            cmap="magma",
        )


def _verdict(figure: FigureBase, verdict: Any, brief: bool) -> None:
    axes, places = figure.subplots(), np.arange(len(verdict.rows))
    kinds = [("mse", "Trained on", OURS), ("misaligned_mse", "Misaligned", THEIRS), ("unseen_mse", "Unseen", "grey")]
    for number, (column, label, colour) in enumerate(kinds[: 2 if np.isnan(verdict.rows[0].unseen_mse) else 3]):
        axes.barh(
            places + 0.27 * (number - 1),
            [getattr(row, column) for row in verdict.rows],
            0.25,
            label=label,
            color=colour,
        )
    axes.set_yticks(places, [row.name.replace(" over ", " ").split(" (")[0] for row in verdict.rows])
    axes.invert_yaxis()
    axes.set_xlabel("MSE")
    axes.ticklabel_format(axis="x", scilimits=(-2, 2))
    axes.legend(fontsize="small", frameon=False, loc="upper right")


def _view_curve(figure: FigureBase, curve: Any, brief: bool) -> None:
    axes, views, designs = figure.subplots(), list(curve.designs), curve.designs.values()
    axes.semilogy(views, [design.mse for design in designs], "o-", color=OURS, label="Designed")
    axes.semilogy(views, [design.equidistant.mse for design in designs], "o-", color=THEIRS, label="Equidistant")
    if curve.target:
        axes.axhline(curve.target, color="grey", linestyle=":", label="Target")
    axes.set(xlabel="Views", ylabel="MSE", xticks=views)
    axes.legend(frameon=False)


_DRAWINGS: dict[str, Any] = {
    "Volume": _volume,
    "Scan": _scan,
    "Reconstruction": _reconstruction,
    "Spectrum": _spectrum,
    "Sweep": _sweep,
    "Design": _design,
    "Comparison": _comparison,
    "Verdict": _verdict,
    "ViewCurve": _view_curve,
}
