"""Results as the data of napari layers. All are in mm, so that volumes, scans and masks share one scale bar."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..data import Array, Mesh, Scan, Volume, as_volume
from ..data.layers import mesh_metadata, scan_metadata, volume_metadata
from ..data.lazy import Lazy
from ..design.evidence.results import Comparison
from ..design.results import Design
from ..geometry import ConeBeam, Geometry
from ..geometry.grid import Floats, Grid
from ..inspection.results import Inspection
from ..preprocessing.api import CentreSweep
from ..reconstruction.results import Reconstruction, Sweep
from ..report.inspections import KIND_COLOURS, about_zero, projections

type Settings = dict[str, Any]  # the keyword arguments of a napari layer
type LayerData = tuple[
    np.ndarray | Lazy | tuple[np.ndarray, ...], Settings, Literal["image", "surface", "vectors", "points"]
]
ORIGIN = np.zeros(3)
_DIVERGING = {"name": "blue to red", "colors": ["#1a66ff", "#dddddd", "#ff1a1a"]}
_OVERLAID = {"name": "blue, clear, red", "colors": ["#1a66ff", "#66b3ffcc", "#b3b3b300", "#ff8c59cc", "#ff1a1a"]}
_SIZES = {"name": "sizes", "colors": ["#00000000", "#3b528b", "#21918c", "#5ec962", "#fde725"]}  # clear in the air


def as_layer_data(result: object, name: str | None = None, origin: Floats = ORIGIN) -> list[LayerData]:
    """The layers that show `result`. `origin` is where in the viewer the scanner's origin lies."""
    match result:
        case np.ndarray():
            return as_layer_data(as_volume(result), name, origin)
        case Volume():
            return [_volume(result, name or "volume", origin)]
        case Scan():
            return [_scan(result, name or "scan", origin)]
        case Mesh():
            settings = {"name": name or "mesh", "shading": "flat", "metadata": mesh_metadata(result), **_axes()}
            return [((result.vertices, result.faces), settings, "surface")]
        case Reconstruction():
            return [_volume(result.volume, name or result.method, origin, result=result)]
        case Sweep():
            name = name or f"{result.method} sweep"
            captions = [f"α = {alpha:.3g}" for alpha in result.alphas]
            return [_series(result.volumes, result.grid, name, "α", captions, origin, result)]
        case CentreSweep():
            name = name or "axis sweep"
            captions = [f"axis at column {column:.2f}" for column in result.columns]
            return [_series(result.slices[:, None], result.grid, name, "axis", captions, origin, result)]
        case Design():
            return [_directions(result, name or f"{len(result.indices)} designed views", origin)]
        case Comparison():
            return [*_side_by_side(result, origin), *as_layer_data(result.design, name, origin)]
        case Inspection():
            layers = [*_maps(result, name or "inspected part", origin), *_projections(result, origin)]
            return [*layers, _flaws(result, origin)] if result.defects else layers
    kind = type(result).__name__
    raise ValueError(f"result must be a volume, a scan, a mesh or one of our results with pictures, got {kind}")


def _axes(*labels: str) -> Settings:
    return {"axis_labels": labels or ("z", "y", "x"), "units": ("mm",) * (len(labels) or 3)}


def _image(data: Array | Lazy, name: str, metadata: dict[str, object]) -> Settings:
    """The contrast comes from the middle image, so that nothing else is read."""
    middle = np.asarray(data[len(data) // 2])
    whole = data if isinstance(data, np.ndarray) and not np.ptp(middle) else middle
    low, high = np.quantile(whole.ravel()[:: 1 + whole.size // 2**18], [0.001, 0.999])
    if low == high:
        low, high = float(whole.min()), float(whole.max())
    if low == high:
        high = low + (abs(low) or 1)
    return {"name": name, "rgb": False, "contrast_limits": (float(low), float(high)), "metadata": metadata}


def _volume(volume: Volume, name: str, origin: Floats, **more: object) -> LayerData:
    place = {"scale": volume.grid.voxel_size, "translate": tuple(volume.grid.origin + origin), **_axes()}
    metadata = volume_metadata(volume, origin) | more
    return volume.data, _image(volume.data, name, metadata) | place, "image"


def _scan(scan: Scan, name: str, origin: Floats) -> LayerData:
    """Views take the spacing of the part's slices, so the slider that they share steps one view at a time."""
    geometry, grid = scan.geometry, scan.grid
    corner = -(np.array(geometry.detector_shape) - 1) / 2 * geometry.pixel_size
    first = grid.origin[0] + (grid.shape[0] - len(scan.data)) // 2 * grid.voxel_size[0]
    place = {
        "scale": (grid.voxel_size[0], *geometry.pixel_size),
        "translate": tuple(origin + np.r_[first, corner]),
        **_axes("view", "row", "column"),
    }
    captions = [f"view {number} at {angle:g}°" for number, angle in enumerate(geometry.angles)]
    metadata = scan_metadata(scan) | {"origin": tuple(origin), "captions": captions}
    return scan.data, _image(scan.data, name, metadata) | place, "image"


def _series(
    volumes: Array, grid: Grid, name: str, label: str, captions: list[str], origin: Floats, result: Sweep | CentreSweep
) -> LayerData:
    place = {"scale": (1, *grid.voxel_size), "translate": (0, *(grid.origin + origin)), **_axes(label, "z", "y", "x")}
    return volumes, _image(volumes, name, {"captions": captions, "result": result}) | place, "image"


def _side_by_side(comparison: Comparison, origin: Floats) -> list[LayerData]:
    """To the right of the part: each reconstruction, with its error below it."""
    truth, layers = comparison.truth, []
    step, limits = 1.05 * truth.grid.extent, {"contrast_limits": (0.0, float(truth.data.max()))}
    for column, (name, result) in enumerate(comparison.results.items(), 1):
        error = Volume.on(truth.grid, np.abs(result.volume.data - truth.data))
        pictures = [(result.volume, name, "gray"), (error, f"error, {name}", "magma")]
        for row, (volume, title, colours) in enumerate(pictures):
            data, settings, kind = _volume(volume, title, origin + step * (0, row, column), result=result)
            layers.append((data, settings | limits | {"colormap": colours}, kind))
    return layers


def _maps(found: Inspection, name: str, origin: Floats) -> list[LayerData]:
    """The part, under the smallest detectable flaw and the deviation."""

    def layer(volume: Volume, title: str, colours: object, limits: tuple[float, float], shown: bool) -> LayerData:
        data, settings, kind = _volume(volume, title, origin, inspection=found, colour_bar=colours != "gray")
        style = {"colormap": colours, "contrast_limits": limits, "visible": shown, "blending": "translucent_no_depth"}
        return data, settings | style, kind

    dim = (0, 2 * float(np.quantile(found.volume.data, 0.999)) or 1)  # so that colours and rings stand out
    sizes = (0, float(found.detectable.data.max()) or 1)
    return [
        layer(found.volume, name, "gray", dim, True),
        layer(found.detectable, "smallest detectable (mm)", _SIZES, sizes, False),
        layer(found.deviation, "deviation (mm)", _OVERLAID, about_zero(found.deviation.data), True),
    ]


def _projections(found: Inspection, origin: Floats) -> list[LayerData]:
    """In a row below the part, shrunk to fit.

    The views have a slider of their own, and are repeated without a copy so that they show beside every slice.
    """
    grid, geometry, stacks = found.volume.grid, found.measured.geometry, projections(found)
    measured, _, difference = stacks.values()
    views, rows, columns = measured.shape
    is_sinogram = geometry.detector_shape[0] == 1
    side = 0.45 * grid.extent[1:].max()  # of the square that each fits into
    pixel = np.array((1 / rows, 2 / columns) if is_sinogram else geometry.pixel_size)
    pixel *= side / (pixel * (rows, columns)).max()
    top, left = grid.offset[1] + grid.extent[1] / 2 + 0.1 * side, grid.offset[2] - pixel[1] * columns / 2
    names = ["all views"] if is_sinogram else [f"view {view}" for view in range(views)]
    metadata = {"inspection": found, "captions": [f"{name}: measured | expected | difference" for name in names]}

    layers: list[LayerData] = []
    for place, (name, stack) in enumerate(stacks.items(), -1):
        settings = _image(measured, name, dict(metadata)) | _axes("view", "z", "y", "x")
        settings["scale"] = (1, grid.voxel_size[0], *pixel)
        settings["translate"] = (0, *origin + np.r_[grid.origin[0], (top, left + 1.03 * side * place) + pixel / 2])
        if stack is difference:
            settings |= {"colormap": _DIVERGING, "contrast_limits": about_zero(stack)}
        layers.append((np.broadcast_to(stack[:, None], (views, grid.shape[0], rows, columns)), settings, "image"))
    return layers


def _flaws(found: Inspection, origin: Floats) -> LayerData:
    """A numbered ring around each, in voxels of the part so that the sliders keep their steps."""
    grid, flaws = found.volume.grid, found.defects
    features = {name: [getattr(flaw, name) for flaw in flaws] for name in ("kind", "diameter", "confidence")}
    settings = {
        "name": "flaws",
        "features": {"number": range(1, len(flaws) + 1), **features},
        "text": {"string": "      {number}", "color": "yellow", "anchor": "lower_left", "size": 12},
        "size": [(1.5 * flaw.diameter + 0.03 * grid.extent.max()) / grid.voxel_size[2] for flaw in flaws],
        "face_color": "transparent",
        "border_color": [KIND_COLOURS[flaw.kind] for flaw in flaws],
        "border_width": 0.1,
        "blending": "translucent_no_depth",
        "projection_mode": "all",
        "scale": grid.voxel_size,
        "translate": tuple(grid.origin + origin),
        "metadata": {"inspection": found},
    }
    return (np.array([flaw.position for flaw in flaws]) - grid.origin) / grid.voxel_size, settings | _axes(), "points"


def _lines(
    starts: Floats, ends: Floats, grid: Grid, origin: Floats, name: str, colour: str | Sequence[str], width: float
) -> LayerData:
    """In voxels of `grid`, so that the sliders keep their steps. Flat lines show in every slice."""
    axes = slice(-starts.shape[1], None)
    scale, corner = np.array(grid.voxel_size)[axes], grid.origin[axes]
    style = {
        "name": name,
        "edge_color": colour,
        "edge_width": width * max(grid.shape[1:]),
        "vector_style": "line",
        "opacity": 0.8,
    }
    place = {"scale": tuple(scale), "translate": tuple(corner + origin[axes]), **_axes(*"zyx"[axes])}
    return (
        np.stack([(starts - corner) / scale, (ends - starts) / scale], axis=1),
        style | place | {"metadata": {"origin": tuple(origin)}},
        "vectors",
    )


def _directions(design: Design, name: str, origin: Floats) -> LayerData:
    """Each chosen view's central ray, from its source's side to the axis."""
    t, radius = np.deg2rad(design.angles), 0.5 * max(design.grid.extent[1:])
    sources = radius * np.c_[-np.cos(t), np.sin(t)]
    data, settings, kind = _lines(sources, 0 * sources, design.grid, origin, name, "#e8833a", 0.005)
    settings["metadata"]["design"] = design
    return data, settings, kind


def scanner_layer_data(geometry: Geometry, grid: Grid, origin: Floats) -> LayerData:
    """The source's orbit, the detector and the cone at the first view, and the part's box."""
    vectors, (rows, columns) = geometry.vectors(), geometry.detector_shape
    around = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) / 2
    detector = vectors.centre[0] + around @ [rows * vectors.row[0], columns * vectors.column[0]]
    box = grid.corners()
    edges = [(i, i | bit) for i in range(8) for bit in (1, 2, 4) if not i & bit]
    parts = [(detector, np.roll(detector, 1, axis=0), "#5b8fd1"), (*box[np.transpose(edges)], "#999999")]
    if isinstance(geometry, ConeBeam):
        orbit = vectors.source[np.argsort(geometry.angles)]
        parts += [(detector, np.tile(vectors.source[0], (4, 1)), "#e8d23a"), (orbit[:-1], orbit[1:], "#e8833a")]
    colours = [colour for starts, _, colour in parts for _ in starts]
    starts, ends, _ = zip(*parts, strict=True)
    return _lines(np.concatenate(starts), np.concatenate(ends), grid, origin, "scanner", colours, 0.02)
