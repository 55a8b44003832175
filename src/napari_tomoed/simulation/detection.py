"""From path lengths through materials to what the detector records of a beam, before noise."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from ..data import Array
from ..data.hardening import blur_taps, scatter_field
from ..data.material import Material
from ..projection.blurring import blur
from ..projection.cpu.blas import one_blas_thread
from ..projection.cpu.threads import serial
from .absorption import DARKEST, SCATTER_FADING, tabulated, transmitted
from .beam import Beam

_KNOTS, _DEEPEST = 2048, 60  # of the table for one material, which then errs by under 0.001 in the line integral


def detect(beam: Beam, paths: Mapping[Material, Array], shaded: slice, images: Array, gains: Array | None) -> None:
    """Fill `images` with line integrals, and any `gains` with each pixel's variance over that of equal photons.

    Only the `shaded` rows have paths that are not zero.
    """
    main, *others = paths
    knots, *tables = tabulated(beam, main, _KNOTS, _DEEPEST)
    signal_table, variance_table = np.array(tables, np.float32) / np.float32(tables[0][0])
    per_length = np.float32((_KNOTS - 1) ** 2 / knots[-1])
    spectrum, taps = beam.spectrum.coarse(list(paths)) if others else beam.spectrum, blur_taps(beam.blur)
    rows = slice(max(0, shaded.start - len(taps)), shaded.stop + len(taps))

    def fill_direct(lengths: dict[Material, Array], signal: Array, gain: Array | None) -> None:
        _look_up(lengths[main], per_length, signal_table, signal)
        if gain is not None:
            _look_up(lengths[main], per_length, variance_table, gain)
        if others:
            mixed = np.nonzero(np.any([lengths[other] > 0 for other in others], axis=0))
            crossed = {material: length[mixed].clip(min=0) for material, length in lengths.items()}
            signal[mixed], variance = transmitted(spectrum, crossed)
            if gain is not None:
                gain[mixed] = variance
        if gain is not None:
            gain /= signal
        if beam.blur:
            blur(signal.copy(), taps, taps, np.empty(signal.shape[1] + len(taps) - 1, np.float32), signal)

    def detect_view(view: int) -> None:
        signal, gain = images[view], None if gains is None else gains[view]
        signal.fill(1)
        if gain is not None:
            gain.fill(variance_table[0])
        lengths = {material: path[view, rows] for material, path in paths.items()}
        fill_direct(lengths, signal[rows], None if gain is None else gain[rows])
        if beam.scatter:
            _add_scatter(signal, gain, beam.scatter, variance_table[0])
        np.subtract(0, np.log(signal, out=signal), out=signal)

    with one_blas_thread(), ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(detect_view, range(len(images))))


def _add_scatter(signal: Array, gain: Array | None, share: float, open_gain: float) -> None:
    """In place. Scattered photons are taken to have the open beam's spectrum."""
    scattered = scatter_field(signal, share, SCATTER_FADING)
    signal *= np.float32(1 - share)
    if gain is not None:
        gain += (open_gain - gain) * scattered / (signal + scattered)
    signal += scattered


@serial
def _look_up(paths: Array, per_length: np.float32, table: Array, result: Array) -> None:
    """The table's entries lie at even steps in the root of the length."""
    last = np.float32(len(table) - 1.001)
    for row in range(paths.shape[0]):
        for column in range(paths.shape[1]):
            length = paths[row, column]
            if length > 0:
                place = min(np.sqrt(length * per_length), last)
                knot = np.uint32(place)
                value = table[knot] + (place - np.float32(knot)) * (table[knot + np.uint32(1)] - table[knot])
                result[row, column] = max(value, np.float32(DARKEST))
            else:
                result[row, column] = table[0]
