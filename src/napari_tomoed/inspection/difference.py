"""The difference from the nominal part: a smooth move of the surface, and flaws that are added greedily."""

import numpy as np

from ..data import Array
from ..progress import Progress, Steps
from . import scoring
from .model import Model
from .scoring import MatchedFilter
from .surface import Surface, deviation
from .trust import Errors, Trust
from .voxels import Window, ball, diameter_of, side_of

_ROUNDS = 8
_FIRST_FITS = 5  # of the surface and the weights in turn, before any flaw is looked for
_SURFACE_STEPS, _FLAW_STEPS = 8, 20
_TENTATIVE = 0.9  # of the threshold: such a peak is fitted, since it may mask another or be masked
_WEAKEST = 0.4  # of a round's strongest peak: weaker ones wait, as they may be its streaks
_FEW_VIEWS = 0.1  # of all: peaks that overlap in fewer do not disturb each other
_PEAKS = 40  # in a round, at most
_LARGER = (2.5, 6)  # times the smallest flaw: the other sizes that a peak may have
_SMALLER_FIRST = 0.3  # deviations by which a larger size must score better
_EMBEDDED = 0.7  # of a pore
_LIKE_A_PORE = 0.8  # of the smallest diameter
_BARELY_SEEN = 0.01  # of the largest curvature, so that voxels that few rays meet take no huge steps
_PENALTY = 0.7  # deviations of a voxel's gradient


class Difference:
    """Minimises ½ ‖A(surface + flaws) − excess‖² in the rays' weights, with ℓ1 on flaws beyond the tolerance.

    Flaws can be other than zero only around peaks of the matched filter. Each round adds the strongest peaks and fits
    everything again, which removes their streaks, and the ghosts where streaks cross.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.surface, self.errors = model, Surface(model), Errors(model)
        self.flaws = np.zeros_like(model.nominal)  # in 1/mm
        self._shadows = np.zeros_like(model.excess)
        self._lowest, self._highest = np.zeros_like(self.flaws), np.zeros_like(self.flaws)
        self._pores = np.zeros(model.grid.shape, bool)
        self._compact: list[Window] = []  # around peaks that are no wider than the smallest pore's
        self._tried: set[tuple[int, ...]] = set()
        self.trust = self.errors.trust(model.excess, self._shadows, Trust(self.errors.noise**-1))
        self.shape = self.surface.fit(model.excess, self.trust.weights, 1)
        for _ in range(_FIRST_FITS):
            self._fit_surface()
        self._score()

    def search(self, threshold: float) -> Steps[None]:
        for done in range(_ROUNDS):
            yield Progress("Looking for flaws", done / _ROUNDS)
            if not self._admit(_TENTATIVE * threshold):
                return
            self._fit_flaws()
            self._mark_pores()
            self._fit_surface()
            self._score()

    def allowed(self) -> tuple[Array, Array]:
        """The least and the most that `flaws` may hold with the surface still within the tolerance."""
        loss, gain = self.model.allowance
        moved = deviation(self.shape.moved, self.model)
        (inwards, outwards), tolerance = self.model.limits, max(self.model.tolerance, 1e-9)
        moved = moved.clip(-inwards, outwards)
        least, most = np.array([-loss * (inwards + moved), gain * (outwards - moved)]) / tolerance
        return least * ~self._pores, most

    def beyond(self) -> Array:
        """The part of the flaws that the tolerance does not allow."""
        return self.flaws - self.flaws.clip(*self.allowed())

    def strongest_mark(self) -> float:
        """The highest score that is left in any one image, as from something that lies outside the grid."""
        return float(np.abs(self.filter.in_images(self.shape.residual)).max()) / self.spread

    def _fit_surface(self) -> None:
        self.shape = self.surface.fit(self.model.excess - self._shadows, self.trust.weights, _SURFACE_STEPS, self.shape)
        self.surface.loosen(self.shape)
        self.trust = self.errors.trust(self.shape.residual, self._shadows, self.trust)

    def _score(self) -> None:
        self.filter = MatchedFilter(self.model, self.trust, self.model.smallest)
        self.scores = self.filter(self.shape.residual)
        self.spread = self.filter.spread(self.scores)

    def _admit(self, least: float) -> bool:
        """Lets the voxels around the strongest peaks change. Returns whether there were any."""
        model, peaks = self.model, self._peaks(least)
        if not peaks:
            return False
        diameters = model.smallest * np.array([1, *_LARGER])
        larger = [MatchedFilter(model, self.trust, size)(self.shape.residual) for size in diameters[1:]]
        for peak in peaks:
            self._tried.add(peak)
            sign = np.sign(self.scores[peak])
            size = np.argmax([abs(self.scores[peak]) + _SMALLER_FIRST, *(sign * scores[peak] for scores in larger)])
            window, shares = ball(np.array(peak, float), 1.5 * diameters[size] + side_of(model.grid), model.grid)
            if sign < 0:
                self._lowest[window][shares > 0] = -model.nominal[window][shares > 0]
            else:
                self._highest[window][shares > 0] = np.inf
            if sign < 0 and size == 0 and self._is_embedded(peak):
                self._compact.append(window)
        return True

    def _is_embedded(self, peak: tuple[int, ...]) -> bool:
        """Whether the smallest pore would lie mostly in material there, as it would not at a rounded corner."""
        window, shares = ball(np.array(peak, float), self.model.smallest, self.model.grid)
        return bool(np.average(self.model.nominal[window] / self.model.contrast[window], weights=shares) >= _EMBEDDED)

    def _mark_pores(self) -> None:
        """A dent within the tolerance may lack as much material as a pore, in as small a place. It counts as one."""
        model = self.model
        for window in self._compact:
            lacking = float(np.sum(-self.flaws[window].clip(max=0) / model.contrast[window]))
            self._pores[window] |= diameter_of(lacking, model.grid) >= _LIKE_A_PORE * model.smallest

    def _peaks(self, least: float) -> list[tuple[int, ...]]:
        """Strong ones that share no ray with a stronger one."""
        model = self.model
        tops = scoring.peaks(scoring.strength(self.scores, model), least * self.spread)
        tops = np.array([top for top in tops if tuple(top) not in self._tried], int).reshape(-1, 3)
        heights = np.abs(self.scores[tuple(tops.T)])
        rows, columns, _ = model.scan.geometry.vectors().project(model.grid.origin + tops * model.grid.voxel_size)
        width = 3 * model.image_blur(model.smallest).max()
        peaks: list[tuple[int, ...]] = []
        free = heights >= _WEAKEST * heights.max(initial=0)
        while free.any() and len(peaks) < _PEAKS:
            best = np.argmax(heights * free)
            peaks.append(tuple(tops[best]))
            shared = np.hypot(rows - rows[:, [best]], columns - columns[:, [best]]) < width
            free &= shared.mean(axis=0) < _FEW_VIEWS
        return peaks

    def _fit_flaws(self) -> None:
        """By FISTA, with each voxel's step from a diagonal bound on the Hessian."""
        A, weights = self.model.A, self.trust.weights
        support = self._highest > self._lowest
        lowest, highest = self._lowest[support], self._highest[support]
        least, most = (bound[support] for bound in self.allowed())
        images = self.shape.residual + self._shadows
        bound = A.T(weights * A(support))[support]
        steps = 1 / np.maximum(bound, _BARELY_SEEN * bound.max())
        pull = A.T(self.filter.noise * weights) / self.filter.gain
        shrink = steps * _PENALTY * pull[self.filter.seen].std() * self.filter.gain[support]

        values = ahead = self.flaws[support]
        for step in range(_FLAW_STEPS):
            self.flaws[support] = ahead
            moved = ahead + steps * A.T(weights * (images - A(self.flaws)))[support]
            beyond = moved - moved.clip(least, most)
            new = (moved - beyond.clip(-shrink, shrink)).clip(lowest, highest)
            values, ahead = new, new + step / (step + 3) * (new - values)
        self.flaws[support] = values
        self._shadows = A(self.flaws)
