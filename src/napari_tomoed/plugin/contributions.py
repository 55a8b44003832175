"""The reader, writer and sample contributions."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import napari_tomoed as ted

from .layer_data import LayerData, as_layer_data
from .layers import annotate


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    from ..io.reading import recognises

    return _read if all(map(recognises, [path] if isinstance(path, str) else path)) else None


def _read(path: str | list[str]) -> list[LayerData]:
    import napari

    from ..io.reading import read_any

    if viewer := napari.current_viewer():
        annotate(viewer)
    paths = [path] if isinstance(path, str) else path
    return [layer for one in paths for layer in as_layer_data(read_any(one), Path(one).stem.removesuffix(".ome"))]


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """napari's dialog has asked about replacing the file by now."""
    import numpy as np
    from napari.utils.transforms import Affine

    affine = Affine(affine_matrix=np.asarray(attributes["affine"]))
    layer = SimpleNamespace(**attributes | {"data": data, "ndim": len(attributes["scale"]), "affine": affine})
    return [str(ted.write(layer, path, overwrite=True))]


def write_design(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    if "design" not in attributes["metadata"]:
        raise ValueError(f"layer {attributes['name']!r} does not hold a design")
    return [str(ted.write(attributes["metadata"]["design"], path, overwrite=True))]


def cooling_device() -> list[LayerData]:
    return as_layer_data(ted.cooling_device(), "cooling device")


def shepp_logan() -> list[LayerData]:
    return as_layer_data(ted.shepp_logan(), "Shepp-Logan")
