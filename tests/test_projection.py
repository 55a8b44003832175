"""One suite for every back end."""

import builtins
import sys
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from truth import ball, chords, error, mismatch

import napari_tomoed as ted
from napari_tomoed.projection import backends, detector
from napari_tomoed.projection.cpu import warping
from napari_tomoed.projection.cpu.thick import CpuKernels
from napari_tomoed.projection.cpu.thin import ThinKernels
from napari_tomoed.projection.operator import as_tensor

ANGLES = [200, 0, 20, 45, 90, 133.3, 315]
ODD = ted.Grid((57, 63, 71))


def scanner(**changes):
    usual = {"source_origin": 500, "source_detector": 1000, "detector_shape": (91, 133), "pixel_size": 1.7}
    return ted.ConeBeam(**usual | {"angles": ANGLES} | changes)


CASES = {
    "centred": (scanner(), ODD, (0, 0, 0)),
    "off centre": (scanner(detector_shape=(120, 400)), ted.Grid((58, 224, 224)), (3, 70, -60)),
    "offset grid": (scanner(detector_shape=(200, 250)), ted.Grid(ODD.shape, 1, (30, -20, 25)), (31, -22, 22)),
    "offsets": (scanner(axis_offset=4, detector_offset=(5, -9)), ODD, (1, 2, 3)),
    "rolled": (scanner(detector_roll=20, axis_offset=4, detector_offset=(5, -9)), ODD, (3, -5, 8)),
    "unequal sides": (scanner(pixel_size=(1.6, 1.3)), ted.Grid((80, 63, 111), (0.7, 1, 0.6)), (1, 2, 3)),
    "fine pixels": (scanner(pixel_size=0.66, detector_shape=(200, 210)), ODD, (1, 2, 3)),
    "wide cone": (scanner(source_origin=80, source_detector=160), ODD, (1, 2, 3)),
    "truncated": (scanner(detector_shape=(21, 35)), ODD, (1, 2, 3)),
    "fan": (scanner(detector_shape=(1, 133)), ted.Grid((1, 63, 71)), (0, 2, 3)),
    "parallel": (ted.ParallelBeam(detector_shape=(70, 90), pixel_size=0.9, angles=ANGLES), ODD, (1, 2, 3)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_ball_projects_to_its_chords(backend, case):
    geometry, grid, centre = CASES[case]
    images = ted.projector(geometry, grid, backend)(ball(grid, 24, centre))
    assert error(images, chords(geometry, 24, centre)) < 0.02


def test_wide_pixels_average_over_their_area(backend):
    geometry = scanner(pixel_size=6, detector_shape=(25, 31))
    A = ted.projector(geometry, ODD, backend)
    assert error(A(ball(ODD, 24)), chords(geometry, 24, samples=6)) < 0.02
    assert A.T(np.ones(geometry.shape)).min() > 0  # no voxel slips between the rays


@pytest.mark.parametrize("case", CASES)
def test_back_projection_is_the_transpose(exact_backend, case):
    assert mismatch(ted.projector(*CASES[case][:2], exact_backend)) < 1e-4


@pytest.mark.parametrize("case", CASES)
def test_gpu_agrees_with_cpu(gpu_backend, case):
    """Ours share the CPU's model, so they agree on noise. ASTRA's differ from it, and agree on smooth things."""
    geometry, grid, centre = CASES[case]
    cpu, gpu = (ted.projector(geometry, grid, name) for name in ("cpu", gpu_backend))
    if gpu_backend in backends.EXACT:
        rng = np.random.default_rng(0)
        x, y, tolerances = rng.normal(size=grid.shape), rng.normal(size=geometry.shape), (1e-4, 1e-4)
    else:
        x, y, tolerances = ball(grid, 24, centre), chords(geometry, 24, centre), (0.015, 0.08)
    assert error(gpu(x), cpu(x)) < tolerances[0]
    assert error(gpu.T(y), cpu.T(y)) < tolerances[1]


def sizes(low, high, count):
    return st.tuples(*[st.floats(low, high)] * count)


@given(
    shape=st.tuples(*[st.integers(1, 40)] * 3),
    voxel_size=sizes(0.4, 2.5, 3),
    detector_shape=st.tuples(st.integers(1, 50), st.integers(1, 50)),
    pixel_size=sizes(0.5, 6, 2),
    angles=st.lists(st.floats(-400, 400), min_size=1, max_size=3),
    source_origin=st.floats(80, 900),
    detector_roll=st.sampled_from([0, 0, 0.3, -35, 90, 180]),
    parallel=st.booleans(),
)
def test_transpose_holds_on_any_geometry(shape, voxel_size, source_origin, parallel, **detector):
    distances = {"source_origin": source_origin, "source_detector": 1.7 * source_origin}
    geometry = ted.ParallelBeam(**detector) if parallel else ted.ConeBeam(**detector, **distances)
    assert mismatch(ted.projector(geometry, ted.Grid(shape, voxel_size), "cpu")) < 1e-4


@given(
    shape=st.tuples(st.integers(1, 4), st.integers(1, 150), st.integers(1, 150)),
    voxel_size=sizes(0.4, 2.5, 3),
    detector_shape=st.tuples(st.integers(1, 9), st.integers(1, 200)),
    pixel_size=sizes(0.3, 4, 2),
    angles=st.lists(st.floats(0, 360), min_size=1, max_size=3),
    distance=st.sampled_from([1.02, 1.5, 20]),
)
def test_thin_volumes_get_the_same_model_as_thick_ones(shape, voxel_size, distance, angles, **detector):
    grid, rng = ted.Grid(shape, voxel_size), torch.Generator().manual_seed(0)
    near = distance * np.hypot(*grid.corners()[0, 1:])
    geometry = ted.ConeBeam(source_origin=near, source_detector=2 * near, angles=np.add(angles, 360), **detector)
    thin, thick = (kind(geometry.vectors(), grid) for kind in (ThinKernels, CpuKernels))
    x, y = torch.randn(shape, generator=rng), torch.randn(geometry.shape, generator=rng)
    assert error(thin.forward(x), thick.forward(x)) < 1e-4
    assert error(thin.back(y), thick.back(y)) < 1e-4
    assert error(thin.back(y, smear=True), thick.back(y, smear=True)) < 1e-4


@given(views=st.integers(1, 30), shared=st.booleans(), shape=st.tuples(*[st.integers(1, 12)] * 4))
def test_the_cpu_warps_as_torch_does(views, shared, shape):
    rng = torch.Generator().manual_seed(0)
    upright, images = torch.randn(views, *shape[:2], generator=rng), torch.randn(views, *shape[2:], generator=rng)
    samples = torch.randn(1 if shared else views, *shape[2:], 2, generator=rng)  # a third lie outside
    warped, back = torch.empty_like(images), torch.zeros_like(upright)
    warping.exchange(True, upright.numpy(), warped.numpy(), samples.numpy())
    warping.exchange(False, back.numpy(), images.numpy(), samples.numpy())
    torch.testing.assert_close(warped, detector.warp(upright, samples), atol=1e-4, rtol=0)
    torch.testing.assert_close(back, detector.warp_back(images, upright, samples), atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", ["centred", "rolled", "fan"])
def test_the_number_of_threads_does_not_matter(case, monkeypatch):
    geometry, grid, _ = CASES[case]
    rng, results = np.random.default_rng(0), []
    x, y = rng.normal(size=grid.shape), rng.normal(size=geometry.shape)
    for threads in (1, 2, 7, 64):
        monkeypatch.setattr("numba.get_num_threads", lambda threads=threads: threads)
        A = ted.projector(geometry, grid, "cpu")
        results.append(np.r_[A(x).ravel(), A.T(y).ravel()])
    assert (np.array(results) == results[0]).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("case", ["centred", "rolled", "fine pixels", "fan"])
def test_one_bad_value_is_refused(case, bad):
    A = ted.projector(*CASES[case][:2], "cpu")
    for apply, shape in ((A, A.domain_shape), (A.T, A.range_shape)):
        values = np.ones(shape)
        values[tuple(length // 2 for length in shape)] = bad
        with pytest.raises(ValueError, match="NaN or infinite"):
            apply(values)


@given(
    centre=sizes(-3, 3, 3),
    detector_offset=sizes(-10, 10, 2),
    axis_offset=st.floats(-5, 5),
    detector_roll=st.floats(-180, 180),
    angles=st.lists(st.floats(-400, 400), min_size=1, max_size=2),
    source_origin=st.floats(120, 450),
    pixel_size=sizes(1, 1.8, 2),
)
def test_chords_hold_on_any_geometry(centre, source_origin, **detector):
    geometry = scanner(source_origin=source_origin, source_detector=2 * source_origin, **detector)
    images = ted.projector(geometry, ODD, "cpu")(ball(ODD, 24, centre, samples=3))
    assert error(images, chords(geometry, 24, centre, samples=2)) < 0.02


def test_arrays_and_tensors_come_back_as_they_went_in(backend, cone):
    A = ted.projector(cone(), ted.Grid((8, 20, 20)), backend)
    x = np.random.default_rng(0).random(A.domain_shape)[::-1]
    x.flags.writeable = False
    from_array, from_tensor = A(x), A(torch.tensor(x.copy()))
    assert isinstance(from_array, np.ndarray)
    assert from_array.dtype == np.float32
    assert from_tensor.device.type == "cpu"
    assert error(from_tensor, from_array) < 1e-6
    assert A(torch.tensor(x.copy(), device=A.device)).device == A.device


def test_autograd_gives_first_and_second_derivatives(backend, cone):
    A = ted.projector(cone(), ted.Grid((8, 20, 20)), backend)
    x, v = torch.rand(A.domain_shape, requires_grad=True), torch.rand(A.domain_shape)
    (gradient,) = torch.autograd.grad(A(x).square().sum() / 2, x, create_graph=True)
    (curvature,) = torch.autograd.grad((gradient * v).sum(), x)
    assert error(gradient.detach(), A.T(A(x.detach()))) < 1e-5
    assert error(curvature, A.T(A(v))) < 1e-5


def test_two_threads_get_their_own_results(backend, cone):
    projectors = [ted.projector(cone(views), ODD, backend) for views in (5, 9)]
    x = ball(ODD, 10)
    expected = [A.T(A(x)) for A in projectors]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda A: A.T(A(x)), projectors * 8))
    assert max(error(result, truth) for result, truth in zip(results, expected * 8, strict=True)) < 1e-6


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: ted.projector(scanner(), ODD)(np.zeros((3, 3, 3))), "volume must have shape"),
        (lambda: ted.projector(scanner(), ODD).T(np.zeros((7, 133, 91))), "projections must have shape"),
        (lambda: ted.projector(scanner(), ODD)(np.full(ODD.shape, np.nan)), "NaN"),
        (lambda: ted.projector(scanner(source_origin=30), ODD), "source is inside"),
        (lambda: ted.projector(scanner(), ted.Grid(ODD.shape, 1, (900, 0, 0))), "outside the beam"),
        (lambda: ted.projector(scanner(), ted.Grid((8000,) * 3, 0.01)), r"binning by \d+ would fit"),
        (lambda: ted.projector(scanner(), ODD, "opencl"), "backend must be one of"),
        (lambda: ted.projector(ODD, scanner()), "geometry must be"),
    ],
)
def test_bad_input_names_its_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


@pytest.mark.skipif(backends.choose("auto") != "cpu", reason="there is a GPU")
@pytest.mark.parametrize("name", ["cuda", "astra", "tomosipo"])
def test_a_missing_gpu_is_an_error(name):
    with pytest.raises(ValueError, match="GPU"):
        ted.projector(scanner(), ODD, name)


@pytest.mark.parametrize(
    ("missing", "expected"),
    [([], "tomosipo"), (["tomosipo"], "cuda"), (["tomosipo", "cuda"], "astra"), (["tomosipo", "cuda", "astra"], "cpu")],
)
def test_auto_takes_the_first_that_runs(monkeypatch, missing, expected):
    monkeypatch.setattr(backends, "obstacle", lambda name: "missing" if name in missing else None)
    assert backends.choose("auto") == expected


def test_a_read_only_array_becomes_a_tensor_without_a_copy_or_a_warning(tmp_path, monkeypatch):
    """The filters are the whole process's, so they must not change even during the call."""
    np.save(tmp_path / "values.npy", np.arange(6, dtype=np.float32))
    array, convert, seen = np.load(tmp_path / "values.npy", mmap_mode="r"), torch.from_numpy, []

    def watched(values):
        seen.append((list(warnings.filters), values.flags.writeable))  # torch warns of the others, but only once
        return convert(values)

    monkeypatch.setattr(torch, "from_numpy", watched)
    tensor = as_tensor(array)
    assert seen == [(warnings.filters, True)]
    assert tensor.data_ptr() == array.ctypes.data
    assert not array.flags.writeable
    source = weakref.ref(array)
    del array
    assert source() is not None
    assert tensor.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.skipif(sys.platform != "linux", reason="the flags are changed on Linux alone")
def test_two_threads_that_load_triton_leave_the_loaders_flags_as_they_were(monkeypatch):
    history, real_import = [sys.getdlopenflags()], builtins.__import__

    def slow_import(name, *arguments, **options):
        return time.sleep(0.1) if name == "triton" else real_import(name, *arguments, **options)

    monkeypatch.delitem(sys.modules, "triton", raising=False)
    monkeypatch.setattr(builtins, "__import__", slow_import)
    monkeypatch.setattr(sys, "getdlopenflags", lambda: history[-1])
    monkeypatch.setattr(sys, "setdlopenflags", history.append)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(backends.load_triton)
        time.sleep(0.05)
        pool.submit(backends.load_triton).result()
        first.result()
    assert history[1] != history[0]
    assert history[-1] == history[0]
