"""How far each ray can be trusted: its noise, and the model's error, which gathers at edges."""

import numpy as np
from scipy import ndimage, optimize

from ..data import Array
from .model import Model

_SAMPLE = 30_000  # rays that the fit looks at, roughly
_OUTLIER = 3.5  # deviations, beyond which a ray counts no more, so that flaws do not pass for noise
_ROUNDS = 6
_FLOOR = 1e-3  # of the longest path: no model of a scanner fits better
_SHADOW_ERROR = 0.1  # of a flaw's own shadow, since its shape and its hardening are known only roughly


class Trust:
    """A ray's variance is a sum of causes, whose strengths are fitted to the scan's own residual.

    The residual is first smoothed to the size of a flaw, so errors that neighbouring pixels share count in full.
    """

    def __init__(self, model: Model) -> None:
        self._blur = model.image_blur(model.smallest)
        expected, impulse = model.expected, np.zeros((1, 41, 41))
        impulse[0, 20, 20] = 1
        self._gain = float(np.linalg.norm(self._smoothed(impulse)))
        self.counting = (1 / model.scan.photon_weights(expected)).astype(np.float32)
        edges = sum(np.gradient(expected, axis=axis) ** 2 for axis in (1, 2) if expected.shape[axis] > 1)
        ridges = sum(ndimage.correlate1d(expected, [1, -2, 1], axis) ** 2 for axis in (1, 2))
        rough = model.A(model.steepness**2).clip(min=0)
        self._causes = np.array([np.ones_like(expected), self.counting, self.counting**2, edges, ridges, rough])
        self._floor = (_FLOOR * float(expected.max())) ** 2
        shaded = np.flatnonzero(self._smoothed(expected) > _FLOOR * expected.max())
        self._rays = shaded[:: 1 + len(shaded) // _SAMPLE]
        felt = ndimage.gaussian_filter(self._causes, (0, *self._blur / 2**0.5), truncate=3)  # by a smoothed pixel
        self._felt = felt.reshape(len(felt), -1)[:, self._rays].T.astype(float)
        self._noise = model.match.noise**2 * self.counting + self._floor

    def weights(self, residual: Array, shadows: Array) -> Array:
        """The inverse variance of each ray. `shadows` are those of the flaws found so far."""
        squares = (self._smoothed(residual).ravel()[self._rays] / self._gain).astype(float) ** 2
        variances = np.full_like(squares, squares.mean() + self._floor)
        for _ in range(_ROUNDS):
            ratios = np.minimum(squares / variances, _OUTLIER**2)
            strengths, _ = optimize.nnls(self._felt / variances[:, None], ratios)
            variances = self._felt @ strengths + self._floor
        fitted = np.tensordot(strengths.astype(np.float32), self._causes, 1) + self._floor
        return 1 / (fitted + self._smoothed((_SHADOW_ERROR * shadows) ** 2) / self._gain**2)

    def misfit(self, weights: Array) -> float:
        """The usual error of a ray through the part, over its noise."""
        return float(np.median((weights * self._noise).ravel()[self._rays]) ** -0.5)

    def _smoothed(self, images: Array) -> Array:
        return ndimage.gaussian_filter(images, self._blur, truncate=3)
