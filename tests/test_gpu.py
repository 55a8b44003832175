"""What only shows on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import ndimage
from test_inspect import FLAWS, bracket, scanned
from test_locate import POSE, assert_near, drawn, lengths
from test_locate import scanned as scanned_by_chords
from test_orbits import SHAPE, VIEWS, distances, scan_of
from truth import ball, ball_chords, chords, error, mismatch, orbit

import napari_tomoed as ted
from napari_tomoed.geometry.trajectory import from_vectors
from napari_tomoed.projection.backends import EXACT
from napari_tomoed.projection.operator import Projector
from napari_tomoed.reconstruction.measurement import Measurement
from napari_tomoed.reconstruction.recipe import Recipe
from napari_tomoed.reconstruction.solvers.driver import solver_for

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA GPU")


@pytest.mark.parametrize(
    ("method", "bounds"), [("tv", (0, np.inf)), ("smoothed-tv", (0, np.inf)), ("tikhonov", (-np.inf, np.inf))]
)
def test_iterations_never_wait_for_the_host(finned, cone, method, bounds):
    """On the CPU, 30 iterations lie at least 1.8% from these 40, and noise of 1e-5 in the scan moves them by 0.2%."""
    scan = ted.simulate(finned, cone(), backend="cpu")

    def solver_on(backend):
        problem = Measurement(scan, finned.grid, Recipe(method, bounds, backend=backend)).problem(0.01)
        return solver_for(problem)(problem)

    expected, solver = solver_on("cpu"), solver_on("cuda")
    expected.advance(40)
    torch.cuda.set_sync_debug_mode("error")
    try:
        solver.advance(40)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert solver.x.is_cuda
    assert error(solver.x.cpu(), expected.x) < 0.01


def test_two_threads_reconstruct_at_once(finned, cone, gpu_backend):
    scans = [ted.simulate(finned, cone(views)) for views in (9, 14)]

    def run(scan):
        return ted.reconstruct(scan, iterations=60, backend=gpu_backend).volume

    expected = list(map(run, scans))
    with ThreadPoolExecutor(2) as pool:
        assert max(map(error, pool.map(run, scans * 4), expected * 4)) < 1e-4


def test_views_are_projected_in_chunks_when_memory_is_short(cone, monkeypatch):
    x = torch.rand(20, 30, 30)
    whole = ted.projector(cone(), ted.Grid(x.shape), "cuda")
    monkeypatch.setattr("napari_tomoed.projection.cuda.launching._SUMS_SHARE", 2e-6)
    chunked = ted.projector(cone(), ted.Grid(x.shape), "cuda")
    assert error(chunked.T(chunked(x)), whole.T(whole(x))) < 1e-5


def test_a_full_gpu_gives_an_error_and_never_zeros(cone, gpu_backend):
    grid = ted.Grid((512,) * 3, 0.2)
    A, x = (
        ted.projector(cone(pixel_size=0.4, detector_shape=(512, 512)), grid, gpu_backend),
        torch.ones(grid.shape, device="cuda"),
    )
    torch.cuda.empty_cache()
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - 2**28, dtype=torch.uint8, device="cuda")
    try:
        with pytest.raises((MemoryError, torch.OutOfMemoryError), match="memory"):
            A(x)
        with pytest.raises(ValueError, match=r"GPU memory.*binning by"):
            ted.projector(A.geometry, grid, gpu_backend)
    finally:
        del ballast
        torch.cuda.empty_cache()
    assert A(x).max() > 50


ORBITS = VIEWS | {"rays that point away": orbit([0, 90, 130], 25, near=32, far=40, pixel=3)}


@pytest.mark.parametrize("case", ORBITS)
def test_any_orbit_agrees_with_the_cpu(gpu_backend, case):
    """The board reaches behind the nearer sources. ASTRA's model is another, and agrees on smooth things only."""
    geometry, grid = from_vectors(*ORBITS[case], SHAPE), ted.Grid((20, 90, 100))
    cpu, gpu = (ted.projector(geometry, grid, name) for name in ("cpu", gpu_backend))
    if gpu_backend in EXACT:
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=grid.shape), rng.normal(size=geometry.shape)
        assert error(gpu(x), cpu(x)) < 1e-3
        assert error(gpu.T(y), cpu.T(y)) < 1e-3
    else:
        x, y = np.ones(grid.shape), ball_chords(ORBITS[case], SHAPE, 9, [(0, 2, -3)], samples=2)
        assert error(gpu(x), cpu(x)) < 0.04
        assert error(*(ndimage.gaussian_filter(A.T(y), 2) for A in (gpu, cpu))) < 0.03


@pytest.mark.parametrize("method", ["tv", "sirt", "tikhonov"])
@pytest.mark.parametrize(
    "vectors",
    [
        orbit(np.arange(60) * 17.0, height=np.linspace(-12, 12, 60)),
        orbit(np.arange(24) * 15.0, 30),
        orbit(np.arange(24) * 137.5, np.linspace(-90, 90, 24)),
    ],
    ids=["helix", "tilted", "mixed"],
)
def test_solvers_find_a_ball_on_any_orbit(gpu_backend, vectors, method):
    scan, grid = scan_of(vectors, [(3, 2, 1)], 5, (22, 22)), ted.Grid((22, 22, 22))
    cpu, gpu = (ted.reconstruct(scan, method, grid, iterations=40, backend=b).volume for b in ("cpu", gpu_backend))
    assert gpu.data[distances(grid, (3, 2, 1)) < 3].mean() == pytest.approx(1, abs=0.1)
    if gpu_backend in EXACT:
        assert error(gpu, cpu) < 0.01
    else:  # few views leave much open, which another back projection fills in otherwise
        assert error(gpu, ball(grid, 5, (3, 2, 1))) < 1.5 * error(cpu, ball(grid, 5, (3, 2, 1)))


@pytest.mark.parametrize("tilt", [(0, 0), (3, -4), (35, 60), (90, 0)])
def test_a_posed_ball_projects_to_its_chords(cone, gpu_backend, tilt):
    """A pose that is half a millimetre off gives an error of over 5%."""
    geometry, pose, centre = cone(detector_shape=(48, 64)), ted.Pose(131, tilt, (2, -3, 4)), (3, -2, 4)
    part = ted.Volume(ball(ted.Grid((60, 60, 60), 0.5), 10, centre), 0.5)
    scan = ted.simulate(part, geometry, pose=pose, backend=gpu_backend)
    assert error(scan.data, chords(geometry, 10, (pose.matrix @ (*centre, 1))[:3], samples=2)) < 0.02


BEAM = ted.Beam(kv=120, filters={"Cu": 0.2}, blur=1.2, scatter=0.05)


def test_a_beam_through_two_materials_agrees_with_the_cpu(cone, gpu_backend):
    """Without its scatter or its blur, the scan would differ by over 4%."""
    part, geometry = ted.with_flaws(bracket(), ted.Inclusion((0, -5, 2), 6, "steel")), cone(detector_shape=(32, 64))
    options = {"beam": BEAM, "pose": ted.Pose(137, (10, -20), (1, -2, 1.5))}
    cpu, gpu = (ted.simulate(part, geometry, backend=name, **options) for name in ("cpu", gpu_backend))
    assert error(gpu.data, cpu.data) < (1e-4 if gpu_backend in EXACT else 0.01)
    cpu, gpu = (ted.transmission(part, geometry, backend=name, **options) for name in ("cpu", gpu_backend))
    assert gpu.least == pytest.approx(cpu.least, rel=1e-3 if gpu_backend in EXACT else 0.05)


def test_a_detectors_blur_is_a_gaussian(cone, gpu_backend):
    geometry, part = cone(detector_shape=(14, 40)), bracket().binned(2)  # whose shadow runs off the detector
    sharp, blurred = (Projector(geometry, part.grid, gpu_backend, blur) for blur in ((0, 0), (1.6, 0.9)))
    assert error(blurred(part.data), ndimage.gaussian_filter(sharp(part.data), (0, 1.6, 0.9))) < 2e-3
    assert gpu_backend not in EXACT or mismatch(blurred) < 1e-4


def test_a_beams_scan_gives_back_the_attenuation(cone, gpu_backend):
    """It is linearised, and then solved for with the detector's blur and the photons' weights."""
    part = bracket().binned(2)
    scan = ted.simulate(bracket(), cone(60, detector_shape=(32, 72)), ted.PoissonNoise(1e5), beam=BEAM, backend="cpu")
    linear = ted.prepare(scan, hardening=True)
    assert min(linear.blur) > 1
    cpu, gpu = (ted.reconstruct(linear, "tv", part.grid, backend=name).volume for name in ("cpu", gpu_backend))
    inside = ndimage.binary_erosion(part.data > 0.9 * part.data.max(), iterations=2)
    assert gpu.data[inside].mean() == pytest.approx(linear.hardening.attenuation, rel=0.02)
    assert error(gpu, cpu) < (0.01 if gpu_backend in EXACT else 0.08)


def test_a_part_is_located(gpu_backend):
    assert_near(ted.locate(scanned_by_chords(lengths(POSE)), drawn(), backend=gpu_backend), POSE)


def test_flaws_are_found_as_on_the_cpu(gpu_backend):
    scan = scanned(ted.with_flaws(bracket(thicker=0.1), FLAWS))
    cpu, gpu = (ted.inspect(scan, bracket().binned(2), backend=name) for name in ("cpu", gpu_backend))
    clear = [defect for defect in gpu.defects if defect.confidence > 0.99]
    assert (gpu.outcome, len(clear)) == ("fail", len(FLAWS))
    for flaw in FLAWS:
        assert min(np.linalg.norm(np.subtract(defect.position, flaw.position)) for defect in clear) < 0.8
    assert error(gpu.detectable, cpu.detectable) < 0.05
    assert error(gpu.deviation, cpu.deviation) < 0.1


def test_an_inspection_takes_an_exact_pair_by_itself():
    """The same numbers as `cuda`, also where `auto` otherwise takes tomosipo."""
    scan = scanned(bracket(thicker=0.1))
    auto, cuda = (ted.inspect(scan, bracket().binned(2), backend=name) for name in ("auto", "cuda"))
    assert error(auto.deviation, cuda.deviation) < 1e-5


def test_a_good_part_passes(gpu_backend):
    found = ted.inspect(scanned(bracket(thicker=-0.2)), bracket().binned(2), backend=gpu_backend)
    assert (found.outcome, found.defects) == ("pass", ())
