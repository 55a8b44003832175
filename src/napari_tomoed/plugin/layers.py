"""Puts results into a viewer. napari is imported only on use, so `ted.show` can be looked up without it."""

import functools
import itertools
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..design.evidence.results import Comparison
from ..geometry.grid import Floats
from .layer_data import ORIGIN, as_layer_data

if TYPE_CHECKING:
    from napari import Viewer
    from napari.layers import Layer
    from napari.utils.events import Event

_annotated: "weakref.WeakSet[Viewer]" = weakref.WeakSet()


def show(
    result: object,
    viewer: "Viewer | None" = None,
    name: str | None = None,
    *,
    origin: ArrayLike = ORIGIN,
    made_by: str = "",
) -> list["Layer"]:
    """Add a volume, scan, mesh or result to `viewer`, or to the current or a new one. Returns the layers."""
    import napari

    viewer = viewer or napari.current_viewer() or napari.Viewer()
    return list(adding(result, unwrapped(viewer), name, np.asarray(origin), made_by))


def unwrapped(viewer: "Viewer") -> "Viewer":
    """The viewer itself. napari hands plugins a proxy, whose layers are proxies too and fail the test `is`."""
    return getattr(viewer, "__wrapped__", viewer)


def adding(result: object, viewer: "Viewer", name: str | None, origin: Floats, made_by: str) -> Iterator["Layer"]:
    """Yields each layer once it is in the viewer."""
    from napari.experimental import link_layers
    from napari.layers import Image, Layer

    layers = []
    for data in as_layer_data(result, name, origin):
        layer = viewer.add_layer(Layer.create(*data))
        if layer.metadata.get("colour_bar"):
            layer.colorbar.visible = True
        if made_by:
            layer.metadata["made_by"] = made_by
        layers.append(layer)
        yield layer
    for kind in itertools.product(("gray", "magma"), (3, 4)):
        alike = [layer for layer in layers if isinstance(layer, Image) and (layer.colormap.name, layer.ndim) == kind]
        if len(alike) > 1:
            link_layers(alike, ("contrast_limits",))
    annotate(viewer)


def open_viewer(comparison: Comparison) -> None:
    """Show a comparison beside its part in a new window, and wait until that is closed."""
    import napari

    viewer = napari.Viewer(title="napari-tomoed")
    show(comparison.truth, viewer, "part")
    show(comparison, viewer)
    viewer.reset_view()
    napari.run()


def frame(viewer: "Viewer", layers: list["Layer"]) -> None:
    """Fill the canvas with these layers."""
    viewer.reset_view()
    if viewer.dims.ndisplay == 2 and tuple(viewer.dims.displayed) == tuple(range(viewer.dims.ndim))[-2:]:
        corners = np.concatenate([layer.extent.world[:, -2:] for layer in layers])
        if all(str(layer.units[-1]) == "millimeter" for layer in viewer.layers) and np.ptp(corners, axis=0).all():
            viewer.scene.camera.center = (0, *(corners.min(axis=0) + corners.max(axis=0)) / 2)
            viewer.scene.camera.zoom = 0.85 * min(viewer.canvas.size / np.ptp(corners, axis=0))


def annotate(viewer: "Viewer") -> None:
    """From now on, show the scale bar, and the angle or α that the sliders stand on."""
    viewer = unwrapped(viewer)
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


def _caption(reference: "weakref.ref[Viewer]", event: "Event | None" = None) -> None:
    from napari.layers import Image

    viewer = reference()
    if viewer is None:
        return
    overlay, text = viewer.canvas.overlays.text, ""
    visible = [layer for layer in viewer.layers if layer.visible and isinstance(layer, Image)]
    active = viewer.layers.selection.active
    layer = active if active in visible else next(reversed(visible), None)
    if layer and "captions" in layer.metadata and viewer.dims.ndim >= layer.ndim:
        index = round((viewer.dims.point[-layer.ndim] - layer.translate[0]) / layer.scale[0])
        text = f"▸ {layer.metadata['captions'][index]}" if 0 <= index < len(layer.metadata["captions"]) else ""
    if text or overlay.text.startswith("▸"):  # a text of the user's own stays
        overlay.text, overlay.visible = text, bool(text)
