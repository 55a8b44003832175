"""The reader, writer and sample contributions."""

from collections.abc import Callable
from pathlib import Path

import napari_tomoed as ted

from .layer_data import LayerData, Settings, as_layer_data
from .layers import annotate
from .snapshots import Snapshot


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """The reader, if every path is a scan, a volume, a mesh or a design."""
    from ..io.reading import recognises

    return _read if all(map(recognises, [path] if isinstance(path, str) else path)) else None


def _read(path: str | list[str]) -> list[LayerData]:
    import napari
    from napari.utils.notifications import show_info

    from ..io.reading import read_any

    viewer = napari.current_viewer()
    if viewer:
        annotate(viewer)
    paths = [path] if isinstance(path, str) else path
    layers = []
    for one in paths:
        layers += as_layer_data(read_any(one), Path(one).stem.removesuffix(".ome"))
        notes = layers[-1][1].get("metadata", {}).get("notes")
        if viewer and notes:
            show_info(f"{Path(one).name}: {'; '.join(notes)}".replace("<", "‹"))  # Qt would take a tag for markup
    return layers


def write_image(path: str, data: object, attributes: Settings) -> list[str]:
    """Save an image layer with its spacing and geometry. napari's dialog has asked about replacing the file by now."""
    return [str(ted.write(Snapshot(data, attributes), path, overwrite=True))]


def write_16_bits(path: str, data: object, attributes: Settings) -> list[str]:
    """Save a volume as whole numbers, with the scale that restores its values."""
    return [str(ted.write(Snapshot(data, attributes), path, dtype="uint16", overwrite=True))]


def write_slices(path: str, data: object, attributes: Settings) -> list[str]:
    """Save a volume as a new folder of TIFF slices. napari's dialog has not asked about that folder."""
    return [str(ted.write(Snapshot(data, attributes), path, slices=True))]


def write_16_bit_slices(path: str, data: object, attributes: Settings) -> list[str]:
    """`write_slices`, as whole numbers."""
    return [str(ted.write(Snapshot(data, attributes), path, dtype="uint16", slices=True))]


def write_design(path: str, data: object, attributes: Settings) -> list[str]:
    """Save the design that a layer shows, or its angles."""
    from .saving import save_design

    if "design" not in attributes["metadata"]:
        raise ValueError(f"layer {attributes['name']!r} does not hold a design")
    return [str(file) for file in save_design(attributes["metadata"]["design"], Path(path), add_angles=False)]


def cooling_device() -> list[LayerData]:
    """The sample part."""
    return as_layer_data(ted.cooling_device(), "cooling device")


def shepp_logan() -> list[LayerData]:
    """The sample head."""
    return as_layer_data(ted.shepp_logan(), "Shepp-Logan")
