"""Numba twins of `fused`. Threads divide the rows, and each row's loop is vectorised."""

import numpy as np
from numba import prange

from ...data import Array
from ...projection.cpu.threads import inlined, parallel, serial
from .differences import Scales

single = np.float32


@inlined
def _slopes(x: Array, k: int, j: int, scales: Scales, out: Array) -> None:
    """Row (k, j) of ∇x."""
    row, above, behind = x[k, j], x[min(k + 1, x.shape[0] - 1), j], x[k, min(j + 1, x.shape[1] - 1)]
    z, y, across, after = out[0], out[1], out[2], row[1:]
    for i in range(len(row)):
        z[i] = single(scales[0]) * (above[i] - row[i])
        y[i] = single(scales[1]) * (behind[i] - row[i])
    for i in range(len(after)):
        across[i] = single(scales[2]) * (after[i] - row[i])
    across[len(after)] = 0


@inlined
def _add_adjoint(total: Array, slopes: Array, k: int, j: int, scales: Scales) -> None:
    """Add row (k, j) of ∇ᵀslopes, for slopes that are zero at the far faces."""
    z, y, across = slopes[0, k, j], slopes[1, k, j], slopes[2, k, j]
    below, before = slopes[0, max(k - 1, 0), j], slopes[1, k, max(j - 1, 0)]
    sz, sy, sx = single(scales[0]), single(scales[1]), single(scales[2])
    from_below, from_before, rest = sz * single(k > 0), sy * single(j > 0), total[1:]
    for i in range(len(total)):
        total[i] += from_below * below[i] - sz * z[i] + from_before * before[i] - sy * y[i] - sx * across[i]
    for i in range(len(rest)):
        rest[i] += sx * across[i]


_ROWS = 64  # to a task, which needs scratch space


@inlined
def _tasks(x: Array) -> int:
    return (x.shape[0] * x.shape[1] + _ROWS - 1) // _ROWS


@inlined
def _rows(x: Array, task: int) -> range:
    return range(np.int64(task) * _ROWS, min((np.int64(task) + 1) * _ROWS, x.shape[0] * x.shape[1]))


@serial
def _sum_lengths(x: Array, scales: Scales, smoothing: float, task: int, slopes: Array) -> None:
    z, y, across, sums, eta = slopes[0], slopes[1], slopes[2], slopes[3], single(smoothing)
    for row in _rows(x, task):
        _slopes(x, row // x.shape[1], row % x.shape[1], scales, slopes)
        for i in range(len(z)):
            sums[i] += np.sqrt(z[i] * z[i] + y[i] * y[i] + across[i] * across[i] + eta * eta) - eta


@parallel
def _lengths(x: Array, scales: Scales, smoothing: float, scratch: Array) -> None:
    for task in prange(len(scratch)):
        _sum_lengths(x, scales, smoothing, task, scratch[task])


def _scratch(x: Array) -> Array:
    return np.zeros((-(-x.shape[0] * x.shape[1] // _ROWS), 4, x.shape[2]), single)


def variation(x: Array, scales: Scales, smoothing: float) -> float:
    scratch = _scratch(x)
    _lengths(x, scales, smoothing, scratch)
    return scratch[:, 3].sum(dtype=float)


@serial
def _sum_products(a: Array, b: Array, task: int, sums: Array) -> None:
    for row in _rows(a, task):
        k, j = divmod(row, a.shape[1])
        first, second = a[k, j], b[k, j]
        for i in range(len(sums)):
            sums[i] += first[i] * second[i]


@parallel
def _products(a: Array, b: Array, scratch: Array) -> None:
    for task in prange(len(scratch)):
        _sum_products(a, b, task, scratch[task, 0])


def inner(a: Array, b: Array) -> float:
    scratch = _scratch(a)
    _products(a, b, scratch)
    return scratch[:, 0].sum(dtype=float)


@serial
def _bend_rows(
    v: Array, normals: Array, stiffness: Array, scales: Scales, bent: Array, task: int, slopes: Array
) -> None:
    z, y, across, share = slopes[0], slopes[1], slopes[2], slopes[3]
    for row in _rows(v, task):
        k, j = divmod(row, v.shape[1])
        _slopes(v, k, j, scales, slopes)
        nz, ny, nx, stiff = normals[0, k, j], normals[1, k, j], normals[2, k, j], stiffness[k, j]
        for i in range(len(z)):
            share[i] = nz[i] * z[i] + ny[i] * y[i] + nx[i] * across[i]
        for axis in range(3):
            out, slope, normal = bent[axis, k, j], slopes[axis], normals[axis, k, j]
            for i in range(len(z)):
                out[i] = stiff[i] * (slope[i] - share[i] * normal[i])


@serial
def _adjoint_rows(total: Array, slopes: Array, scales: Scales, task: int) -> None:
    for row in _rows(total, task):
        k, j = divmod(row, total.shape[1])
        total[k, j] = 0
        _add_adjoint(total[k, j], slopes, k, j, scales)


@parallel
def _bend(v: Array, normals: Array, stiffness: Array, scales: Scales, bent: Array, out: Array, scratch: Array) -> None:
    for task in prange(len(scratch)):
        _bend_rows(v, normals, stiffness, scales, bent, task, scratch[task])
    for task in prange(_tasks(v)):
        _adjoint_rows(out, bent, scales, task)


def bend(v: Array, normals: Array, stiffness: Array, scales: Scales) -> Array:
    out = np.empty_like(v)
    _bend(v, normals, stiffness, scales, np.empty_like(normals), out, _scratch(v))
    return out


@serial
def _normal_rows(x: Array, scales: Scales, smoothing: float, normals: Array, task: int, slopes: Array) -> None:
    z, y, across, stiffness, eta = slopes[0], slopes[1], slopes[2], slopes[3], single(smoothing)
    for row in _rows(x, task):
        k, j = divmod(row, x.shape[1])
        _slopes(x, k, j, scales, slopes)
        for i in range(len(z)):
            stiffness[i] = single(1) / np.sqrt(z[i] * z[i] + y[i] * y[i] + across[i] * across[i] + eta * eta)
        for axis in range(3):
            out, slope = normals[axis, k, j], slopes[axis]
            for i in range(len(z)):
                out[i] = stiffness[i] * slope[i]


@parallel
def _variation_gradient(x: Array, scales: Scales, smoothing: float, normals: Array, out: Array, scratch: Array) -> None:
    for task in prange(len(scratch)):
        _normal_rows(x, scales, smoothing, normals, task, scratch[task])
    for task in prange(_tasks(x)):
        _adjoint_rows(out, normals, scales, task)


def variation_gradient(x: Array, scales: Scales, smoothing: float) -> Array:
    out = np.empty_like(x)
    _variation_gradient(x, scales, smoothing, np.empty((3, *x.shape), single), out, _scratch(x))
    return out


@serial
def _primal_rows(
    force: Array,
    x: Array,
    relaxed: Array,
    ahead: Array,
    dual: Array,
    settings: Array,
    scales: Scales,
    relaxation: float,
    task: int,
) -> None:
    step, shrink, low, high = settings[0], settings[1], settings[2], settings[3]
    for row in _rows(x, task):
        k, j = divmod(row, x.shape[1])
        push, new, old, beyond = force[k, j], x[k, j], relaxed[k, j], ahead[k, j]
        _add_adjoint(push, dual, k, j, scales)
        for i in range(len(new)):
            start = old[i]
            end = min(max((start - step * push[i]) * shrink, low), high)
            past = start + single(relaxation) * (end - start)
            past = past if abs(past) > single(1e-30) else single(0)  # air would decay into slow subnormal numbers
            new[i], beyond[i], old[i] = end, end + (end - start), past


@parallel
def primal_step(
    force: Array,
    x: Array,
    relaxed: Array,
    ahead: Array,
    dual: Array,
    settings: Array,
    scales: Scales,
    relaxation: float,
) -> None:
    for task in prange(_tasks(x)):
        _primal_rows(force, x, relaxed, ahead, dual, settings, scales, relaxation, task)


@serial
def _dual_rows(
    ahead: Array, dual: Array, settings: Array, scales: Scales, relaxation: float, task: int, slopes: Array
) -> None:
    step, alpha, keep = settings[4], settings[5], single(1 - relaxation)
    z, y, across, shrink = slopes[0], slopes[1], slopes[2], slopes[3]
    for row in _rows(ahead, task):
        k, j = divmod(row, ahead.shape[1])
        _slopes(ahead, k, j, scales, slopes)
        for axis in range(3):
            moved, old = slopes[axis], dual[axis, k, j]
            for i in range(len(z)):
                moved[i] = old[i] + step * moved[i]
        for i in range(len(z)):
            shrink[i] = (
                single(relaxation) * alpha / max(np.sqrt(z[i] * z[i] + y[i] * y[i] + across[i] * across[i]), alpha)
            )
        for axis in range(3):
            moved, old = slopes[axis], dual[axis, k, j]
            for i in range(len(z)):
                old[i] = keep * old[i] + shrink[i] * moved[i]


@parallel
def _dual_step(ahead: Array, dual: Array, settings: Array, scales: Scales, relaxation: float, scratch: Array) -> None:
    for task in prange(len(scratch)):
        _dual_rows(ahead, dual, settings, scales, relaxation, task, scratch[task])


def dual_step(ahead: Array, dual: Array, settings: Array, scales: Scales, relaxation: float) -> None:
    _dual_step(ahead, dual, settings, scales, relaxation, _scratch(ahead))
