import gc
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import napari_tomoed as ted
from napari_tomoed.projection import backends

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Viewers and memory tests collect garbage often. That need not walk through torch and napari each time."""
    gc.collect()
    gc.freeze()


def runnable(*names):
    reasons = {name: backends.obstacle(name) for name in names}
    return [pytest.param(n, marks=pytest.mark.skipif(bool(why), reason=f"{n}: {why}")) for n, why in reasons.items()]


@pytest.fixture(params=runnable("cpu", "cuda", "astra", "tomosipo"))
def backend(request):
    return request.param


@pytest.fixture(params=runnable(*backends.EXACT))
def exact_backend(request):
    return request.param


@pytest.fixture(params=runnable("cuda", "astra", "tomosipo"))
def gpu_backend(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("TOMOED_TEST_DATA")):
        pytest.skip("set TOMOED_TEST_DATA to the folder of real scans")
    return Path(folder)


@pytest.fixture(scope="session")
def casting(data):
    """A measured scan with severe beam hardening (Gu and Dogandžić, Iowa State University), binned by 8."""
    from scipy.io import loadmat

    sinogram, distance = loadmat(data / "castings/casting.2.225.mat")["data"].T, 0.127 * 8696
    geometry = ted.ConeBeam(
        source_origin=distance,
        source_detector=1.0001 * distance,
        detector_shape=(1, 1380),
        pixel_size=0.127,
        angles=-np.arange(360) % 360,
    )
    return ted.Scan((sinogram - sinogram.min())[:, None], geometry).binned(8)


@pytest.fixture(scope="session")
def cone():
    """Makes a small cone beam; `views` spreads angles over 360°."""

    def make(views=12, **changes):
        usual = {"source_origin": 150, "source_detector": 300, "detector_shape": (24, 64), "pixel_size": 1.8}
        return ted.ConeBeam(**usual | {"angles": np.arange(views) * 360 / views} | changes)

    return make


@pytest.fixture(scope="session")
def finned():
    """A small part with one dominant direction, of 0.05 /mm."""
    z, y, x = ted.Grid((8, 40, 40)).coordinates()
    fins, spine = (x % 5 < 2) & (abs(y) < 14), abs(y + 10) < 3
    part = ted.Volume(0.05 * ((fins | spine) & (abs(x) < 14) & (abs(z) < 3)))
    part.data.flags.writeable = False  # all tests share it
    return part
