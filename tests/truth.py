"""Independent truth for the tests, written from the documented conventions alone."""

import numpy as np

import napari_tomoed as ted


def ball(grid, radius, centre=(0, 0, 0), samples=4):
    """A ball of attenuation 1 with partial volumes."""
    axes = []
    for count, size, offset, middle in zip(grid.shape, grid.voxel_size, grid.offset, centre, strict=True):
        fine = (np.arange(count * samples) + 0.5) / samples - count / 2
        axes.append(((fine * size + offset - middle) ** 2).astype(np.float32).reshape(count, samples))
    z, y, x = axes
    inside = np.zeros(grid.shape, np.float32)
    for k, j, i in np.ndindex(samples, samples, samples):
        inside += z[:, k, None, None] + y[:, j, None] + x[:, i] <= radius**2
    return inside / samples**3


def chords(geometry, radius, centre=(0, 0, 0), samples=1):
    """The length of each ray within a ball, averaged over samples² rays a pixel. `centre` is (z, y, x)."""
    (rows, columns), (height, width) = geometry.detector_shape, geometry.pixel_size
    down = ((np.arange(rows * samples) + 0.5) / samples - rows / 2) * height + geometry.detector_offset[0]
    across = ((np.arange(columns * samples) + 0.5) / samples - columns / 2) * width + geometry.detector_offset[1]
    roll = np.deg2rad(geometry.detector_roll)
    right = across * np.cos(roll) + down[:, None] * np.sin(roll)
    up = across * np.sin(roll) - down[:, None] * np.cos(roll)
    images = []
    for t in np.deg2rad(geometry.angles):
        z, y, x = centre
        side, ahead = x * np.cos(t) + y * np.sin(t) + geometry.axis_offset, y * np.cos(t) - x * np.sin(t)
        if isinstance(geometry, ted.ParallelBeam):
            miss = (right - side) ** 2 + (up - z) ** 2
        else:
            ahead, far = ahead + geometry.source_origin, geometry.source_detector
            miss = side**2 + ahead**2 + z**2 - (side * right + ahead * far + z * up) ** 2 / (right**2 + up**2 + far**2)
        lengths = 2 * np.sqrt(np.maximum(radius**2 - miss, 0))
        images.append(lengths.reshape(rows, samples, columns, samples).mean(axis=(1, 3)))
    return np.array(images, np.float32)


def orbit(angles, tilt=0.0, height=0.0, near=150.0, far=300.0, pixel=2.0, flat=False):
    """Source, detector centre, row and column as (4, view, 3), for a beam that rises by `tilt` degrees and meets the
    axis at `height`. A `flat` detector lies square to the axis, and does not turn."""
    t, e, height, near = (v[:, None] for v in np.broadcast_arrays(np.deg2rad(angles), np.deg2rad(tilt), height, near))
    z, y, x = np.eye(3)
    ahead, right = np.cos(t) * y - np.sin(t) * x, np.sin(t) * y + np.cos(t) * x
    beam, down = np.cos(e) * ahead + np.sin(e) * z, np.sin(e) * ahead - np.cos(e) * z
    source = height * z - near * beam
    down, right = (y + 0 * t, x + 0 * t) if flat else (down, right)
    return np.array([source, source + far * beam, pixel * down, pixel * right])


def rays(vectors, shape, samples=1):
    """Sources and unit directions as (view, row, column, 3), for samples² rays a pixel."""
    source, centre, row, column = np.asarray(vectors)[:, :, None, None]
    down, across = ((np.arange(count * samples) + 0.5) / samples - count / 2 for count in shape)
    directions = centre + down[:, None, None] * row + across[:, None] * column - source
    return source, directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def ball_chords(vectors, shape, radius, centres, samples=1):
    """As `chords`, for any views and several balls."""
    source, directions = rays(vectors, shape, samples)
    total = 0
    for centre in centres:
        miss = np.square(centre - source).sum(axis=-1) - ((centre - source) * directions).sum(axis=-1) ** 2
        total = total + 2 * np.sqrt(np.maximum(radius**2 - miss, 0))
    return total.reshape(-1, shape[0], samples, shape[1], samples).mean(axis=(2, 4))


def box_chords(vectors, shape, extent):
    """The length of each ray within a box around the origin."""
    source, directions = rays(vectors, shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        planes = np.array([(side * np.divide(extent, 2) - source) / directions for side in (-1, 1)])
    return (planes.max(axis=0).min(axis=-1) - planes.min(axis=0).max(axis=-1).clip(min=0)).clip(min=0)


def dense(apply, shape):
    """The matrix of a linear map."""
    basis = np.eye(np.prod(shape), dtype=np.float32)
    return np.stack([np.asarray(apply(row.reshape(shape))).ravel() for row in basis], axis=1).astype(float)


def differences(grid):
    """The TV gradient as a sparse matrix with three blocks of rows."""
    from scipy import sparse

    blocks = []
    for axis, count in enumerate(grid.shape):
        step = sparse.diags([np.r_[-np.ones(count - 1), 0], np.ones(count - 1)], [0, 1], shape=(count, count))
        factors = [step if other == axis else sparse.eye(n) for other, n in enumerate(grid.shape)]
        scale = min(grid.voxel_size) / grid.voxel_size[axis]
        blocks.append(scale * sparse.kron(factors[0], sparse.kron(factors[1], factors[2])))
    return sparse.vstack(blocks).tocsr()


def error(value, reference):
    """Relative, in the 2-norm."""
    value, reference = np.asarray(value, float), np.asarray(reference, float)
    return np.linalg.norm(value - reference) / np.linalg.norm(reference)


def mismatch(A, seed=0):
    """How far A.T is from the transpose, on zero-mean vectors, relative to the typical size of ⟨Ax, y⟩."""
    rng = np.random.default_rng(seed)
    x, y = (rng.standard_normal(shape, np.float32) for shape in (A.domain_shape, A.range_shape))
    image = A(x).astype(float)
    return abs(np.vdot(image, y) - np.vdot(x, A.T(y).astype(float))) / np.linalg.norm(image)
