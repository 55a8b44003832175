"""Parts to try things on."""

import math

import numpy as np

from ..data import Volume
from ..geometry.grid import Grid
from ..parameters import checks

ALUMINIUM = 0.046  # 1/mm, near 100 keV

# Shepp and Logan's head in three dimensions, with raised contrast:
# value, half-axes (x, y, z), centre (x, y, z), and turn about z in degrees.
_HEAD = [
    (1.0, 0.69, 0.92, 0.81, 0, 0, 0, 0),
    (-0.8, 0.6624, 0.874, 0.78, 0, -0.0184, 0, 0),
    (-0.2, 0.11, 0.31, 0.22, 0.22, 0, 0, -18),
    (-0.2, 0.16, 0.41, 0.28, -0.22, 0, 0, 18),
    (0.1, 0.21, 0.25, 0.41, 0, 0.35, -0.15, 0),
    (0.1, 0.046, 0.046, 0.05, 0, 0.1, 0.25, 0),
    (0.1, 0.046, 0.046, 0.05, 0, -0.1, 0.25, 0),
    (0.1, 0.046, 0.023, 0.05, -0.08, -0.605, 0, 0),
    (0.1, 0.023, 0.023, 0.02, 0, -0.606, 0, 0),
    (0.1, 0.023, 0.046, 0.02, 0.06, -0.605, 0, 0),
]


def cooling_device(attenuation: float = ALUMINIUM) -> Volume:
    """58 × 224 × 224 voxels of 1 mm: a drilled spine with straight fins on one side and splayed ones on the other."""
    z, y, x = Grid((58, 224, 224)).coordinates()
    spine = (abs(x) < 78) & (abs(y) < 10) & (abs(z) < 26)
    for pipe in (-48, 0, 48):
        spine &= np.hypot(x - pipe, y) > 5
    straight = (abs((x + 6) % 12 - 6) < 2) & (abs(x) < 75) & (y > 0) & (y < 72) & (abs(z) < 24)
    along_root = abs(x) + (y + 10) * math.tan(math.radians(12))
    splayed = (
        (abs(along_root % 14 - 7) < 2) & (along_root > 0) & (along_root < 70) & (y < -9) & (y > -70) & (abs(z) < 20)
    )
    lugs = (abs(abs(x) - 86) < 9) & (abs(y) < 14) & (abs(z + 18) < 8) & (np.hypot(abs(x) - 87, y) > 4)
    return Volume((spine | straight | splayed | lugs) * checks.number("attenuation", attenuation, positive=True))


def shepp_logan(size: int = 128, attenuation: float = ALUMINIUM) -> Volume:
    """The Shepp-Logan head in size³ voxels of 1 mm. The skull has the given attenuation."""
    size = checks.whole("size", size)
    checks.require_memory(24 * size**3, f"a phantom of size {size}")
    z, y, x = Grid((size,) * 3, 2 / size).coordinates()
    head = np.zeros((size,) * 3, np.float32)
    for value, a, b, c, x0, y0, z0, turn in _HEAD:
        turned = (x - x0 + 1j * (y - y0)) * np.exp(-1j * math.radians(turn))
        head[(turned.real / a) ** 2 + (turned.imag / b) ** 2 <= 1 - ((z - z0) / c) ** 2] += value
    return Volume(head.round(3).clip(0) * checks.number("attenuation", attenuation, positive=True))
