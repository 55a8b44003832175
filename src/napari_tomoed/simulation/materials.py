"""Gives a part its materials."""

from collections.abc import Mapping, Sequence
from typing import Annotated, cast

import numpy as np

from ..data import Array, Mesh, MeshLike, Volume, VolumeLike, as_part, as_volume
from ..data.layers import is_layer, is_surface
from ..data.material import Material
from ..data.material import material as known_material
from ..data.shares import composed
from ..parameters.options import Option
from .meshes import voxelize

Named = str | Material
type Piece = VolumeLike | MeshLike
_PLATEAU = 0.01  # of the filled voxels: if so many hold the largest value, that is the material's and not noise


def made_of(
    part: "Piece | Sequence[Piece]",
    material: Annotated[
        Named | Sequence[Named] | Mapping[int, Named],
        Option(
            "Material", "A name, element or formula, such as aluminium; for labels, 1=steel, 2=nylon", verbatim=True
        ),
    ],
    density: Annotated[float | None, Option("Density (g/cm³)", "Empty is the material's usual one", True)] = None,
    *,
    voxel_size: float | None = None,
) -> Volume:
    """The part as shares of a material: 1 where a voxel is full of it. A `Beam` can then scan it.

    For several materials, give labels with a mapping such as `{1: "Al", 2: "steel"}`, or a list of meshes or of volumes
    on one grid with a list of materials. Where those overlap, the later one counts. Meshes are voxelised together, at
    `voxel_size`. Each further material shows in the values by how much more than the first it attenuates at 100 keV.
    """
    material = _by_label(material) if isinstance(material, str) and "=" in material else material
    names = _names(material)
    if density is not None and len(names) > 1:
        raise ValueError('density is for one material; with several, write it after the name, as in "Al2O3 3.9"')
    materials = [known_material(name, density) for name in names]

    if isinstance(material, Mapping):
        like = as_volume(cast(VolumeLike, part), "part")
        pieces = _labelled(like.data, list(material))
    else:
        if is_layer(part) and hasattr(part, "selected_label") and np.unique(part.data).size > 2:
            raise ValueError(f'labels need a material for each number, as in {{1: {names[0]!r}, 2: "nylon"}}')
        volumes = _on_one_grid(list(part) if isinstance(part, Sequence) else [part], voxel_size)
        like, pieces = volumes[0], [_shares(volume) for volume in volumes]
        materials *= len(pieces) if isinstance(material, Named) else 1
    if len(pieces) != len(materials):
        raise ValueError(f"there are {len(pieces)} parts for {len(materials)} materials: give one for each")

    shares = _stacked(materials, pieces)
    described = " and ".join(f"{each.name} at {each.density:g} g/cm³" for each in shares)
    return composed(like, shares).noted(f"made of {described}")


def _names(material: Named | Sequence[Named] | Mapping[int, Named]) -> list[Named]:
    if isinstance(material, Mapping):
        return list(material.values())
    return [material] if isinstance(material, Named) or not isinstance(material, Sequence) else list(material)


def _by_label(text: str) -> dict[int, str]:
    """From text such as "1=steel, 2=nylon"."""
    entries = [entry.partition("=") for entry in text.replace(";", ",").split(",") if entry.strip()]
    if not all(label.strip().isdecimal() and name.strip() for label, _, name in entries):
        raise ValueError(f'materials by label are written as "1=steel, 2=nylon", got {text!r}')
    return {int(label): name.strip() for label, _, name in entries}


def _labelled(labels: Array, wanted: list[int]) -> list[Array]:
    found = set(np.unique(labels).tolist())
    if any(label % 1 for label in found):
        raise ValueError("labels must be whole numbers, and these are not: were they turned or resampled?")
    if found - {0} != set(wanted) - {0}:
        listed = ", ".join(f"{label:g}" for label in sorted(found - {0})[:12])
        raise ValueError(f"each label needs a material: the part has {listed or 'none'}, and {wanted} were given")
    return [(labels == label).astype(np.float32) for label in wanted]


def _on_one_grid(pieces: list[Piece], voxel_size: float | None) -> list[Volume]:
    meshes = [cast(MeshLike, piece) for piece in pieces if isinstance(piece, Mesh) or is_surface(piece)]
    if meshes and len(meshes) == len(pieces):
        whole = voxelize(meshes, voxel_size, attenuation=1)
        return [whole] if len(meshes) == 1 else [voxelize(mesh, attenuation=1, like=whole) for mesh in meshes]
    if voxel_size is not None:
        raise ValueError("voxel_size is for meshes, and this part has voxels already")
    volumes = [as_part(cast(VolumeLike, piece)) for piece in pieces]
    if not volumes or not all(volume.grid.matches(volumes[0].grid) for volume in volumes):
        raise ValueError(
            "the volumes must share one grid: give the meshes themselves, or use voxelize(mesh, like=part)"
        )
    return volumes


def _shares(volume: Volume) -> Array:
    if volume.composition and volume.composition.others:
        raise ValueError("this part has several materials already: start from its meshes or its labels")
    return volume.data.clip(min=0) / np.float32(volume.solid or _solid_value(volume.data))


def _solid_value(values: Array) -> float:
    """The largest value of a clean volume, and the level of the material in a noisy one."""
    highest = float(values.max())
    if highest <= 0:
        raise ValueError("part is empty: none of its voxels is above zero")
    filled = values[values > highest / 100]
    if np.count_nonzero(filled > 0.999 * highest) >= _PLATEAU * len(filled):
        return highest
    return float(np.median(filled[filled >= np.quantile(filled, 0.999) / 2]))


def _stacked(materials: list[Material], pieces: list[Array]) -> dict[Material, Array]:
    """Each piece takes its room from those before it. Pieces that only meet in a voxel both keep their shares."""
    shares: dict[Material, Array] = {}
    for material, piece in zip(materials, pieces, strict=True):
        if shares:
            taken = np.maximum(sum(shares.values()), 1e-6)
            kept = np.clip((1 - piece) / taken, 0, 1).astype(np.float32)
            shares = {earlier: values * kept for earlier, values in shares.items()}
        shares[material] = shares.get(material, 0) + piece
    return shares
