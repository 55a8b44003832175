"""Figures of volumes, scans and reconstructions."""

import numpy as np
from matplotlib.figure import Figure

from ...data import Scan, Volume
from ...data.hardening import Hardening
from ...reconstruction.results import Reconstruction, Spectrum, Sweep
from .style import OURS, THEIRS, draw_slice

_DEEPEST_SHOWN = 6  # line integral


def draw_volume(figure: Figure, volume: Volume) -> None:
    """The three middle cuts, or only the one from above for a single slice or a volume on disk."""
    z, y, x = (length // 2 for length in volume.grid.shape)
    height, depth, width = volume.grid.voxel_size
    cuts = [(volume.data[z], (depth, width), "From above")]
    if isinstance(volume.data, np.ndarray) and z:
        cuts.append((volume.data[:, y], (height, width), "From the front"))
        cuts.append((volume.data[:, :, x], (height, depth), "From the side"))
    for axes, (values, sides, title) in zip(figure.subplots(1, len(cuts), squeeze=False)[0], cuts, strict=True):
        draw_slice(axes, values, sides, title)


def draw_scan(figure: Figure, scan: Scan) -> None:
    """The first view, and the sinogram of the middle row."""
    first, sinogram = figure.subplots(1, 2)
    rows = scan.data.shape[1]
    first.imshow(scan.data[0], cmap="gray", aspect="auto" if rows < 8 else "equal")
    first.set(title=f"View at {scan.geometry.angles[0]:g}°", xticks=[], yticks=[])
    views = np.argsort(scan.geometry.angles)[:: 1 + len(scan.data) // 200]
    sinogram.imshow(scan.data[views, rows // 2], cmap="gray", aspect="auto")
    sinogram.set(title="Sinogram of the middle row", xticks=[], yticks=[])


def draw_hardening(figure: Figure, curve: Hardening) -> None:
    """What is measured behind each thickness, with and without scatter, beside what it becomes."""
    linear, measured = np.array(curve.linear), np.array(curve.measured)
    shown = slice(max(2, int(np.searchsorted(measured, _DEEPEST_SHOWN)) + 1))
    lengths, axes = linear[shown] / curve.attenuation, figure.subplots()
    axes.plot(lengths, linear[shown], color=OURS, label="corrected")
    axes.plot(lengths, measured[shown], color=THEIRS, label="hardened")
    if curve.scatter:
        seen = (1 - curve.scatter) * np.exp(-measured[shown]) + curve.scatter
        axes.plot(lengths, -np.log(seen), "--", color=THEIRS, label=f"with {curve.scatter:.1%} scatter")
    axes.set(title="Beam hardening", xlabel="Path through the material (mm)", ylabel="Line integral")
    axes.legend(frameon=False)


def draw_reconstruction(figure: Figure, result: Reconstruction, brief: bool) -> None:
    """The spectrum or the history, for a method that has one; otherwise the volume."""
    if result.spectrum:
        return draw_spectrum(figure, result.spectrum, brief, result.rank)
    history = result.history
    if not history:
        return draw_volume(figure, result.volume)
    curves = {"Objective": history.objective}
    if not np.isnan(history.mse[0]):
        curves["MSE"] = history.mse
    panels = list(figure.subplots(1, len(curves) + (not brief), squeeze=False)[0])
    if not brief:
        middle = result.volume.data[len(result.volume.data) // 2]
        draw_slice(panels.pop(0), middle, result.volume.grid.voxel_size[1:], result.method)
    for axes, (name, values) in zip(panels, curves.items(), strict=True):
        axes.plot(history.iteration, values, color=OURS)
        axes.set(title=name, xlabel="Iteration", yscale="log" if values.min() > 0 else "linear")


def draw_spectrum(figure: Figure, spectrum: Spectrum, brief: bool, rank: int | None = None) -> None:
    """The singular values, the Picard plot, and the filter factors that cut off at `rank`."""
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


def draw_sweep(figure: Figure, sweep: Sweep) -> None:
    """The L-curve with its corner, and the error against α if there was a reference."""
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
