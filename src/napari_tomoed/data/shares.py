"""Between a part's values and the shares of its materials."""

from collections.abc import Mapping

import numpy as np

from .lazy import Array
from .material import Material
from .volume import Composition, Volume

USUAL_ENERGY = 100.0  # keV, where no beam is given


def shares_of(part: Volume) -> dict[Material, Array]:
    """How much of each voxel each material fills. The main material comes first."""
    if not part.composition:
        raise ValueError('a beam needs to know what the part is made of: give it a material, as by made_of(part, "Al")')
    main, others = part.composition.material, dict(part.composition.others)
    full = _full_values(part.composition.materials, part.energy)
    if not others:
        return {main: part.data if part.energy is None else part.data / np.float32(full[main])}
    rest = part.data - sum(full[material] * shares for material, shares in others.items())
    return {main: np.maximum(rest / full[main], 0), **others}


def composed(like: Volume, shares: Mapping[Material, Array], energy: float | None = None) -> Volume:
    """The part `like`, with these shares. Its values are attenuation at `energy` keV.

    Without an energy they are shares of the first material, and any other counts for as much as it attenuates.
    """
    main, *others = shares
    full = _full_values(list(shares), energy)
    part = like.changed(sum((full[other] * shares[other] for other in others), full[main] * shares[main]))
    part.composition = Composition(main, tuple((material, shares[material]) for material in others))
    part.energy, part.solid = energy, full[main]
    return part


def at_energy(part: Volume, energy: float | None) -> Volume:
    """In 1/mm, if it knows its materials. Without an `energy`, at its own or the usual one."""
    energy = energy or part.energy or USUAL_ENERGY
    return composed(part, shares_of(part), energy) if part.composition and energy != part.energy else part


def _full_values(materials: list[Material], energy: float | None) -> dict[Material, float]:
    values = {material: float(material.attenuation(energy or USUAL_ENERGY)) for material in materials}
    return values if energy else {material: value / values[materials[0]] for material, value in values.items()}
