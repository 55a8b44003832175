"""How far the CPU kernels are from this processor's limits: python benchmarks/limits.py

Joseph's model needs two multiply-adds, each with a voxel read, wherever a ray crosses a plane of the volume.
The limits are the times for those alone: at the peak rate of arithmetic, and at the rate at which each cache delivers.
"""

import numba
import numpy as np
from workloads import cube, header, paper, row, seconds

import napari_tomoed as ted
from napari_tomoed.projection.cpu.simd import LANES, add, load, multiply_add, splat, store
from napari_tomoed.projection.cpu.thick import _zeros
from napari_tomoed.projection.plan import ACROSS, AXIS, SLOPE

WORK = 2**31  # multiply-adds for each thread
BUFFERS = {"arithmetic": 0, "L1 cache": 2**14, "L2 cache": 2**18, "L3 cache": 2**22}  # bytes for each thread


@numba.njit(nogil=True)
def repeat(values, length):
    """Eight independent sums, so that none waits for another. With no `length`, nothing is read."""
    w = load(values, 0)
    a, b, c, d, e, f, g, h = splat(1), splat(2), splat(3), splat(4), splat(5), splat(6), splat(7), splat(8)
    for _ in range(0 if length else WORK // (8 * LANES)):
        a, b, c, d = multiply_add(w, w, a), multiply_add(w, w, b), multiply_add(w, w, c), multiply_add(w, w, d)
        e, f, g, h = multiply_add(w, w, e), multiply_add(w, w, f), multiply_add(w, w, g), multiply_add(w, w, h)
    for _ in range(WORK // length if length else 0):
        for at in range(0, length, 8 * LANES):
            a, b = multiply_add(w, load(values, at), a), multiply_add(w, load(values, at + LANES), b)
            c, d = multiply_add(w, load(values, at + 2 * LANES), c), multiply_add(w, load(values, at + 3 * LANES), d)
            e, f = multiply_add(w, load(values, at + 4 * LANES), e), multiply_add(w, load(values, at + 5 * LANES), f)
            g, h = multiply_add(w, load(values, at + 6 * LANES), g), multiply_add(w, load(values, at + 7 * LANES), h)
    store(values, 0, add(add(add(a, b), add(c, d)), add(add(e, f), add(g, h))))


@numba.njit(parallel=True)
def on_every_core(buffers, length):
    for thread in numba.prange(len(buffers)):
        repeat(buffers[thread], length)


def rate(size):
    """Multiply-adds in a second."""
    buffers = _zeros(numba.get_num_threads(), max(size // 4, 1024))
    return len(buffers) * WORK / seconds(lambda: on_every_core(buffers, size // 4))


def multiply_adds(plan):
    fans, (slices, *sides) = plan.fans.reshape(-1, plan.fans.shape[2]), plan.grid.shape
    crossings = 0
    for axis in (0, 1):
        along = fans[fans[:, AXIS] == axis]
        across = along[:, ACROSS, None] + along[:, SLOPE, None] * np.arange(sides[axis])
        crossings += np.count_nonzero((across > -1) & (across < sides[1 - axis]))
    return 2 * slices * crossings


if __name__ == "__main__":
    np.empty(31 * 2**20, np.uint8)  # glibc reuses memory only once it has freed a larger block, as any real job has
    rates = {name: rate(size) for name, size in BUFFERS.items()}
    header("Forward, back", "Ours (ms)", *(f"Times the {name} limit" for name in rates))
    row("10⁹ multiply-adds/s", "", *(value / 1e9 for value in rates.values()))
    for name, case in {"P": paper(), "C": cube()}.items():
        A = ted.projector(*case, "cpu")
        y = A(x := np.ones(A.domain_shape, np.float32))
        times = np.array([seconds(lambda A=A, x=x: A(x), 10), seconds(lambda A=A, y=y: A.T(y), 10)])
        columns = [1e3 * times, *(times * value / multiply_adds(A.kernels.plan) for value in rates.values())]
        row(name, *(", ".join(f"{one:.3g}" for one in column) for column in columns))
