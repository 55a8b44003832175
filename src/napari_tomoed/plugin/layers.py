"""Puts results into a viewer."""

import functools
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..geometry.grid import Floats
from .layer_data import ORIGIN, as_layer_data

_annotated: "weakref.WeakSet[Any]" = weakref.WeakSet()


def show(
    result: Any, viewer: Any = None, name: str | None = None, *, origin: Any = ORIGIN, made_by: str = ""
) -> list[Any]:
    """Add a volume, scan, mesh or result to `viewer`, or to the current or a new one. Returns the layers."""
    import napari

    viewer = viewer or napari.current_viewer() or napari.Viewer()
    return list(adding(result, getattr(viewer, "__wrapped__", viewer), name, np.asarray(origin), made_by))


def adding(result: Any, viewer: Any, name: str | None, origin: Floats, made_by: str) -> Iterator[Any]:
    """Yields each layer once it is in the viewer."""
    from napari.experimental import link_layers
    from napari.layers import Layer

    layers = []
    for data in as_layer_data(result, name, origin):
        layers.append(layer := viewer.add_layer(Layer.create(*data)))
        layer.metadata.update({"made_by": made_by} if made_by else {})
        yield layer
    for kind in ("gray", "magma"):
        alike = [layer for layer in layers if hasattr(layer, "rgb") and layer.colormap.name == kind]
        if len(alike) > 1:
            link_layers(alike, ("contrast_limits",))
    annotate(viewer)


def open_viewer(comparison: Any) -> None:
    import napari

    viewer = napari.Viewer(title="napari-tomoed")
    show(comparison.truth, viewer, "part")
    show(comparison, viewer)
    viewer.reset_view()
    napari.run()


def frame(viewer: Any, layers: list[Any]) -> None:
    """Fill the canvas with these layers."""
    viewer.reset_view()
    if viewer.dims.ndisplay == 2 and tuple(viewer.dims.displayed) == tuple(range(viewer.dims.ndim))[-2:]:
        corners = np.concatenate([layer.extent.world[:, -2:] for layer in layers])
        if all(str(layer.units[-1]) == "millimeter" for layer in viewer.layers) and np.ptp(corners, axis=0).all():
            viewer.scene.camera.center = (0, *(corners.min(axis=0) + corners.max(axis=0)) / 2)
            viewer.scene.camera.zoom = 0.85 * min(viewer.canvas.size / np.ptp(corners, axis=0))


def annotate(viewer: Any) -> None:
    """From now on, show the scale bar, and the angle or α that the sliders stand on."""
    viewer = getattr(viewer, "__wrapped__", viewer)
    if viewer not in _annotated:
        _annotated.add(viewer)
        caption = functools.partial(_caption, weakref.ref(viewer))
        for event in (
            viewer.dims.events.point,
            viewer.layers.selection.events.active,
            viewer.layers.events.inserted,
            viewer.layers.events.removed,
        ):
            event.connect(caption)
        viewer.canvas.overlays.scale_bar.visible = True
    _caption(weakref.ref(viewer))


def _caption(reference: Any, event: Any = None) -> None:
    if (viewer := reference()) is None:
        return
    overlay, text = viewer.canvas.overlays.text, ""
    visible = [layer for layer in viewer.layers if layer.visible and hasattr(layer, "rgb")]
    active = viewer.layers.selection.active
    layer = active if active in visible else next(reversed(visible), None)
    if layer and "captions" in layer.metadata and viewer.dims.ndim >= layer.ndim:
        index = round((viewer.dims.point[-layer.ndim] - layer.translate[0]) / layer.scale[0])
        text = f"▸ {layer.metadata['captions'][index]}" if 0 <= index < len(layer.metadata["captions"]) else ""
    if text or overlay.text.startswith("▸"):  # a text of the user's own stays
        overlay.text, overlay.visible = text, bool(text)
