"""Where napari shows a layer's data, as 4 × 4 matrices on (z, y, x)."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.grid import Floats

if TYPE_CHECKING:
    from pint import Unit


class Affine(Protocol):
    @property
    def affine_matrix(self) -> Floats: ...


class Placed(Protocol):
    """The attributes that place a napari layer. Its metadata are whatever a user has put there."""

    @property
    def metadata(self) -> Mapping[str, Any]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def units(self) -> tuple["Unit", ...]: ...
    @property
    def scale(self) -> Floats: ...
    @property
    def translate(self) -> Floats: ...
    @property
    def rotate(self) -> Floats: ...
    @property
    def shear(self) -> Floats: ...
    @property
    def affine(self) -> Affine: ...


def affine(linear: ArrayLike, shift: ArrayLike) -> Floats:
    """The matrix that applies `linear` and then `shift`."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, shift
    return matrix


def applied(matrix: Floats, points: ArrayLike) -> Floats:
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def to_world(layer: Placed) -> Floats:
    """From the layer's indices or vertices to the viewer's mm. An image is a slice as thick as its pixels are small."""
    count = len(layer.scale)
    own = np.eye(count + 1)
    own[:count, :count], own[:count, count] = _linear(layer), layer.translate
    whole = layer.affine.affine_matrix @ own if hasattr(layer, "affine") else own
    whole = np.diag([*_millimetres(layer), 1]) @ whole
    if count >= 3:
        return whole[-4:, -4:]
    matrix = np.eye(4)
    matrix[1:, 1:] = whole
    matrix[0, 0] = np.linalg.norm(whole[:2, :2], axis=0).min()
    return matrix


def followed_origin(layer: Placed, centre: Floats) -> Floats:
    """The scanner's origin for one of our volume layers, whose `centre` lies where it does now.

    napari scales and turns a layer about its first voxel, which would throw the part off the axis, so the origin
    goes along. A new translation moves the part in the scanner, unless it has put the part back on the first origin.
    """
    first = np.array(layer.metadata["origin"])
    scale, translate = map(np.array, layer.metadata["first_place"])
    if len(layer.scale) != 3:
        return first
    along = (_linear(layer) @ ((first - translate) / scale) + translate) * _millimetres(layer)
    if np.array_equal(layer.translate, translate):
        return along
    return min(first, along, key=lambda origin: float(np.linalg.norm(centre - origin)))


def _linear(layer: Placed) -> Floats:
    """Scale, then shear, then rotation. napari gives an upper triangular shear as the list of its entries."""
    count = len(layer.scale)
    shear = np.asarray(getattr(layer, "shear", np.eye(count)))
    if shear.ndim == 1:
        entries, shear = shear, np.eye(count)
        shear[np.triu_indices(count, 1)] = entries
    return getattr(layer, "rotate", np.eye(count)) @ shear @ np.diag(layer.scale)


def _millimetres(layer: Placed) -> Floats:
    """The length of each axis's unit. A pixel counts as 1 mm."""
    return np.array([(1 * unit).m_as("mm") if unit.is_compatible_with("mm") else 1.0 for unit in layer.units])
